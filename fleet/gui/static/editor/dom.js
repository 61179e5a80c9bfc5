// Building elements without ever parsing text as HTML.

export const $ = (id) => document.getElementById(id);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** An element. `onclick` and the like are listeners; null and false leave an attribute or a child out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** A paragraph for one of the server's messages, in which backticks mark code. */
export function paragraph(message) {
  return h("p", {}, message.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part)));
}

export function notice(tone, title, messages, ...more) {
  return h("div", { class: `notice ${tone}` }, h("strong", {}, title), messages.map(paragraph), more);
}

/** Give an element these children, unless it has their like already. Redrawing would repeat an announcement. */
export function fill(parent, children) {
  const isSame = (child, index) => child.isEqualNode(parent.children[index]);
  if (children.length === parent.children.length && children.every(isSame)) return;
  const focused = document.activeElement;
  parent.replaceChildren(...children);
  if (parent.contains(focused)) focused.focus({ preventScroll: true });
}

/** Show the messages in `place`, and mark the control as invalid if there are any. */
export function showErrors(control, place, messages) {
  fill(place, messages.map(paragraph));
  control.ariaInvalid = messages.length ? "true" : null;
}

let lastId = 0;
export const newId = () => `element-${++lastId}`;
