// Asking the server for HTML.

const token = new URLSearchParams(location.search).get("t") ?? "";
const REFUSALS = { 401: "unauthorized", 413: "too-large" };

/** One of the messages in dashboard.html. */
export const message = (name) => document.getElementById(name).content.cloneNode(true);

/** GET, or POST if there are `fields`. The `content` is the server's HTML, or else a message on why there is none. */
export async function request(url, fields) {
  const template = document.createElement("template");
  let response;
  try {
    response = await fetch(url, { method: fields ? "POST" : "GET", body: fields, headers: { "X-Autospec-Token": token } });
    if (!response.headers.get("Content-Type")?.startsWith("text/html")) return { content: message(REFUSALS[response.status] ?? "failed") };
    template.innerHTML = await response.text();
  } catch {
    return { content: message("gone") };
  }
  // The security policy forbids the `style` attribute in HTML, so a chart's sizes come in another.
  for (const element of template.content.querySelectorAll("[data-style]")) element.style.cssText = element.dataset.style;
  return { content: template.content, isFromServer: true, isOk: response.ok };
}
