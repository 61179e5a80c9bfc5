// The hook for vitest. It adds no argument, since `--reporter` replaces those that the repo has configured.
// It takes vitest's state from whichever built-in reporter is in use, and reads it as the process ends.
"use strict";

const { pathToFileURL } = require("url");
const { Recording, hideHooks, nameOf, why } = require("./recording.cjs");

const IDLE = ["list", "init", "bench", "--version", "-v", "--help", "-h"];

module.exports = function (folder) {
  if (process.argv.slice(2).some((word) => IDLE.includes(word))) return;
  const { exports } = require(`${folder}/package.json`);
  const entry = exports["./reporters"] || exports["./node"];
  const url = pathToFileURL(`${folder}/${entry.default || entry.import}`);
  const recording = new Recording();
  let vitest;
  hideHooks();

  function watchReporters(reporters) {
    for (const reporter of Object.values(reporters)) {
      const original = reporter && reporter.prototype && reporter.prototype.onInit;
      if (!original) continue;
      reporter.prototype.onInit = function (context) {
        vitest = vitest || context;
        return original.apply(this, arguments);
      };
    }
  }
  import(url).then(watchReporters).catch(() => {});

  process.on(
    "exit",
    recording.guarded((status) => {
      if (!vitest) return recording.write(status ? "stopped" : "idle");
      const files = vitest.state.getFiles();
      const decided = files.map((file) => record(recording, file, file.filepath, []));
      const failures = files.filter((file) => file.result && file.result.state === "fail").length;
      const mayHaveBailed = vitest.config.bail && failures; // It marks the tests that it cancels as skipped.
      const hasCrashed = vitest.state.getUnhandledErrors().length || (status && !files.length);
      recording.end(decided.every(Boolean) && !mayHaveBailed && !hasCrashed);
    }),
  );
};

// Record a file, a suite or a test. Returns whether all of it has a verdict.
function record(recording, task, file, titles) {
  const { state, errors = [] } = task.result || {};
  const name = nameOf(file, titles);
  const isSkipped = [state, task.mode].some((word) => word === "skip" || word === "todo");
  if (task.tasks) {
    if (state === "fail" && errors.length) recording.write("unloadable", name, why(errors[0]));
    const decided = task.tasks.map((each) => record(recording, each, file, [...titles, each.name]));
    return decided.every(Boolean) && (decided.length > 0 || isSkipped || state === "pass");
  }
  if (state === "fail") recording.write("failed", name, why(errors[0]));
  else if (state === "pass") recording.write(task.fails ? "skipped" : "passed", name);
  else if (isSkipped) recording.write("skipped", name);
  else return false;
  return true;
}
