// Sends what a button asks for, after a dialog if it has one, and shows the answer.

import { dropDraft } from "./drafts.js";
import { message, request } from "./server.js";

const PATIENCE_MS = 3000;
const TOAST_MS = 8000;

const toast = document.querySelector("#toast [role=status]");
const dialog = document.querySelector("dialog");
const form = dialog.querySelector("form");
const dialogStatus = form.querySelector("[role=status]");
const [goBack, goOn] = form.querySelectorAll("button");
const unanswered = new Set();
let asking;
let toastTimer;

/** `refresh` is called after each answer. */
export function listenToButtons(refresh) {
  // One listener for all buttons, since a refresh replaces some of them.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button[data-action]");
    if (!button) return;
    event.preventDefault();
    // The first click of a double click may have put another button in this one's place.
    if (event.detail > 1 || button.form?.reportValidity() === false) return;
    if (button.dataset.confirm || button.dataset.prompt) ask(button);
    else send(button, button.form, toast).then(refresh);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(asking, form, dialogStatus).then(refresh);
  });
  goBack.addEventListener("click", () => dialog.close());
  toast.nextElementSibling.addEventListener("click", () => toast.replaceChildren());
  addEventListener("beforeunload", (event) => {
    if ([...document.querySelectorAll("textarea")].some((box) => box.value && box.checkVisibility())) event.preventDefault();
  });
}

function ask(button) {
  const { confirm, prompt } = button.dataset;
  if (button.getAttribute("key") !== asking?.getAttribute("key")) form.reset();
  asking = button;
  form.querySelector("h2").textContent = goOn.textContent = button.textContent;
  form.querySelector("p").textContent = confirm;
  form.querySelector("label span").textContent = prompt;
  form.querySelector("label").hidden = form.elements.text.disabled = !prompt;
  dialogStatus.replaceChildren();
  dialog.showModal();
}

/** Until the answer is a success, it shows in `status`, and what was typed stays. */
async function send(button, itsForm, status) {
  const url = `/actions/${button.dataset.action}`;
  const fields = new URLSearchParams([...new URLSearchParams(button.dataset.fields), ...(itsForm ? new FormData(itsForm) : [])]);
  const key = `${url}?${fields}`;
  if (unanswered.has(key)) return;
  unanswered.add(key);
  clearTimeout(toastTimer);
  status.replaceChildren(message("waiting"));
  const timer = setTimeout(() => status.replaceChildren(message("unanswered")), PATIENCE_MS);
  const { content, isOk } = await request(url, fields);
  clearTimeout(timer);
  unanswered.delete(key);
  const goTo = content.firstElementChild.dataset.goTo;
  // While the answer was on its way, the dialog may have been closed, or opened for another button.
  const isItsDialog = itsForm === form && asking === button;
  (!isOk && isItsDialog && dialog.open ? status : toast).replaceChildren(content);
  if (!isOk) return;
  if (isItsDialog) dialog.close();
  if (isItsDialog || (itsForm && itsForm !== form)) {
    itsForm.reset();
    dropDraft(itsForm);
  }
  toastTimer = setTimeout(() => toast.matches(":hover, :focus-within") || toast.replaceChildren(), TOAST_MS);
  if (goTo) location.hash = goTo;
}
