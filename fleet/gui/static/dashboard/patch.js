// Brings elements up to date in place, so that a refresh keeps focus, scroll, selection and what was typed.

/** Make `parent` hold the children of `model`. Each reuses the next old node of the same tag and `key`. */
export function patch(parent, model) {
  const unused = new Map();
  for (const old of [...parent.childNodes].reverse()) {
    if (!unused.has(kindOf(old))) unused.set(kindOf(old), []);
    unused.get(kindOf(old)).push(old);
  }
  const nodes = [...model.childNodes].map((fresh) => {
    const old = unused.get(kindOf(fresh))?.pop();
    return old ? update(old, fresh) : fresh;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // A moved element loses its focus and its scroll position, so what stands before it is moved instead.
    const isInPlace = node === next || (next?.nodeType === Node.TEXT_NODE && next.nextElementSibling === node);
    if (isInPlace || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const kindOf = (node) => `${node.nodeName} ${node.getAttribute?.("key") ?? ""}`;

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType !== Node.ELEMENT_NODE) return Object.assign(old, { data: fresh.data });
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "tabindex") continue; // These follow what the reader has done.
    if (name === "style") old.style.cssText = fresh.style.cssText; // The security policy forbids the attribute.
    else if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  if (!fresh.dataset.src) patch(old, fresh); // What is in a part comes from a request of its own.
  return old;
}
