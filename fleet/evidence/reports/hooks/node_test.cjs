// The hook for `node --test`, which runs each file in a process of its own. It adds no reporter, since Node refuses
// a command whose reporters and destinations do not pair up. It listens to the stream that the reporters read.
"use strict";

const { createHook } = require("async_hooks");
const { Recording, hideHooks, nameOf, why } = require("./recording.cjs");

module.exports = function () {
  const recording = new Recording();
  const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
  if (!isChild && !/isolation[= ]none/.test(process.execArgv.join(" "))) {
    return process.on("exit", () => recording.end(true)); // Each file answers for itself.
  }
  hideHooks();
  const file = isChild ? process.argv[1] : undefined;
  const titles = [];
  let root, crash, isListening, hasEnded, hasFailed;

  function record(event, hasPassed) {
    const { type, error } = event.details || {};
    const name = nameOf(file || event.file, [...titles.slice(0, event.nesting), event.name]);
    if (event.skip || event.todo) {
      recording.write("skipped", name);
    } else if (hasPassed) {
      if (type !== "suite") recording.write("passed", name);
    } else {
      hasFailed = true;
      if (type !== "suite") recording.write("failed", name, why(error));
      else if (error.failureType !== "subtestsFailed") recording.write("unloadable", name, why(error));
    }
  }

  // Each test is an async resource. The first is the root, which has its stream by the time that the second is made.
  const watcher = createHook({
    init: recording.guarded((_id, type, _trigger, resource) => {
      root = root || (type === "Test" ? resource : undefined);
      if (!root || !root.reporter || isListening) return;
      isListening = true;
      watcher.disable();
      root.reporter.on("test:start", recording.guarded((event) => (titles[event.nesting] = event.name)));
      root.reporter.on("test:pass", recording.guarded((event) => record(event, true)));
      root.reporter.on("test:fail", recording.guarded((event) => record(event, false)));
      root.reporter.on("test:plan", recording.guarded((event) => (hasEnded = hasEnded || event.nesting === 0)));
    }),
  }).enable();

  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.once("beforeExit", () => (hasEnded = hasEnded || !root));
  process.on(
    "exit",
    recording.guarded((status) => {
      if (status && !hasFailed) recording.write("unloadable", nameOf(file), why(crash));
      else if (!root && hasEnded && file) recording.write("passed", nameOf(file)); // As Node counts a plain script.
      recording.end(hasEnded);
    }),
  );
};
