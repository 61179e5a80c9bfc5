// Shows the page that the address names, and keeps it fresh. The server renders every page, and decides all that is on it.

import { listenToButtons } from "./dashboard/buttons.js";
import { keepDrafts, restoreDraft } from "./dashboard/drafts.js";
import { loadParts } from "./dashboard/parts.js";
import { patch } from "./dashboard/patch.js";
import { message, request } from "./dashboard/server.js";

const PAUSE_MS = 1500;
const PATIENCE_MS = 3000;

const app = document.getElementById("app");
const connection = document.getElementById("connection");
const scrollPositions = new Map();
let latestRefresh = 0;
let timer;

const address = () => new URL(`/pages/${location.hash.replace(/^#\/?/, "")}`, location.origin);

/** Resolves to false if there was no page to show, or a later refresh has overtaken this one. */
async function refresh() {
  clearTimeout(timer);
  const mine = ++latestRefresh;
  timer = setTimeout(() => app.querySelector("main") && markStale(message("silent")), PATIENCE_MS);
  const { content, isFromServer } = await request(address());
  if (mine !== latestRefresh) return false;
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refresh(), PAUSE_MS);
  markStale(isFromServer ? null : content);
  if (!isFromServer) return false;
  patch(app, content);
  restoreDraft(app);
  document.title = app.querySelector("[data-title]").dataset.title;
  await loadParts(app);
  return true;
}

function markStale(notice) {
  document.body.classList.toggle("stale", Boolean(notice));
  patch(connection, notice ?? new DocumentFragment());
}

async function navigate({ oldURL } = {}) {
  if (oldURL) scrollPositions.set(oldURL, scrollY);
  const before = app.querySelector("main");
  const pagedList = document.activeElement.closest("[data-turns-page]")?.closest(".card");
  const search = app.querySelector("[type=search]");
  if (search) search.value = address().searchParams.get("q") ?? "";
  if (!(await refresh())) return;
  const main = app.querySelector("main");
  if (main !== before) {
    main.focus({ preventScroll: true });
    scrollTo(0, scrollPositions.get(location.href) ?? 0);
  }
  jumpTo(document.getElementById(address().searchParams.get("at")) ?? pagedList);
}

function jumpTo(element) {
  if (!element) return;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

app.addEventListener("input", ({ target }) => {
  if (target.type === "search") {
    const { pathname, searchParams } = address();
    searchParams.set("q", target.value);
    searchParams.delete("page");
    history.replaceState(null, "", `#${pathname.slice("/pages".length)}?${searchParams}`);
    refresh();
  } else if (target.matches("[data-ticks-all]")) {
    for (const box of target.form.querySelectorAll("[type=checkbox]")) box.checked = target.checked;
  }
});
app.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link?.href === location.href) navigate(); // The browser would do nothing, though the reader may have scrolled.
  else if (target.dataset.jump) jumpTo(document.getElementById(target.dataset.jump));
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", navigate);
listenToButtons(refresh);
keepDrafts(app);
navigate();
