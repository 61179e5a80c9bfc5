// The small pieces that several pages use.

import { h } from "../base.js";
import { clock, duration, spaced } from "./words.js";

const PERIODS = ["1h", "12h", "24h", "7d"];

/** Each has a mark as well as a colour. */
export const FAMILIES = [
  { tone: "busy", mark: "▸", name: "running", outcomes: [null] },
  { tone: "good", mark: "✓", name: "verified", outcomes: ["verified"] },
  { tone: "warn", mark: "?", name: "doubtful or unverified", outcomes: ["doubtful", "no_worse", "unverified"] },
  { tone: "bad", mark: "✕", name: "failed", outcomes: ["verify_failed", "no_change", "gave_up", "agent_failed", "timed_out", "stalled", "lost"] },
  { tone: "plain", mark: "•", name: "finished, routed or reviewed", outcomes: ["finished", "routed", "reviewed"] },
  { tone: "halted", mark: "–", name: "stopped or held up", outcomes: ["asked", "split"] },
];

export const familyOf = (run) => FAMILIES.find(({ outcomes }) => outcomes.includes(run.outcome)) ?? FAMILIES.at(-1);
export const outcomeOf = (run) => spaced(run.outcome ?? "running");
export const runAddress = (id) => `#/runs/${encodeURIComponent(id)}`;
export const took = (run, now) => duration((run.ended_at ?? now) - run.started_at);
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, spaced(text));
export const empty = (text) => h("p", { class: "empty" }, prose(text));

export function outcomeBadge(run) {
  const { tone, mark } = familyOf(run);
  return h("span", { class: `badge ${tone}` }, h("span", { "aria-hidden": "true" }, `${mark} `), outcomeOf(run));
}

/** Text, with what is between backticks set as code. */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export function card(title, note, ...content) {
  const head = h("header", {}, h("h2", {}, title), note && h("span", { class: "muted" }, note));
  return h("section", { class: "card", key: title, "aria-label": title }, head, content);
}

/** A forge gave the address, so anything but http and https is left out. */
export function pullLink(address) {
  if (!/^https?:\/\//i.test(address ?? "")) return null;
  return h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, "Pull request");
}

export function retryButton(name) {
  return h("button", { "data-action": "retry", "data-name": name, "aria-label": `Retry ${name}` }, "Retry");
}

export function periodPicker(chosen) {
  const choice = (period) =>
    h("button", { "data-action": "period", "data-period": period, "aria-pressed": String(period === chosen) }, period);
  return h("div", { class: "segments", role: "group", "aria-label": "Period" }, PERIODS.map(choice));
}

/** A line of a list: a title, smaller lines under it, and something at its end. */
export function row(key, title, lines, ...end) {
  const under = lines.filter(Boolean).map((line) => h("div", { class: "muted" }, line));
  return h("li", { key }, h("div", {}, h("div", { class: "title" }, title), under), h("div", { class: "end" }, end));
}

export function runRow(run, now, title = run.title ?? run.subject) {
  const facts = [run.title && run.subject, run.profile, clock(run.started_at, now), took(run, now), run.outcome && run.cost];
  const link = h("a", { href: runAddress(run.id) }, title);
  return row(run.id, link, [facts.filter(Boolean).join(" · ")], run.step && badge(run.step), outcomeBadge(run));
}

export const rows = (items) => h("ul", { class: "rows" }, items);

/** The first few, and the rest behind a disclosure. */
export function someRows(items, most) {
  const rest = items.slice(most);
  return [rows(items.slice(0, most)), rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), rows(rest))];
}
