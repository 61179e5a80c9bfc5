// Calling the server.

const token = new URLSearchParams(location.search).get("t") ?? "";
const STOPPED = "The editor has stopped, so this page can save nothing more. Run `autospec-fleet gui` again.";

export class Refusal extends Error {
  constructor(body) {
    super(body.detail ?? `The server refused the request (${body.error}).`);
    this.body = body;
  }
}

/** GET one of the form's routes, or POST if there is a body. Any answer but success throws a Refusal. */
export async function ask(route, body) {
  const post = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const headers = { "X-Autospec-Token": token, "Content-Type": "application/json" };
  const response = await fetch(`/api/form/${route}`, { ...post, headers }).catch(() => {
    throw new Refusal({ error: "stopped", detail: STOPPED });
  });
  if (response.ok) return response.json();
  throw new Refusal(await response.json().catch(() => ({ error: response.status })));
}

/** Tell the server whenever someone uses the page. There is no timer, so an abandoned page lets it exit. */
export function keepAlive(onFailure, signal) {
  let toldAt = 0;
  const tell = () => {
    if (Math.abs(Date.now() - toldAt) < 1000) return;
    toldAt = Date.now();
    ask("keep-alive", {}).catch(onFailure);
  };
  for (const type of ["keydown", "input", "pointerdown", "pointermove", "wheel"]) {
    addEventListener(type, tell, { passive: true, signal });
  }
}
