// The report, in the words of `autospec-fleet report`, with links to the runs.

import { api, h } from "../base.js";
import { card, empty, periodPicker, prose, pullLink, retryButton, row, runAddress, someRows } from "./parts.js";
import { patch } from "./patch.js";

const TONES = { red: "bad", green: "good", yellow: "warn", cyan: "busy" };
const MOST_POINTS = 20;
const MOST_DETAILS = 12;

export function reportPage(period) {
  const element = h("div", { class: "stack report" }, empty("Loading…"));
  return {
    title: "Report",
    element,
    load: () => api(`/api/report?since=${period()}`),
    show: ({ outline, tasks }) =>
      patch(element,
        h("div", { class: "heading" }, h("h1", {}, "Report"), periodPicker(period())),
        card(outline.title, null, outline.summary.map((line) => h("p", {}, line))),
        outline.sections.map((one) => section(one, new Map(Object.entries(tasks))))),
  };
}

function section({ heading, points, colour, table }, tasks) {
  const element = card(heading, null, someRows([...points.map((one) => point(one, tasks.get(one.name))), ...(table?.rows ?? []).map(tableRow)], MOST_POINTS));
  if (colour) element.classList.add("toned", TONES[colour]);
  return element;
}

function tableRow([name, ...cells]) {
  const isLink = (cell) => /^https?:\/\/\S+$/.test(cell);
  return row(name, name, [prose(cells.filter((cell) => cell !== "-" && !isLink(cell)).join(" · "))], pullLink(cells.find(isLink)));
}

function point({ name, text, details }, task) {
  const lines = details.map(prose);
  const rest = lines.splice(MOST_DETAILS);
  if (rest.length) lines.push(h("details", {}, h("summary", {}, `${rest.length} more`), rest.map((line) => h("div", {}, line))));
  if (!task) return row(name, name, [prose(text), ...lines]);
  const title = task.run ? h("a", { href: runAddress(task.run) }, task.title) : task.title;
  return row(name, [title, " ", h("span", { class: "muted" }, name)], lines, pullLink(task.pull_request), task.can_retry && retryButton(name));
}
