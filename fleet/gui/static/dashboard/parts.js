// Fills each element that has a `data-src`, such as a diff or a log, and fills it again only when that changes.

import { patch } from "./patch.js";
import { request } from "./server.js";

const NEAR_THE_END_PX = 30;
const loaded = new WeakMap();

export const loadParts = (root) => Promise.all([...root.querySelectorAll("[data-src]")].map(load));

async function load(part) {
  const source = part.dataset.src;
  if (loaded.get(part) === source) return;
  loaded.set(part, source);
  const { content, isFromServer, isOk } = await request(source);
  if (loaded.get(part) !== source) return;
  if (!isOk) loaded.delete(part); // The next refresh tries again.
  if (!isFromServer) return; // The page says what is wrong.
  const before = part.querySelector(".log");
  const isFollowing = !before || before.scrollHeight - before.scrollTop - before.clientHeight < NEAR_THE_END_PX;
  patch(part, content);
  const log = part.querySelector(".log");
  const mark = log?.querySelector("[data-mark]");
  if (log && isFollowing) log.scrollTop = mark ? mark.offsetTop - log.clientHeight / 4 : log.scrollHeight;
}
