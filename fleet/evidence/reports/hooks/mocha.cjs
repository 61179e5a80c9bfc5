// The hook for mocha, which takes only one reporter. It listens to the runner beside that one.
"use strict";

const { existsSync } = require("fs");
const { Recording, hideHooks, nameOf, why } = require("./recording.cjs");

module.exports = function (folder) {
  const Mocha = require([`${folder}/lib/mocha.cjs`, `${folder}/lib/mocha.js`].find(existsSync));
  const { loadFilesAsync, run } = Mocha.prototype;
  let outermost, recording;

  function isOutermost(mocha) {
    if (!outermost) {
      outermost = mocha;
      recording = new Recording();
      hideHooks();
    }
    return mocha === outermost;
  }

  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = function () {
      if (!isOutermost(this)) return loadFilesAsync.apply(this, arguments);
      let loading;
      this.suite.on("pre-require", (_context, file) => (loading = file));
      return loadFilesAsync.apply(this, arguments).catch((error) => {
        recording.guarded(() => recording.write("unloadable", nameOf(loading), why(error)))();
        throw error;
      });
    };
  }

  Mocha.prototype.run = function () {
    const isRecorded = isOutermost(this);
    const runner = run.apply(this, arguments);
    if (isRecorded) recording.guarded(listen)(recording, runner, this.options);
    return runner;
  };

  process.on("exit", (status) => {
    // A process that only starts another, to pass options to Node, never loads the command line's module.
    if (status && !recording && require.cache[`${folder}/lib/cli/cli.js`]) new Recording();
  });
};

function listen(recording, runner, options) {
  let decided = 0;
  const record = (word) =>
    recording.guarded((test, error) => {
      const isHook = test.type === "hook";
      const titles = test.titlePath ? test.titlePath() : [test.fullTitle()];
      decided += isHook ? 0 : 1;
      recording.write(isHook ? "unloadable" : word, nameOf(test.file, titles), why(error));
    });
  runner.on("pass", record("passed"));
  runner.on("fail", record("failed"));
  runner.on("pending", record("skipped"));
  runner.on(
    "end",
    recording.guarded(() => {
      const mayHaveBailed = options.parallel && options.bail && runner.failures; // The tests are not known here.
      recording.end(!mayHaveBailed && decided >= runner.grepTotal(runner.suite));
    }),
  );
}
