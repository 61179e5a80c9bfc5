-- Tasks get an id and a text key. An older release fails on every read of them, and so starts nothing.
ALTER TABLE tasks RENAME TO old_tasks;

CREATE TABLE tasks (
    id         TEXT PRIMARY KEY,
    repo       TEXT NOT NULL,
    source     TEXT NOT NULL,
    key        TEXT NOT NULL,
    title      TEXT NOT NULL,
    body       TEXT NOT NULL,
    labels     TEXT NOT NULL,  -- a JSON array
    created_at DOUBLE PRECISION NOT NULL,
    ended_at   DOUBLE PRECISION,  -- when a supervisor first saw it done or cancelled
    state      TEXT NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    not_before DOUBLE PRECISION NOT NULL DEFAULT 0,
    reason     TEXT,
    run_id     TEXT,
    spent_usd  DOUBLE PRECISION NOT NULL DEFAULT 0,
    route      TEXT,  -- a JSON object, as is the next
    hints      TEXT NOT NULL DEFAULT '{}',
    -- From here on, for a task that has an issue.
    gate            TEXT,
    gate_reason     TEXT,
    version         TEXT,
    approved_digest TEXT,
    posted_status   TEXT,
    UNIQUE (repo, key)
);

-- An existing task's id is its name, which the assignment of a live run can be matched with.
INSERT INTO tasks
SELECT repo || '#' || number, repo, tracker, CAST(number AS TEXT), title, body, labels, created_at, ended_at, state,
    attempts, not_before, reason, run_id, spent_usd, route, steering, gate, gate_reason, version, seal, shown
FROM old_tasks;

CREATE TABLE changes (
    task_id   TEXT PRIMARY KEY,
    branch    TEXT NOT NULL,
    head      TEXT,
    pull      INTEGER,
    pull_url  TEXT,
    past_pull INTEGER NOT NULL,
    is_merged INTEGER NOT NULL,
    follow_up TEXT NOT NULL,
    status    TEXT NOT NULL DEFAULT 'null',
    requests  TEXT NOT NULL DEFAULT '[]'
);

-- These pull requests are followed only on request, so that the upgrade spends nothing.
INSERT INTO changes (task_id, branch, head, pull, pull_url, past_pull, is_merged, follow_up)
SELECT repo || '#' || number, 'fleet/task-' || number, head, pull, pull_url, past_pull,
    CASE WHEN state = 'done' AND (pull IS NOT NULL OR run_id IN (SELECT id FROM runs WHERE is_merged = 1))
    THEN 1 ELSE 0 END,
    '{"is_automatic": false}'
FROM (
    SELECT old_tasks.*, (
        SELECT commit_id FROM runs
        WHERE runs.repo = old_tasks.repo AND task_number = number AND branch IS NOT NULL
        ORDER BY position DESC LIMIT 1
    ) AS head FROM old_tasks
) AS with_heads
WHERE head IS NOT NULL OR pull IS NOT NULL;

DROP TABLE old_tasks;

CREATE INDEX open_tasks ON tasks (repo, key) WHERE
    state IN ('running', 'published')
    OR (state NOT IN ('done', 'cancelled') AND COALESCE(gate, '') <> 'withdrawn')
    OR (state = 'done' AND source <> 'local' AND gate IS NULL)
    OR substr(posted_status, 1, 4) = 'open';

CREATE INDEX ended_tasks ON tasks (ended_at) WHERE state IN ('done', 'cancelled');

CREATE TABLE campaigns (
    name       TEXT PRIMARY KEY,
    title      TEXT NOT NULL,
    body       TEXT NOT NULL,
    profile    TEXT,
    canary     INTEGER,
    created_at DOUBLE PRECISION NOT NULL,
    schedule   TEXT,
    resumed_at DOUBLE PRECISION
);

-- The tracker that the task's repo had when it was added. NULL means the task's source.
ALTER TABLE tasks ADD COLUMN tracker TEXT;

ALTER TABLE tasks ADD COLUMN campaign TEXT;

ALTER TABLE tasks ADD COLUMN profile TEXT;

ALTER TABLE tasks ADD COLUMN priority INTEGER NOT NULL DEFAULT 5;

-- These two are for a task from an issue tracker.
ALTER TABLE tasks ADD COLUMN issue_id TEXT;

ALTER TABLE tasks ADD COLUMN issue_api_url TEXT;

CREATE INDEX tasks_by_issue ON tasks (issue_id) WHERE issue_id IS NOT NULL;

CREATE INDEX tasks_by_campaign ON tasks (campaign) WHERE campaign IS NOT NULL;

ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'task';

ALTER TABLE runs ADD COLUMN task_id TEXT;

-- The key is repeated here, since a run may be remembered for longer than its task.
ALTER TABLE runs ADD COLUMN task_key TEXT;

