// Runs as each of the repo's Node processes starts. It does nothing unless the process is a test runner.
"use strict";

const RUNNERS = [
  ["./jest.cjs", /\/(jest(-cli)?\/bin\/jest\.js|react-scripts\/scripts\/test\.js)$/],
  ["./mocha.cjs", /\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli(\.js)?)$/],
  ["./vitest.cjs", /\/vitest\/vitest\.mjs$/],
];

function start() {
  // These say that a test started this process, under a runner that has no hook to hide the others.
  if (process.env.PYTEST_CURRENT_TEST || process.env.CARGO_MANIFEST_DIR) return;
  if (!require("worker_threads").isMainThread) return;
  if (process.env.NODE_TEST_CONTEXT || process.execArgv.includes("--test")) return require("./node_test.cjs")();
  if (!/jest|mocha|vitest|react-scripts/.test(process.argv[1] || "")) return;
  const script = require.resolve(process.argv[1]);
  for (const [hook, pattern] of RUNNERS) {
    const found = pattern.exec(script);
    if (found) require(hook)(script.slice(0, found.index) + "/" + found[0].split("/")[1]);
  }
}

try {
  start();
} catch (_) {
  // With a version that we do not know, there is no report.
}
