// The plugin that every run of OpenCode 2 loads. It does what that version has no flag or setting for.

import { writeSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { reportUsage } from "./usage.js";

const outside = (resource, effect) => ({ action: "external_directory", resource, effect });

// A killed session stays marked as busy in the user's database, and their background service takes it up again when
// it next starts. So the session works as a copy of its agent, under a name that no other server knows.
async function usePrivateAgent(ctx, session) {
  const { privateAgent, agent } = ctx.options;
  const agents = (await ctx.agent.list()).data;
  const name = [session.agent, agent].find((name) => name && name !== privateAgent);
  // The default agent is listed first.
  const original = name ? agents.find(({ id }) => id === name) : agents[0];
  if (original) {
    const fill = (copy) => Object.assign(copy, structuredClone(original), { id: privateAgent, mode: "primary" });
    await ctx.agent.transform((editor) => editor.update(privateAgent, fill));
  }
  // OpenCode itself says so if the agent does not exist.
  await ctx.session.switchAgent({ sessionID: session.id, agent: original ? privateAgent : name });
  return original;
}

// The rules go straight after the built-in one that allows everything, so that those of the user's config still win.
async function askAboutOutsidePaths(ctx) {
  const data = join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode");
  const skills = (await ctx.skill.list()).data.map(({ path }) => dirname(path));
  const ownFolders = [join(tmpdir(), "opencode"), join(data, "shell"), join(data, "tool-output"), ...skills];
  const rules = [outside("*", "ask"), ...ownFolders.map((folder) => outside(join(folder, "*"), "allow"))];
  await ctx.agent.transform((editor) => {
    for (const { id } of editor.list()) editor.update(id, ({ permissions }) => permissions.splice(1, 0, ...rules));
  });
}

// On the command line a variant needs a model, and is an error if that model does not have it.
async function chooseModel(ctx, session, agent) {
  const wanted = session.model ?? agent?.model ?? (await ctx.model.default()).data;
  if (!wanted) return;
  const { providerID, id } = wanted;
  const known = (await ctx.model.list()).data.find((model) => model.providerID === providerID && model.id === id);
  const variant = known?.variants.find(({ id }) => id === ctx.options.variant)?.id ?? wanted.variant;
  await ctx.session.switchModel({ sessionID: session.id, model: { providerID, id, ...(variant && { variant }) } });
}

// OpenCode ignores a closed pipe, and would go on spending with nobody to count it. Only the worker reads our stderr,
// and a write is the one way to find out that it is gone which also works from inside the sandbox.
function exitIfWorkerIsGone() {
  try {
    writeSync(process.stderr.fd, "\n");
  } catch (error) {
    if (error.code === "EPIPE") process.exit(1);
  }
}

// The run prints only the steps of its own session. Its server has no others but those of its subagents.
async function reportOtherUsage(ctx, ownSession) {
  const types = ["session.step.ended", "session.step.failed", "session.compaction.ended", "session.compaction.failed"];
  for await (const { type, data } of ctx.event.subscribe({ types })) {
    const isPrinted = type.startsWith("session.step.") && data.sessionID === ownSession;
    if (types.includes(type) && data.tokens && !isPrinted) reportUsage(data);
  }
}

export default {
  id: "autospec-fleet",
  async setup(ctx) {
    const { isNarrow, maxRetries, maxRetryWaitMs } = ctx.options;

    // The user's agents and models are loaded after the plugins, and before the first prompt.
    let isPrepared = false;
    await ctx.session.hook("prompt", async ({ sessionID }) => {
      if (isPrepared) return;
      isPrepared = true;
      reportOtherUsage(ctx, sessionID);
      const session = await ctx.session.get({ sessionID });
      const agent = await usePrivateAgent(ctx, session);
      if (isNarrow) await askAboutOutsidePaths(ctx);
      await chooseModel(ctx, session, agent);
    });

    await ctx.session.hook("model.request", exitIfWorkerIsGone);

    // llama.cpp refuses every request whose tools have a pattern that is anchored at only one end.
    await ctx.session.hook("context", (event) => {
      const id = event.tools?.subagent?.input?.properties?.sessionID;
      if (id?.pattern && !id.pattern.endsWith("$")) id.pattern += ".*$";
    });

    // It would retry ten times, sleep for up to 15 minutes each time, and print neither the cause nor the wait.
    await ctx.session.hook("retry", (event) => {
      const retries = event.attempt - 1;
      if (retries > maxRetries || event.error.retryAfterMs > maxRetryWaitMs) event.decision = { retry: false };
    });

    // The run would end without waiting for a subagent in the background, and the user's service would take it up.
    await ctx.tool.hook("execute.before", (event) => {
      if (event.tool === "subagent" && event.input?.background) event.input = { ...event.input, background: false };
    });
  },
};
