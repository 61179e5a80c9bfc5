// The config editor. It keeps what the user types and shows what the server says of it; the server has every rule.

import { $, count, fill, h, notice, showErrors } from "./editor/dom.js";
import { Draft } from "./editor/draft.js";
import { Fields } from "./editor/fields.js";
import { RepoList } from "./editor/repos.js";
import { Refusal, ask, keepAlive } from "./editor/server.js";

const MOST_MESSAGES = 5;
const REBASED = "The page now shows the new file, with any changes of yours on top.";

const draft = new Draft();
const repos = new RepoList(draft, withdraw);
const whileOpen = new AbortController();
let settings;
/** What became of the last save: "saving", "saved" or "refused". */
let outcome = null;
/** A notice about the last request, if it failed for a reason that belongs to no field. */
let failure = null;
/** What to say of a change that someone else made to the file, until the next save. */
let changedElsewhere = [];
/** Whether a save would undo part of that change, and none has been refused for it yet. */
let mustConfirm = false;
/** How many texts have left the add box and await their answer. */
let adding = 0;
/** Whether a text has come back to the add box since it was last emptied. */
let wasReturned = false;

// Requests go one at a time, so that an answer about older edits never replaces one about newer edits.
let queue = Promise.resolve();
let waiting = 0;

function inTurn(action) {
  waiting++;
  $("editor").ariaBusy = "true";
  queue = queue
    .then(action)
    .catch(recover)
    .catch(showFailure)
    .catch(reportError)
    .finally(() => {
      $("editor").ariaBusy = String(--waiting > 0);
      render();
    });
}

async function recover(error) {
  if (error.body?.error !== "changed_meanwhile") throw error;
  const clashes = draft.loadTheirs(await ask("file"));
  changedElsewhere = [...new Set([REBASED, ...changedElsewhere, ...clashes])];
  mustConfirm ||= clashes.length > 0;
  if (outcome === "saved") outcome = null;
  await check();
}

function showFailure(error) {
  if (!(error instanceof Refusal)) throw error;
  const title = draft.file ? "The file cannot be saved" : "The file cannot be edited here";
  failure = notice("bad", title, error.message.split("\n"));
  render();
}

async function open() {
  draft.load(await ask("file"));
  settings = new Fields(draft.file.fleet_fields, draft.settings);
  $("fields").append(...settings.elements);
  $("editor").hidden = $("save").disabled = false;
  render();
  offerRepos();
  await check();
}

async function check() {
  draft.findings = await ask("check", draft.edits);
  failure = null;
  draft.setProblems(draft.findings.problems);
  fill($("profiles"), draft.findings.profiles.map((name) => h("option", { value: name })));
}

let isCheckQueued = false;

function checkSoon() {
  if (isCheckQueued) return;
  isCheckQueued = true;
  inTurn(() => {
    isCheckQueued = false;
    return check();
  });
}

async function offerRepos() {
  $("gh").replaceChildren(h("p", { class: "muted" }, "Asking gh for your repos…"));
  try {
    for (const offer of await ask("offers")) draft.offer(offer);
    $("gh").replaceChildren();
    render();
  } catch (error) {
    const advice = [error.message, error.body?.hint, "You can still add repos by their URLs."].join(" ");
    const again = h("button", { type: "button", onclick: offerRepos }, "Try again");
    $("gh").replaceChildren(notice("warn", "Your repos on GitHub could not be listed", [advice], again));
  }
}

const showAddError = (...messages) => showErrors($("url"), $("url-error"), messages);

/** Empty the add box at once, or the next paste would join this text and pass for one of the repo's pages. */
function addTyped() {
  const text = $("url").value.trim();
  $("url").value = "";
  wasReturned = false;
  if (!text) return;
  showAddError();
  adding++;
  inTurn(() => add(text).finally(() => adding--));
}

/** Turn the text into a row, or else put it back in the add box. */
async function add(text) {
  try {
    repos.reveal(draft.add(await ask("add", { ...draft.edits, text })));
    checkSoon();
  } catch (error) {
    $("url").value = `${text} ${$("url").value}`.trim();
    wasReturned = true;
    if (error.body?.error !== "invalid_url") throw error;
    showAddError(error.message);
    $("url").focus();
  }
}

function saveSoon() {
  addTyped();
  inTurn(() => save().catch(recover).finally(() => (mustConfirm = false)));
}

async function save() {
  outcome = "saving";
  render();
  try {
    if (mustConfirm) return $("notices").focus();
    if (wasReturned) return $("url").focus();
    changedElsewhere = [];
    await ask("save", draft.edits);
    draft.load(await ask("file"));
    outcome = "saved";
    checkSoon();
  } catch (error) {
    if (!error.body?.problems) {
      scrollTo(0, 0); // To where the notice will be.
      throw error;
    }
    await check();
    goTo(error.body.problems[0]);
  } finally {
    if (outcome === "saving") outcome = "refused";
  }
}

