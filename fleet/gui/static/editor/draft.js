// What the user has typed, beside what the file holds and what the server last said about the two together.

/** One set of keys: those at the top of the file, or one repo's. */
class Scope {
  id = null;
  saved = {};
  typed = {};
  problems = [];

  value(key) {
    return this.typed[key] ?? this.saved[key] ?? "";
  }

  set(key, text) {
    this.typed[key] = text;
    this.problems = this.problems.filter((problem) => problem.key !== key);
  }

  /** The pairs of key and text that the file does not hold. */
  get changes() {
    return Object.entries(this.typed).filter(([key, text]) => text.trim() !== (this.saved[key] ?? ""));
  }

  /** Take new values from the file. Whatever was typed and is not among them stays. */
  rebase(saved = this.saved) {
    this.saved = saved;
    this.typed = Object.fromEntries(this.changes);
  }
}

class Repo extends Scope {
  isListed = false;
  isOffered = false;
  /** Whether it was named in the add box. It is then to be saved, even switched off. */
  isTyped = false;

  get isChanged() {
    return this.isTyped || this.changes.length > 0;
  }

  get isEnabled() {
    return this.value("enabled") === "true";
  }

  set isEnabled(isOn) {
    this.set("enabled", String(isOn));
  }
}

export class Draft {
  settings = new Scope();
  repos = new Map();
  findings = null;

  /** Take the file as the server has just read it. */
  load(file) {
    const before = this.repos;
    this.file = file;
    this.settings.rebase(file.settings);
    this.repos = new Map(file.rows.map(({ id }) => [id, before.get(id)]));
    for (const row of file.rows) Object.assign(this.#put(row), { isListed: true, isTyped: false });
    for (const repo of before.values()) {
      if (this.repos.has(repo.id)) continue;
      if (repo.isListed) {
        // A repo that was deleted from the file meanwhile keeps its edits, and shows as one to add.
        repo.rebase({ enabled: "false" });
        Object.assign(repo, { isListed: false, isTyped: repo.isChanged });
      }
      if (repo.isChanged || repo.isOffered) this.repos.set(repo.id, repo);
    }
  }

  /** Take a file that someone else has changed. Return a sentence for each change of theirs that a save would undo. */
  loadTheirs(file) {
    for (const scope of this.scopes) scope.rebase(); // An edit that was taken back must not undo their change.
    const before = this.scopes.map((scope) => ({ scope, saved: scope.saved, wasListed: scope.isListed }));
    this.load(file);
    return before.flatMap(({ scope, saved, wasListed }) => {
      if (wasListed && scope.isTyped) return [`${scope.name} was deleted from the file. Saving adds it again.`];
      const place = scope.name ? ` of ${scope.name}` : "";
      return scope.changes
        .filter(([key]) => saved[key] !== scope.saved[key])
        .map(([key]) => `\`${key}\`${place} is now ${scope.saved[key] ?? "not set"} in the file. Saving replaces that.`);
    });
  }

  offer({ row, description, visibility }) {
    Object.assign(this.repos.get(row.id) ?? this.#put(row), { isOffered: true, description, visibility });
  }

  add(row) {
    return Object.assign(this.#put(row), { isTyped: true, isEnabled: true });
  }

  /** Take back the adding of a repo that is not saved yet. */
  withdraw(repo) {
    Object.assign(repo, { isTyped: false, typed: {}, problems: [] });
    if (!repo.isOffered) this.repos.delete(repo.id);
  }

  #put({ saved, ...row }) {
    const repo = Object.assign(this.repos.get(row.id) ?? new Repo(), row);
    repo.rebase(saved);
    this.repos.set(repo.id, repo);
    return repo;
  }

  get scopes() {
    return [this.settings, ...this.repos.values()];
  }

  get changedRepos() {
    return [...this.repos.values()].filter((repo) => repo.isChanged);
  }

  /** The body of a request about the edits. */
  get edits() {
    const repos = this.changedRepos.map(({ id, url, isListed, changes }) => [
      id,
      { url: isListed ? undefined : url, keys: Object.fromEntries(changes) },
    ]);
    const settings = Object.fromEntries(this.settings.changes);
    return { revision: this.file.revision, settings, repos: Object.fromEntries(repos) };
  }

  scopeOf(problem) {
    return this.repos.get(problem.row) ?? this.settings;
  }

  setProblems(problems) {
    for (const scope of this.scopes) scope.problems = [];
    for (const problem of problems) this.scopeOf(problem).problems.push(problem);
  }

  /** The values that the scope's blank fields take, or undefined until the server has said. */
  fallbacks(scope) {
    if (scope === this.settings) return this.findings?.defaults;
    return this.findings && (this.findings.inherited_by_row[scope.id] ?? this.findings.inherited);
  }
}
