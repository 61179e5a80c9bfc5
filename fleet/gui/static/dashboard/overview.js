// The first page: what is running, what waits for a person, and how the period went.

import { api, h } from "../base.js";
import { budget } from "./budgets.js";
import { spendingChart, timeline } from "./charts.js";
import { badge, card, empty, periodPicker, prose, pullLink, retryButton, row, rows, runAddress, runRow, someRows } from "./parts.js";
import { patch } from "./patch.js";
import { clock, count, dollars, duration, number } from "./words.js";

const GROUPS = { needs_you: ["needs you", "bad"], doubtful: ["doubtful", "warn"], ready_for_review: ["to review", "good"] };
const NODE_STATES = { running: ["healthy", "good"], unhealthy: ["unhealthy", "bad"], absent: ["no supervisor", ""] };

export function overviewPage(period) {
  const element = h("div", { class: "stack" }, empty("Loading…"));
  return {
    title: "Overview",
    element,
    load: () => api(`/api/overview?since=${period()}`),
    show: (data) => patch(element, overview(data, period())),
  };
}

function overview(data, period) {
  const { now, nodes } = data.fleet;
  const ended = data.runs.filter((run) => run.outcome).sort((a, b) => b.ended_at - a.ended_at);
  const shown = data.runs.length < data.cost.runs ? `the latest ${data.runs.length} of ` : "";
  return [
    h("div", { class: "heading", key: "heading" }, h("h1", {}, "Overview"), periodPicker(period)),
    data.problems.map((problem) => h("p", { class: "notice bad" }, prose(problem))),
    data.faulty_repos > 0 &&
      h("p", { class: "notice bad" }, `The config keeps ${count(data.faulty_repos, "repo")} from running. `, h("a", { href: "#/repos" }, "See why")),
    tiles(data, period),
    data.runs.length
      ? card("Runs and spending", shown + count(data.cost.runs, "run"), timeline(data), spendingChart(data))
      : card("Runs and spending", null, empty(`No run in the last ${period}. ${nextStep(data)}`)),
    h("div", { class: "columns", key: "columns" },
      h("div", { class: "stack" },
        card("Running now", null, data.workers.length ? rows(data.workers.map((run) => runRow(run, now))) : empty("Nothing is running.")),
        card("Waiting for you", null, waiting(data)),
      ),
      h("div", { class: "stack" },
        card("Holds", null, data.holds.length ? someRows(data.holds.map((one) => hold(one, now)), 5) : empty("Nothing is held.")),
        card("Budgets", "last 24 hours", data.budgets.length ? data.budgets.map(budget) : empty("No budget is set. Set `daily_usd` under `accounts` in the fleet file.")),
        card("Nodes", null, rows(nodes.map((one) => node(one, now)))),
      ),
    ),
    ended.length > 0 && card("Recent runs", null, someRows(ended.map((run) => runRow(run, now)), 5)),
  ];
}

function nextStep({ fleet, ready }) {
  if (fleet.stop) return "The fleet is stopped.";
  if (!fleet.nodes.some((one) => one.state === "running")) return "Start the fleet with `autospec-fleet run`.";
  return ready ? "The repos page says what each is waiting for." : "Label an issue, or use `autospec-fleet task add`.";
}

function tiles({ fleet, totals, cost, ready, repos, unread_repos: unread }, period) {
  const tile = (name, value, note, tone = "") =>
    h("div", { class: `card tile ${tone}` }, h("dt", {}, name), h("dd", { class: "value" }, value), h("dd", { class: "muted" }, note));
  const sum = (field) => fleet.nodes.reduce((total, one) => total + one[field], 0);
  const caveats = [
    cost.estimated_usd !== null && `${dollars(cost.estimated_usd)} estimated`,
    cost.unknown_runs > 0 && `${count(cost.unknown_runs, "run")} of unknown cost`,
  ].filter(Boolean);
  const spent = cost.usd === null ? (cost.runs ? "unknown" : "nothing") : dollars(cost.usd) + (cost.unknown_runs ? "+" : "");
  return h("dl", { class: "tiles", key: "tiles" },
    tile("Slots in use", `${sum("in_use")} of ${sum("slots")}`, `on ${count(fleet.nodes.length, "node")}`),
    tile("Ready to start", number(ready) + (unread ? "+" : ""), `in ${count(repos, "repo")}${unread ? `, ${number(unread)} not read` : ""}`),
    tile("To review", number(totals.ready_for_review + totals.doubtful), `${totals.doubtful} doubtful · ${totals.not_ready ? `${totals.not_ready} not ready · ` : ""}${totals.merged} merged`),
    tile("Needs you", number(totals.needs_you), totals.failed ? `${totals.failed} more will be tried again` : totals.needs_you ? "waiting will not help" : "no task is stuck", totals.needs_you ? "bad" : ""),
    tile(`Spent in ${period}`, spent, caveats.join(", ") || count(cost.runs, "run")),
  );
}

/** The report has the whole of it, with the commands. */
const opening = (reason) => reason.split(/(?<=\.) (?=[A-Z`])/).slice(0, 2).join(" ");

function waiting(data) {
  if (!data.waiting.length) return empty("No task needs you, and there is nothing to review.");
  const task = (one) =>
    row(one.task, one.run ? h("a", { href: runAddress(one.run) }, one.title) : one.title,
      [[one.task, " · ", prose(opening(one.reason))], ...(one.pull_state ? [`Pull request: ${one.pull_state}.`] : [])],
      pullLink(one.pull_request), badge(...GROUPS[one.group]), one.can_retry && retryButton(one.task));
  const more = data.more_waiting > 0 && h("a", { class: "more", href: "#/report" }, `${number(data.more_waiting)} more in the report`);
  return [rows(data.waiting.map(task)), more];
}

function hold(one, now) {
  const ends = [one.until && `in ${duration(one.until - now)} (${clock(one.until, now)})`, one.clears_when && `when ${one.clears_when}`];
  const resume = { "data-action": "resume", "data-profile": one.resume, "aria-label": `Lift the hold on ${one.name}` };
  return row(`${one.scope} ${one.name}`, [`${one.scope} ${one.name} `, badge(one.cause, one.needs_you ? "bad" : "warn")],
    [prose(one.detail), `Ends ${ends.filter(Boolean).join(", or ") || "when you lift it"}.`],
    one.retry && retryButton(one.retry), one.resume && h("button", resume, "Lift"));
}

function node(one, now) {
  const tick = one.last_tick_at ? `last tick ${duration(now - one.last_tick_at)} ago` : "has never ticked";
  return row(one.node_id, one.node_id, [`${one.in_use} of ${count(one.slots, "slot")} · ${tick}${one.stop ? " · stopped" : ""}`], badge(...NODE_STATES[one.state]));
}