async function close() {
  if (hasUnsaved() && !confirm("Close the editor, and lose the changes that are not saved?")) return;
  whileOpen.abort();
  await ask("close", {}).catch(() => "It has stopped already.");
  $("notices").hidden = $("editor").hidden = $("bar").hidden = true;
  $("closed").hidden = false;
  $("closed").focus();
}

function goTo(problem) {
  const scope = draft.scopeOf(problem);
  if (scope !== draft.settings) repos.reveal(scope).focus(problem.key);
  else if (settings.has(problem.key)) settings.focus(problem.key);
  else if (problem.key !== "repos") $("notices").focus();
  else {
    showAddError(problem.message);
    $("url").focus();
  }
}

const allProblems = () => draft.scopes.flatMap((scope) => scope.problems);
const hasUnsaved = () => unsaved().length > 0;

/** Everything on the page that the file does not hold, in words. */
function unsaved() {
  const [changedRepos, changedSettings] = [draft.changedRepos.length, draft.settings.changes.length];
  return [
    changedRepos && count(changedRepos, "repo"),
    changedSettings && count(changedSettings, "setting"),
    (adding || $("url").value.trim()) && "the URL in the add box",
  ].filter(Boolean);
}

/** The tone and the text of the status. It says "Saved" only if the file, read again, has all that was typed. */
function status() {
  const pending = new Intl.ListFormat("en").format(unsaved());
  if (outcome === "saving") return ["", "Saving…"];
  if (outcome === "refused") return ["bad", "Not saved"];
  if (pending) return ["busy", `To save: ${pending}`];
  if (outcome === "saved") return ["good", "Saved"];
  return ["", draft.file.exists ? "No changes" : "Saving creates the file"];
}

function notices() {
  const list = (tone, title, messages) => {
    const rest = messages.length > MOST_MESSAGES ? ["`autospec-fleet check` lists the rest."] : [];
    return messages.length > 0 && notice(tone, title, [...messages.slice(0, MOST_MESSAGES), ...rest]);
  };
  const unplaced = draft.settings.problems.filter(({ key }) => !settings.has(key)).map(({ text }) => text);
  return [
    failure,
    changedElsewhere.length > 0 && notice("warn", "The fleet file was changed elsewhere", changedElsewhere),
    list("bad", "The fleet cannot run until this is fixed by hand", unplaced),
    list("warn", "Some repos may not run as you intend", draft.findings?.warnings ?? []),
  ].filter(Boolean);
}

function render() {
  fill($("notices"), notices());
  if (!draft.file) return;
  const [tone, text] = status();
  const problems = allProblems().length;
  $("path").textContent = draft.file.path;
  $("status").className = tone;
  if ($("status").textContent !== text) $("status").textContent = text;
  $("problems").hidden = !problems;
  $("problems").textContent = `${count(problems, "problem")} to fix`;
  settings.render(draft.fallbacks(draft.settings));
  repos.render();
}

function edited() {
  if (outcome === "refused") outcome = null;
  render();
}

function enableMatching(isOn) {
  for (const repo of repos.matching) repo.isEnabled = isOn;
  edited();
  checkSoon();
}

function withdraw(repo) {
  draft.withdraw(repo);
  $("url").focus();
  edited();
  checkSoon();
}

function onShortcut(event) {
  if (!draft.file) return;
  if (event.key?.toLowerCase() === "s" && (event.ctrlKey || event.metaKey)) saveSoon();
  else if (event.key === "/" && !event.target.matches("input:not([role]), select")) $("filter").focus();
  else return;
  event.preventDefault();
}

$("editor").addEventListener("input", edited);
$("editor").addEventListener("change", ({ target }) => target.matches(".field *, [role=switch]") && checkSoon());
$("url").addEventListener("input", () => showAddError());
$("add").addEventListener("submit", (event) => {
  event.preventDefault();
  addTyped();
});
$("enable").addEventListener("click", () => enableMatching(true));
$("disable").addEventListener("click", () => enableMatching(false));
$("problems").addEventListener("click", () => goTo(allProblems()[0]));
$("save").addEventListener("click", saveSoon);
$("close").addEventListener("click", () => inTurn(close));
// Whoever comes back from another window may have changed the file there.
addEventListener("focus", () => draft.file && checkSoon(), { signal: whileOpen.signal });
addEventListener("keydown", onShortcut, { signal: whileOpen.signal });
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault(), { signal: whileOpen.signal });
keepAlive(showFailure, whileOpen.signal);
inTurn(open);
