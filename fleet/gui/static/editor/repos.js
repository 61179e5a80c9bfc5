// The list of repos. Rows are built only as they are shown, so a long list opens as fast as a short one.

import { $, count, fill, h, newId, showErrors } from "./dom.js";
import { Fields } from "./fields.js";

const PAGE = 50;

const badge = (text, tone = "") => text && h("span", { class: `badge ${tone}` }, text);

class Row {
  #isOpen = false;
  #fields = null;

  constructor(repo, draft, withdraw) {
    const id = newId();
    Object.assign(this, { repo, draft });
    this.switch = h("input", { type: "checkbox", role: "switch", "aria-describedby": `${id}-error` });
    this.switch.addEventListener("input", () => (repo.isEnabled = this.switch.checked));
    this.name = h("b");
    this.about = h("small");
    this.tags = h("span", { class: "tags" });
    const opener = { type: "button", class: "opener", "aria-controls": id, onclick: () => this.#open(!this.#isOpen) };
    this.opener = h("button", opener, h("span", { class: "about" }, this.name, this.about), this.tags);
    this.error = h("div", { id: `${id}-error`, class: "error" });
    this.remove = h("button", { type: "button", class: "link", onclick: () => withdraw(repo) }, "Remove");
    this.panel = h("div", { id, class: "panel", role: "group" });
    const row = h("div", { class: "row" }, this.switch, this.opener, this.remove);
    this.element = h("li", { id: `${id}-row`, onkeydown: (event) => this.#onKey(event) }, row, this.error, this.panel);
  }

  #open(isOpen) {
    this.#isOpen = isOpen;
    if (!this.#fields) {
      this.#fields = new Fields(this.draft.file.repo_fields, this.repo);
      this.panel.append(...this.#fields.elements);
    }
    this.render();
  }

  #onKey({ key, target }) {
    if (key === "Enter" && target === this.switch) this.opener.click();
    if (key !== "Escape" || this.panel.hidden) return;
    if (this.panel.contains(target)) this.opener.focus();
    this.#open(false);
  }

  /** Go to the field with this key, or else to the row's switch. */
  focus(key) {
    if (!this.#specs.some((spec) => spec.key === key)) return this.switch.focus();
    this.#open(true);
    this.#fields.focus(key);
  }

  get #specs() {
    return Object.values(this.draft.file.repo_fields).flat();
  }

  #tags() {
    const { repo } = this;
    const overridden = this.#specs.filter(({ key }) => repo.value(key).trim());
    const profile = overridden.find((spec) => spec.is_profile);
    const others = overridden.length - Boolean(profile);
    return [
      badge(repo.isChanged && (repo.isListed ? "changed" : "to add"), "busy"),
      badge(profile && `profile: ${repo.value(profile.key)}`),
      badge(others && count(others, profile ? "more override" : "override")),
      badge(repo.visibility),
    ].filter(Boolean);
  }

  render() {
    const { repo } = this;
    const canOpen = repo.isListed || repo.isChanged;
    const isOpen = this.#isOpen && canOpen;
    this.switch.checked = repo.isEnabled;
    this.switch.ariaLabel = this.name.textContent = repo.name;
    this.about.textContent = this.about.title = repo.description || repo.url;
    this.opener.disabled = !canOpen;
    this.opener.ariaExpanded = String(isOpen);
    this.remove.hidden = repo.isListed || !repo.isChanged;
    this.remove.ariaLabel = `Remove ${repo.name}`;
    this.panel.ariaLabel = `Settings of ${repo.name}`;
    this.panel.hidden = !isOpen;
    fill(this.tags, this.#tags());
    if (isOpen) this.#fields.render(this.draft.fallbacks(repo));
    const unplaced = repo.problems.filter(({ key }) => !(isOpen && this.#fields.has(key)));
    showErrors(this.switch, this.error, unplaced.map(({ text }) => text));
  }
}

/** The repos under one heading. */
class Section {
  limit = PAGE;
  repos = [];

  constructor(element, rowOf) {
    Object.assign(this, { element, rowOf, list: element.querySelector("ul"), more: element.querySelector("button") });
    this.more.addEventListener("click", () => this.reveal(this.repos[this.limit]).focus());
  }

  /** Show the list as far as this repo, and return its row. */
  reveal(repo) {
    this.limit = Math.max(this.limit, (Math.floor(this.repos.indexOf(repo) / PAGE) + 1) * PAGE);
    this.render(this.repos);
    return this.rowOf(repo);
  }

  render(repos) {
    const rows = repos.slice(0, this.limit).map(this.rowOf);
    const rest = repos.length - rows.length;
    this.repos = repos;
    for (const row of rows) row.render();
    fill(this.list, rows.map((row) => row.element));
    this.element.hidden = !repos.length;
    this.more.hidden = !rest;
    this.more.textContent = `Show more (${rest.toLocaleString("en")} left)`;
  }
}

export class RepoList {
  #rows = new WeakMap();

  /** `withdraw` is called with a repo that is not to be added after all. */
  constructor(draft, withdraw) {
    const rowOf = (repo) => this.#rows.get(repo) ?? this.#rows.set(repo, new Row(repo, draft, withdraw)).get(repo);
    this.draft = draft;
    this.listed = new Section($("listed"), rowOf);
    this.offered = new Section($("offered"), rowOf);
    $("repos").addEventListener("keydown", moveWithArrows);
  }

  /** The repos that pass the filter, including those that are further down than the list shows. */
  get matching() {
    const words = $("filter").value.toLowerCase().split(/\s+/);
    return [...this.draft.repos.values()].filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
  }

  /** Bring a repo's row into the list, clearing the filter if that hides it, and return the row. */
  reveal(repo) {
    if (!this.matching.includes(repo)) $("filter").value = "";
    this.render();
    return (this.listed.repos.includes(repo) ? this.listed : this.offered).reveal(repo);
  }

  render() {
    const { matching } = this;
    const all = [...this.draft.repos.values()];
    const inFleet = all.filter((repo) => repo.isListed || repo.isChanged);
    const filter = $("filter").value.trim();
    this.listed.render([...matching.filter((repo) => repo.isTyped), ...matching.filter((repo) => repo.isListed)]);
    this.offered.render(matching.filter((repo) => !repo.isTyped && !repo.isListed));
    $("no-rows").hidden = matching.length > 0;
    $("no-rows").textContent = all.length ? `No repo matches “${filter}”.` : "No repos yet. Add the first one above.";
    $("tools").hidden = !all.length;
    $("enable").disabled = $("disable").disabled = !matching.length;
    $("enable").textContent = `Enable ${filter ? "these" : "all"}`;
    $("disable").textContent = `Disable ${filter ? "these" : "all"}`;
    const enabled = inFleet.filter((repo) => repo.isEnabled).length.toLocaleString("en");
    $("tally").textContent = inFleet.length ? `${enabled} of ${count(inFleet.length, "repo")} enabled` : "";
  }
}

function moveWithArrows(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const column = event.target.matches(".opener") ? ".opener:enabled" : "[role=switch]";
  const stops = [$("filter"), ...$("repos").querySelectorAll(`${column}, .more:not([hidden])`)];
  if (!step || !stops.includes(event.target)) return;
  stops[stops.indexOf(event.target) + step]?.focus();
  event.preventDefault();
}