ALTER TABLE runs ADD COLUMN base_commit TEXT;

ALTER TABLE runs ADD COLUMN start_commit TEXT;

-- Whether a person has allowed its change to be pushed, though it touches protected paths.
ALTER TABLE runs ADD COLUMN is_released INTEGER NOT NULL DEFAULT 0;

-- The agent's report and the files that the commit changes, both as JSON.
ALTER TABLE runs ADD COLUMN report TEXT;

ALTER TABLE runs ADD COLUMN changes TEXT NOT NULL DEFAULT '[]';

ALTER TABLE runs ADD COLUMN files_changed INTEGER NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN sandboxed INTEGER NOT NULL DEFAULT 0;

-- The hosts that the sandbox refused, as a JSON array.
ALTER TABLE runs ADD COLUMN blocked_hosts TEXT NOT NULL DEFAULT '[]';

-- Set if the run's end was found to lie in the future: the time of that finding.
ALTER TABLE runs ADD COLUMN redated_at DOUBLE PRECISION;

UPDATE runs SET
    kind = CASE WHEN task_number IS NULL THEN 'suite' WHEN is_router = 1 THEN 'router' ELSE 'task' END,
    task_id = repo || '#' || task_number,
    task_key = CAST(task_number AS TEXT);

DROP INDEX runs_by_task;

ALTER TABLE runs DROP COLUMN task_number;

ALTER TABLE runs DROP COLUMN is_router;

CREATE INDEX runs_by_task ON runs (task_id, position);

CREATE INDEX runs_by_repo ON runs (repo, position);

-- A repo may have several live runs, which admission counts. Only a suite run needs its repo to itself.
DROP INDEX one_live_run_per_repo;

CREATE UNIQUE INDEX one_live_run_per_task ON runs (task_id) WHERE ended_at IS NULL;

CREATE UNIQUE INDEX one_live_suite_run_per_repo ON runs (repo) WHERE ended_at IS NULL AND kind = 'suite';

-- A node of an older release can no longer renew its leases. It gets a day to be upgraded before its runs are repeated.
UPDATE runs SET lease_ends_at = lease_ends_at + 86400 WHERE ended_at IS NULL;

-- Holds are keyed by their cause too, so that one never overwrites another.
ALTER TABLE holds RENAME TO old_holds;

CREATE TABLE holds (
    scope    TEXT NOT NULL,
    name     TEXT NOT NULL,
    cause    TEXT NOT NULL,
    detail   TEXT NOT NULL,
    since    DOUBLE PRECISION NOT NULL,
    until    DOUBLE PRECISION,
    failures INTEGER NOT NULL,
    settings TEXT,
    base     TEXT,
    queue    TEXT,
    lacking  TEXT,
    node     TEXT NOT NULL,  -- empty if it holds on every node
    PRIMARY KEY (scope, name, cause, node)
);

INSERT INTO holds SELECT * FROM old_holds;

DROP TABLE old_holds;

CREATE TABLE schedules (
    name          TEXT NOT NULL,
    cron          TEXT NOT NULL,
    handled_until TEXT NOT NULL,  -- a time on the wall clock, with no zone
    PRIMARY KEY (name, cron)
);

ALTER TABLE spells RENAME TO uptime_intervals;

ALTER TABLE chores RENAME TO job_claims;

-- The id of the latest run that was deleted for its age. The folder of a run up to this one is no sign of a loss.
CREATE TABLE forgotten_runs (last_id TEXT PRIMARY KEY);

-- A hash of the title and body that a task run was given.
ALTER TABLE runs ADD COLUMN text_digest TEXT;

-- Its one row says since when comments are obeyed. Older ones date from before an upgrade or a lost database.
CREATE TABLE listening (id INTEGER PRIMARY KEY, since DOUBLE PRECISION NOT NULL);

-- A task's issue or pull request, with the version that it has and the one whose comments were last read.
CREATE TABLE threads (
    task_id      TEXT NOT NULL,
    thread       TEXT NOT NULL,
    version      TEXT NOT NULL,
    read_version TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (task_id, thread)
);

CREATE TABLE handled_comments (
    task_id    TEXT NOT NULL,
    comment_id TEXT NOT NULL,
    thread     TEXT NOT NULL,
    unposted   TEXT,  -- its acknowledgement, until that is on the forge
    PRIMARY KEY (task_id, comment_id)
);

-- The highest number among the pull requests that open_prs counts.
ALTER TABLE queues ADD COLUMN newest_pr INTEGER;

-- The repo whose history is filed under each name. Two repos in nested groups may both want one name.
CREATE TABLE repo_urls (
    name TEXT PRIMARY KEY,
    url  TEXT NOT NULL
);

-- The one node that is to obey. NULL means all of them.
ALTER TABLE broadcasts ADD COLUMN node TEXT;
