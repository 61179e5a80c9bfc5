// One run: how it was routed, what was proved, and what it printed.

import { api, h } from "../base.js";
import { logPanel } from "./log.js";
import { badge, card, empty, outcomeBadge, prose, pullLink, retryButton, row, rows, runRow, took } from "./parts.js";
import { patch } from "./patch.js";
import { clock, number } from "./words.js";

const ROUTE_FIELDS = ["kind", "workflow", "role", "tier", "thinking"];

export function runPage(id) {
  const path = `/api/runs/${encodeURIComponent(id)}`;
  const summary = h("div", { class: "stack" });
  const side = h("div", { class: "stack" });
  const proof = h("div", { class: "stack" });
  const log = logPanel(`${path}/log`, id);
  const body = h("div", { class: "columns", hidden: true }, h("div", { class: "stack" }, proof, log.element), side);
  return {
    title: `Run ${id}`,
    element: h("div", { class: "stack" }, summary, body),
    load: () => api(path),
    show({ fleet, run, task, evidence, attempts }) {
      body.hidden = false;
      patch(summary, heading(run, task), facts(run, task, fleet.now));
      patch(proof, card("Evidence", "seen by the fleet itself", evidenceOf(run, evidence)));
      patch(side,
        card("Route", run.route && `${run.route.confidence} confidence`, routeOf(run)),
        attempts.length > 1 && card("Runs of this task", null,
          rows(attempts.map((one, index) => runRow(one, fleet.now, `Run ${index + 1}${one.id === run.id ? " (this one)" : ""}`)))));
      log.catchUp(run.outcome === null);
    },
  };
}

function heading(run, task) {
  return h("div", { class: "heading" },
    h("div", {}, h("div", { class: "muted" }, `${run.subject} · run ${run.id}`), h("h1", {}, task?.title ?? run.subject)),
    h("div", { class: "buttons" }, pullLink(run.pull_request), task?.can_retry && retryButton(run.task)));
}

function facts(run, task, now) {
  const fact = (name, value) => value && h("div", { key: name }, h("dt", { class: "muted" }, name), h("dd", {}, value));
  const code = (text) => text && h("code", {}, text);
  const amount = (tokens) => (tokens === null ? "?" : number(tokens));
  const sentence = run.outcome ? prose(run.detail ?? "") : run.step ? `It is at the ${run.step} step.` : "It is starting.";
  return h("section", { class: "card", "aria-label": "Outcome" },
    h("p", { class: "verdict", role: "status" }, outcomeBadge(run), " ", sentence),
    h("dl", { class: "facts" },
      fact("Started", clock(run.started_at, now)),
      fact(run.outcome ? "Took" : "So far", took(run, now)),
      fact("Profile", run.profile + (run.fallback_from ? `, in place of ${run.fallback_from}` : "")),
      fact("Node", run.node),
      fact("Sandbox", run.sandboxed && "yes"),
      fact("Blocked, not in sandbox.allow_hosts", code(run.blocked_hosts.join(", "))),
      fact("Cost", run.cost.replace(/^cost /, "")),
      fact("Tokens", run.input_tokens !== null && `${amount(run.input_tokens)} in, ${amount(run.output_tokens)} out`),
      fact("Task", task?.state),
      fact("Branch", code(run.branch)),
      fact("Saved work", code(run.rescue_ref))));
}

function evidenceOf(run, lines) {
  if (lines.length) return h("ul", { class: "evidence" }, lines.map((line) => h("li", {}, prose(line))));
  if (run.kind === "review") return empty("None: a review gives an opinion, and runs no check.");
  return empty(run.outcome ? "None: `verify` was not run on this change." : "It comes once `verify` has run.");
}

function routeOf({ kind, route }) {
  if (!route && kind === "review") return empty("None: a review reads another run's change.");
  if (!route) return empty("None: an autospec-run worker picks its own issues.");
  return rows(ROUTE_FIELDS.map((field) =>
    row(field, [h("span", { class: "muted" }, `${field} `), route[field]], [prose(route.reasons[field] ?? "")],
      route.sources[field] && badge(route.sources[field]))));
}
