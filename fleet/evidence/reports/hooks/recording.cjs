// Writes down one run of a test runner, in the form that `events.py` reads.
"use strict";

// Taken now, since tests mock them and results are written while their mocks are in place.
const { closeSync, openSync, readFileSync, writeSync } = require("fs");
const path = require("path");

const SCRATCH = path.dirname(__dirname);
const CLONE = readFileSync(path.join(__dirname, "clone"), "utf8");
const ADDITIONS = [
  ["PYTHONPATH", __dirname, ":"],
  ["PATH", path.join(SCRATCH, "bin"), ":"],
  ["NODE_OPTIONS", `--require "${__dirname}/preload.cjs"`, " "],
];

class Recording {
  constructor() {
    this.file = path.join(SCRATCH, "events", `node-${process.pid}-${process.hrtime().join("-")}`);
    this.isIntact = true;
    this.write("started");
  }

  write(word, name = "", message = "") {
    const fields = [word, name.slice(0, 3000), message.slice(0, 1000)].map((text) => text.replace(/\s+/g, " "));
    try {
      const descriptor = openSync(this.file, "a");
      writeSync(descriptor, fields.join("\t") + "\n");
      closeSync(descriptor);
    } catch (_) {
      this.isIntact = false;
    }
  }

  // Wrap a function of ours, whose failure must not reach the runner.
  guarded(action) {
    return (...values) => {
      try {
        action(...values);
      } catch (_) {
        this.isIntact = false;
      }
    };
  }

  end(isComplete) {
    this.write(isComplete && this.isIntact ? "complete" : "stopped");
  }
}

// Give the tests the environment that they would have had, so that a runner that they start is not recorded.
function hideHooks() {
  for (const [variable, addition, separator] of ADDITIONS) {
    const before = process.env[variable] || "";
    if (!before.includes(addition)) continue;
    const after = before.replace(addition + separator, "").replace(separator + addition, "").replace(addition, "");
    if (after) process.env[variable] = after;
    else delete process.env[variable];
  }
}

function nameOf(file, titles = []) {
  return [file && path.relative(CLONE, file), titles.filter(Boolean).join(" > ")].filter(Boolean).join("::");
}

// The start of an error's text, without its stack or its excerpt of the source.
function why(error) {
  const text = String((error && error.message) || error || "").slice(0, 4000);
  const lines = text.replace(/\x1b\[[0-9;]*m/g, "").split(/\n(?:\s+at |[\s>]+\d+ \|)/)[0].split("\n");
  return lines.filter((line) => line.trim() && !line.includes("Test suite failed to run")).slice(0, 7).join(" ");
}

module.exports = { Recording, hideHooks, nameOf, why };
