// The plugin that a run of OpenCode 1 loads. It reports what subagents spend.

import { reportUsage } from "./usage.js";

export default async function () {
  delete process.env.npm_config_FETCH_RETRIES; // It was only for the install that comes before the plugins.
  const subagents = new Set();
  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      const part = type === "message.part.updated" && properties.part;
      if (part?.type === "step-finish" && subagents.has(part.sessionID)) reportUsage(part);
    },
  };
}
