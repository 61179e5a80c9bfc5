// Keeps what was typed into a form while another page, or a page that says what is wrong, takes the form's place.

const FORM = "form[data-draft]";
const drafts = new Map();
const restored = new WeakSet();

export function keepDrafts(root) {
  root.addEventListener("input", ({ target }) => {
    if (target.form?.matches(FORM)) drafts.set(target.form.dataset.draft, new FormData(target.form));
  });
}

export const dropDraft = (form) => drafts.delete(form.dataset.draft);

export function restoreDraft(root) {
  const form = root.querySelector(FORM);
  if (!form || restored.has(form)) return;
  restored.add(form);
  for (const [name, value] of drafts.get(form.dataset.draft) ?? []) form.elements[name].value = value;
}
