// The fields of the fleet's settings, or of one repo's.

import { h, newId, showErrors } from "./dom.js";

const WORDS = {
  fleet: { blank: "Default:", set: "Default:", fallback: "default", reset: "Use the default" },
  repo: { blank: "Inherits", set: "Overrides", fallback: "inherited", reset: "Inherit" },
};

class Field {
  constructor(spec, scope, isRepo) {
    const id = newId();
    const shared = { id, name: spec.key, "aria-describedby": `${id}-error ${id}-state ${id}-help` };
    Object.assign(this, { spec, scope, words: isRepo ? WORDS.repo : WORDS.fleet });
    this.input = spec.choices.length
      ? h("select", shared, h("option", { value: "" }), spec.choices.map((choice) => h("option", {}, choice)))
      : h("input", { ...shared, spellcheck: "false", autocomplete: "off", list: spec.is_profile && "profiles" });
    this.input.addEventListener("input", () => scope.set(spec.key, this.input.value));
    this.error = h("div", { id: `${id}-error`, class: "error" });
    this.state = h("span", { id: `${id}-state` });
    const reset = { type: "button", class: "link", "aria-label": `${this.words.reset}: ${spec.label}` };
    this.reset = h("button", { ...reset, onclick: () => this.#clear() }, this.words.reset);
    this.element = h(
      "div",
      { class: "field" },
      h("label", { for: id, title: isRepo && spec.help }, spec.label),
      h("p", { id: `${id}-help`, class: "help", hidden: isRepo }, spec.help),
      this.input,
      this.error,
      h("p", { class: "help state" }, this.state, this.reset),
    );
  }

  #clear() {
    this.input.value = "";
    this.input.focus();
    for (const type of ["input", "change"]) this.input.dispatchEvent(new Event(type, { bubbles: true }));
  }

  render(fallbacks) {
    const { input, spec, scope, words } = this;
    const value = scope.value(spec.key);
    const fallback = fallbacks ? (fallbacks[spec.key] ?? spec.unset) : "…";
    const isSet = Boolean(value.trim());
    if (input.options) {
      input.options[0].textContent = `${fallback} (${words.fallback})`;
      // The file may spell a choice in its own way, or hold a wrong one.
      if (![...input.options].some((option) => option.value === value)) input.add(new Option(value, value));
    } else input.placeholder = fallback;
    if (input.value !== value) input.value = value;
    this.element.classList.toggle("set", isSet);
    this.state.textContent = `${isSet ? words.set : words.blank} ${fallback}`;
    this.reset.hidden = !isSet;
    const problems = scope.problems.filter(({ key }) => key === spec.key);
    showErrors(input, this.error, problems.map(({ message }) => message));
  }
}

export class Fields {
  #fields = new Map();

  /** `groups` has the server's list of fields under each title. */
  constructor(groups, scope) {
    const isRepo = scope.id !== null;
    this.elements = Object.entries(groups).map(([title, specs], index) => {
      const fields = specs.map((spec) => new Field(spec, scope, isRepo));
      for (const field of fields) this.#fields.set(field.spec.key, field);
      const grid = h("div", { class: "fields" }, fields.map((field) => field.element));
      if (isRepo) return h("fieldset", {}, h("legend", {}, title), grid);
      return h("details", { open: index === 0 }, h("summary", {}, title), grid);
    });
  }

  has(key) {
    return this.#fields.has(key);
  }

  focus(key) {
    const { input } = this.#fields.get(key);
    input.closest("details")?.setAttribute("open", "");
    input.focus();
  }

  render(fallbacks) {
    for (const field of this.#fields.values()) field.render(fallbacks);
  }
}
