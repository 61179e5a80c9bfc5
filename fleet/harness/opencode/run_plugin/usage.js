// Tells the worker of spending that OpenCode leaves out of its events. `stream.py` reads these lines.

// Not on stdout, where it could land in the middle of a long event.
export function reportUsage({ cost, tokens }) {
  process.stderr.write(`\nautospec-fleet usage ${JSON.stringify({ cost, tokens })}\n`);
}
