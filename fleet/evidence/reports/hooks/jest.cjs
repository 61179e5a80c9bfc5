// The hook for jest. It adds no argument, since `--reporters` replaces those that the repo has configured.
"use strict";

const Module = require("module");
const { Recording, hideHooks, nameOf, why } = require("./recording.cjs");

const IDLE = /^--(listTests|list-tests|showConfig|show-config|clearCache|clear-cache)\b/;

module.exports = function () {
  if (process.argv.some((word) => IDLE.test(word))) return;
  let recording;
  let depth = 0;

  function record(file) {
    if (file.testExecError) {
      recording.write("unloadable", nameOf(file.testFilePath), why(file.testExecError.message || file.failureMessage));
    }
    for (const test of file.testResults) {
      const name = nameOf(file.testFilePath, [...test.ancestorTitles, test.title]);
      if (test.status === "failed") recording.write("failed", name, why(test.failureMessages[0]));
      else recording.write(test.status === "passed" && !test.failing ? "passed" : "skipped", name);
    }
  }

  // Each file is recorded as it ends, because `--bail` exits before the whole result is returned.
  const addResult = (original) => (total, file) => {
    if (depth === 1) recording.guarded(record)(file);
    return original(total, file);
  };

  const runCLI = (original) => async (...values) => {
    if (++depth === 1) {
      recording = new Recording();
      hideHooks();
    }
    try {
      const outcome = await original(...values);
      if (depth === 1) recording.guarded(() => recording.end(ranAll(outcome.results)))();
      return outcome;
    } finally {
      depth--;
    }
  };

  // Their exports cannot be assigned to, so whoever requires them gets a copy.
  const wrappers = new Map([["@jest/core", { runCLI }], ["@jest/test-result", { addResult }]]);
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (!wrappers.has(request)) return loaded;
    const properties = Object.getOwnPropertyDescriptors(loaded);
    for (const [name, wrap] of Object.entries(wrappers.get(request))) {
      if (name in properties) properties[name] = { enumerable: true, get: () => wrap(loaded[name]) };
    }
    return Object.defineProperties({}, properties);
  };
};

function ranAll(results) {
  return !results.wasInterrupted && !results.runExecError && results.testResults.length >= results.numTotalTestSuites;
}
