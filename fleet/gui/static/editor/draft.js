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
  isTyped = false;

  get isEnabled() {
    return this.value("enabled") === "true";
  }

  set isEnabled(isOn) {
    if (!isOn && !this.isListed) Object.assign(this, { typed: {}, problems: [] });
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
      if (this.repos.has(repo.id) || (repo.isListed && !repo.changes.length)) continue;
      // A repo that was deleted from the file meanwhile keeps its edits, and shows as one to add.
      if (repo.isListed) Object.assign(repo, { isListed: false, isTyped: true }).rebase({ enabled: "false" });
      this.repos.set(repo.id, repo);
    }
  }

  offer({ row, description, visibility }) {
    Object.assign(this.repos.get(row.id) ?? this.#put(row), { description, visibility });
  }

  add(row) {
    return Object.assign(this.#put(row), { isTyped: true, isEnabled: true });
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
    return [...this.repos.values()].filter((repo) => repo.changes.length);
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
