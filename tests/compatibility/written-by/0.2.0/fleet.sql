BEGIN TRANSACTION;
CREATE TABLE alerts (
    cause   TEXT PRIMARY KEY,
    node    TEXT NOT NULL,  -- the one that last tried to send it
    seen_at DOUBLE PRECISION NOT NULL,
    due_at  DOUBLE PRECISION,  -- NULL once it is sent
    tries   INTEGER NOT NULL DEFAULT 0,
    batch   TEXT,
    error   TEXT
);
CREATE TABLE broadcasts (
    number BIGINT PRIMARY KEY,
    stop   TEXT,
    at     DOUBLE PRECISION NOT NULL
, node TEXT);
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
INSERT INTO "campaigns" VALUES('licence','Add a licence','#!
echo MIT > LICENSE
',NULL,NULL,1.79875070812991189961e+09,NULL,NULL);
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
INSERT INTO "changes" VALUES('9995bc3caeb2e7ee','fleet/task-1','44ef7d8323c4a8e0f32663d8e0b2e93f94d07bfc',NULL,NULL,0,0,'{"is_automatic": true, "has_others_commits": false, "rounds": 1, "unrequested_rounds": 0, "answered": ["request:a1922cf535b0b528"], "round": null, "unreplied": null, "unsettled": []}','null','[{"id": "request:a1922cf535b0b528", "trigger": null, "at": 0.0, "author": "the operator", "text": "Add the taxes too.", "path": null, "line": null}]');
INSERT INTO "changes" VALUES('4e825d6e4780125c','fleet/task-licence','a064cb044d9ffdda670309f1b9b2a93c085e9b0e',NULL,NULL,0,0,'{"is_automatic": true, "has_others_commits": false, "rounds": 0, "unrequested_rounds": 0, "answered": [], "round": null, "unreplied": null, "unsettled": []}','null','[]');
CREATE TABLE corrections (
    position BIGINT PRIMARY KEY,
    field    TEXT NOT NULL,
    value    TEXT NOT NULL,
    words    TEXT NOT NULL,  -- separated by spaces
    at       DOUBLE PRECISION NOT NULL,
    was      TEXT NOT NULL,
    task     TEXT,
    by_hand  INTEGER NOT NULL
);
INSERT INTO "corrections" VALUES(1,'workflow','tdd','ledger quarterly tidy',1.79875070709475779534e+09,'develop','org/api#4',1);
CREATE TABLE forgotten_runs (last_id TEXT PRIMARY KEY);
CREATE TABLE handled_comments (
    task_id    TEXT NOT NULL,
    comment_id TEXT NOT NULL,
    thread     TEXT NOT NULL,
    unposted   TEXT,  -- its acknowledgement, until that is on the forge
    PRIMARY KEY (task_id, comment_id)
);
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
INSERT INTO "holds" VALUES('task','org/api#3','branch_taken','fleet/task-3 holds commits that the fleet did not push. Rename or delete that branch. The fleet''s work is in refs/fleet/rescue/20261231-205833-d287a8c7.',1.79875071486707663534e+09,NULL,1,NULL,NULL,NULL,NULL,'');
INSERT INTO "holds" VALUES('profile','spare','paused','paused by hand.',1.79875072331555771821e+09,NULL,1,NULL,NULL,NULL,NULL,'');
CREATE TABLE "job_claims" (
    name  TEXT PRIMARY KEY,
    node  TEXT NOT NULL,
    until DOUBLE PRECISION NOT NULL
);
CREATE TABLE listening (id INTEGER PRIMARY KEY, since DOUBLE PRECISION NOT NULL);
CREATE TABLE migrations (version INTEGER PRIMARY KEY);
INSERT INTO "migrations" VALUES(1);
INSERT INTO "migrations" VALUES(2);
CREATE TABLE models (
    name       TEXT PRIMARY KEY,
    trained_at DOUBLE PRECISION NOT NULL,
    data       TEXT NOT NULL  -- a JSON object
);
CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    data TEXT NOT NULL  -- a JSON object
);
CREATE TABLE outages (
    node     TEXT NOT NULL,
    repo     TEXT NOT NULL,
    reason   TEXT NOT NULL,
    began_at DOUBLE PRECISION NOT NULL,
    ended_at DOUBLE PRECISION
);
CREATE TABLE queues (
    repo            TEXT PRIMARY KEY,
    observed_at     DOUBLE PRECISION NOT NULL,
    ready           INTEGER NOT NULL,
    blocked         INTEGER NOT NULL,
    claimed         INTEGER NOT NULL,
    conflicts       INTEGER NOT NULL,
    batch           INTEGER NOT NULL,
    signature       TEXT NOT NULL,
    error           TEXT,
    unclaimed_since DOUBLE PRECISION,
    empty_since     DOUBLE PRECISION,
    trouble         TEXT,
    open_prs        INTEGER,
    waiting         INTEGER NOT NULL,
    version         TEXT NOT NULL,
    read_at         DOUBLE PRECISION NOT NULL,
    changed_at      DOUBLE PRECISION NOT NULL,
    thinking        TEXT
, newest_pr INTEGER);
CREATE TABLE repo_urls (
    name TEXT PRIMARY KEY,
    url  TEXT NOT NULL
);
INSERT INTO "repo_urls" VALUES('org/api','@ROOT@/remotes/org/api.git');
CREATE TABLE runs (
    id            TEXT PRIMARY KEY,
    position      BIGINT NOT NULL UNIQUE,  -- the order of admission, which no clock can disturb
    repo          TEXT NOT NULL,
    node          TEXT NOT NULL,
    profile       TEXT NOT NULL,
    pid           INTEGER,
    started_at    DOUBLE PRECISION NOT NULL,
    ended_at      DOUBLE PRECISION,
    outcome       TEXT,
    detail        TEXT,
    exit_code     INTEGER,
    commit_id     TEXT,
    branch        TEXT,
    rescue_ref    TEXT,
    pull_url      TEXT,
    fallback_from TEXT,
    early_death   TEXT,
    route         TEXT,  -- a JSON object
    is_merged     INTEGER NOT NULL DEFAULT 0,
    evidence      TEXT,  -- a JSON object
    account       TEXT NOT NULL,
    counted_usd   DOUBLE PRECISION NOT NULL,
    counted_tokens BIGINT NOT NULL,
    week_ends_at  DOUBLE PRECISION,
    cost_usd      DOUBLE PRECISION,
    input_tokens  BIGINT,
    output_tokens BIGINT,
    quota         TEXT,  -- a JSON object
    lease_ends_at DOUBLE PRECISION,
    is_orphan     INTEGER NOT NULL DEFAULT 0
, kind TEXT NOT NULL DEFAULT 'task', task_id TEXT, task_key TEXT, base_commit TEXT, start_commit TEXT, is_released INTEGER NOT NULL DEFAULT 0, report TEXT, changes TEXT NOT NULL DEFAULT '[]', files_changed INTEGER NOT NULL DEFAULT 0, sandboxed INTEGER NOT NULL DEFAULT 0, blocked_hosts TEXT NOT NULL DEFAULT '[]', redated_at DOUBLE PRECISION, text_digest TEXT);
INSERT INTO "runs" VALUES('20261231-205830-ae3e7190',1,'org/api','local','script',8940,1.79875071026032590866e+09,1.79875071143917202951e+09,'verified','verify passed.',0,'a0046560bc1f5ffd26e4c6ad498e275eeb8e972b','fleet/task-1',NULL,NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "a0046560bc1f5ffd26e4c6ad498e275eeb8e972b", "exit_code": 0, "seconds": 0.05, "log": ".autospec-fleet/runs/20261231-205830-ae3e7190/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "042205311514b90893f82b9a79c6a916cbfd3b5a", "exit_code": 0, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-205830-ae3e7190/base.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','9995bc3caeb2e7ee','1','042205311514b90893f82b9a79c6a916cbfd3b5a','042205311514b90893f82b9a79c6a916cbfd3b5a',0,'null','[{"path": "totals", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'9e74f0658fb91b9e2d50f15f87680ac4');
INSERT INTO "runs" VALUES('20261231-205831-c89f9475',2,'org/api','local','script',9553,1.79875071187057852741e+09,1.79875071302118253705e+09,'verify_failed','verify exited 1.',0,'720cae04128e6f1970564b98b7ad6c413cc19b20',NULL,'refs/fleet/rescue/20261231-205831-c89f9475',NULL,NULL,NULL,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "720cae04128e6f1970564b98b7ad6c413cc19b20", "exit_code": 1, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-205831-c89f9475/verify.log", "is_cached": false, "was_repeated": true, "is_reported": true}, "base": {"commit": "042205311514b90893f82b9a79c6a916cbfd3b5a", "exit_code": 0, "seconds": 0.04, "log": ".autospec-fleet/runs/20261231-205831-c89f9475/base.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','c6206efe6dbfab9b','2','042205311514b90893f82b9a79c6a916cbfd3b5a','042205311514b90893f82b9a79c6a916cbfd3b5a',0,'null','[{"path": "broken", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'682d35888b938ce1f98eb977456344e4');
INSERT INTO "runs" VALUES('20261231-205833-d287a8c7',3,'org/api','local','script',9896,1.79875071312580418585e+09,1798750714.57194,'verified','verify passed.',0,'373ac100e50c199f38c59cc6118d50eaa83a3293',NULL,'refs/fleet/rescue/20261231-205833-d287a8c7',NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "373ac100e50c199f38c59cc6118d50eaa83a3293", "exit_code": 0, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-205833-d287a8c7/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "042205311514b90893f82b9a79c6a916cbfd3b5a", "exit_code": 0, "seconds": 0.04, "log": ".autospec-fleet/runs/20261231-205831-c89f9475/base.log", "is_cached": true, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','0f8530ea5c3068db','3','042205311514b90893f82b9a79c6a916cbfd3b5a','042205311514b90893f82b9a79c6a916cbfd3b5a',0,'null','[{"path": "taken", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'85a19a68078535b702a5aacee8bfbf46');
INSERT INTO "runs" VALUES('20261231-205834-e56b7a2d',4,'org/api','local','script',10501,1.79875071497493076331e+09,1.79875071605238461489e+09,'verified','verify passed.',0,'a064cb044d9ffdda670309f1b9b2a93c085e9b0e','fleet/task-licence',NULL,NULL,NULL,NULL,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "a064cb044d9ffdda670309f1b9b2a93c085e9b0e", "exit_code": 0, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-205834-e56b7a2d/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "042205311514b90893f82b9a79c6a916cbfd3b5a", "exit_code": 0, "seconds": 0.04, "log": ".autospec-fleet/runs/20261231-205831-c89f9475/base.log", "is_cached": true, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','4e825d6e4780125c','licence','042205311514b90893f82b9a79c6a916cbfd3b5a','042205311514b90893f82b9a79c6a916cbfd3b5a',0,'null','[{"path": "LICENSE", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'75b87c86a4b721b14e3cfb9d1af2568c');
INSERT INTO "runs" VALUES('20261231-205838-5ca7e46a',5,'org/api','local','script',11563,1.79875071845639491084e+09,1.79875071951331591598e+09,'verified','verify passed.',0,'44ef7d8323c4a8e0f32663d8e0b2e93f94d07bfc','fleet/task-1',NULL,NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "44ef7d8323c4a8e0f32663d8e0b2e93f94d07bfc", "exit_code": 0, "seconds": 0.01, "log": ".autospec-fleet/runs/20261231-205838-5ca7e46a/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "042205311514b90893f82b9a79c6a916cbfd3b5a", "exit_code": 0, "seconds": 0.04, "log": ".autospec-fleet/runs/20261231-205831-c89f9475/base.log", "is_cached": true, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'follow_up','9995bc3caeb2e7ee','1','042205311514b90893f82b9a79c6a916cbfd3b5a','a0046560bc1f5ffd26e4c6ad498e275eeb8e972b',0,'null','[{"path": "totals", "added": 2, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,NULL);
INSERT INTO "runs" VALUES('20261231-205842-84240187',6,'org/api','local','script',12487,1.7987507221609640121e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,NULL,'team',95.0,500000,NULL,NULL,NULL,NULL,NULL,NULL,0,'task','49ebe5af855f5329','5','042205311514b90893f82b9a79c6a916cbfd3b5a','042205311514b90893f82b9a79c6a916cbfd3b5a',0,NULL,'[]',0,0,'[]',NULL,'0971b8a4053153a924150352185a9b47');
CREATE TABLE schedules (
    name          TEXT NOT NULL,
    cron          TEXT NOT NULL,
    handled_until TEXT NOT NULL,  -- a time on the wall clock, with no zone
    PRIMARY KEY (name, cron)
);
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
    posted_status   TEXT, tracker TEXT, campaign TEXT, profile TEXT, priority INTEGER NOT NULL DEFAULT 5, issue_id TEXT, issue_api_url TEXT,
    UNIQUE (repo, key)
);
INSERT INTO "tasks" VALUES('9995bc3caeb2e7ee','org/api','local','1','Fix the totals','#!
echo Adding the totals; echo done >> totals; exit
','[]',1.79875070487671351437e+09,NULL,'published',0,0.0,'verified, and pushed to fleet/task-1.','20261231-205838-5ca7e46a',2.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": "verified", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('c6206efe6dbfab9b','org/api','local','2','Add an export','#!
echo oops > broken
','[]',1.79875070504511594773e+09,NULL,'parked',1,1.79875071302118253705e+09,'parked after 1 attempt. Its last run ended as verify_failed: verify exited 1. Its work is in refs/fleet/rescue/20261231-205831-c89f9475. `autospec-fleet retry org/api#2` starts it again, with a fresh count of attempts. `autospec-fleet diff org/api#2` shows its work.','20261231-205831-c89f9475',1.0,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "heavy", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": "heavy", "failed_with": ["script"], "met_red_base": false, "last_outcome": "verify_failed", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": "attempts"}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('0f8530ea5c3068db','org/api','local','3','Fix the dates','#!
echo done > taken
','[]',1.79875070518688321115e+09,NULL,'publishing',0,0.0,'verified: verify passed. Its work is in refs/fleet/rescue/20261231-205833-d287a8c7.','20261231-205833-d287a8c7',1.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": "verified", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('5b595e565e0515a3','org/api','local','4','Tidy the quarterly ledger','#!
echo done > work
','[]',1.79875070529277420045e+09,1.79875070973186612132e+09,'cancelled',0,0.0,'cancelled by hand.',NULL,0.0,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "low", "reasons": {"kind": "nothing marks it as a bug, a question or documentation", "workflow": "no keyword shows its intent", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "default", "workflow": "default", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": ["discover", "debate", "brainstorm", "plan", "spec", "prd", "docs", "deck", "develop", "quick", "tdd", "design-ui-ux", "parallel", "embrace", "debug", "security", "review", "multi"], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": null, "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('4e825d6e4780125c','org/api','local','licence','Add a licence','','[]',1.79875070812991189961e+09,NULL,'published',0,0.0,'verified, and pushed to fleet/task-licence.','20261231-205834-e56b7a2d',1.0,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": "verified", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local','licence',NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('49ebe5af855f5329','org/api','local','5','Fix the footer','#!
while [ ! -e "$HOME/late.gate" ]; do sleep 0.05; done; echo Ending late; echo done > late
','[]',1.79875072054829621311e+09,NULL,'running',0,0.0,NULL,'20261231-205842-84240187',0.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": null, "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('16d6ee74e8a5da4e','org/api','local','6','Fix the header','#!
echo done > next
','["priority:high"]',1.79875072238282561302e+09,NULL,'ready',0,0.0,NULL,NULL,0.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
CREATE TABLE threads (
    task_id      TEXT NOT NULL,
    thread       TEXT NOT NULL,
    version      TEXT NOT NULL,
    read_version TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (task_id, thread)
);
CREATE TABLE turns (
    repo TEXT PRIMARY KEY,
    turn BIGINT NOT NULL
);
INSERT INTO "turns" VALUES('org/api',6);
CREATE TABLE "uptime_intervals" (
    node         TEXT NOT NULL,
    began_at     DOUBLE PRECISION NOT NULL,
    last_tick_at DOUBLE PRECISION NOT NULL,
    patience     DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (node, began_at)
);
INSERT INTO "uptime_intervals" VALUES('local',1.79875070973186612132e+09,1.79875072192910814283e+09,1200.0);
CREATE INDEX orphans ON runs (node) WHERE is_orphan = 1;
CREATE INDEX runs_by_end ON runs (ended_at);
CREATE INDEX turns_in_order ON turns (turn);
CREATE UNIQUE INDEX one_open_outage ON outages (node, repo) WHERE ended_at IS NULL;
CREATE INDEX open_tasks ON tasks (repo, key) WHERE
    state IN ('running', 'published')
    OR (state NOT IN ('done', 'cancelled') AND COALESCE(gate, '') <> 'withdrawn')
    OR (state = 'done' AND source <> 'local' AND gate IS NULL)
    OR substr(posted_status, 1, 4) = 'open';
CREATE INDEX ended_tasks ON tasks (ended_at) WHERE state IN ('done', 'cancelled');
CREATE INDEX tasks_by_issue ON tasks (issue_id) WHERE issue_id IS NOT NULL;
CREATE INDEX tasks_by_campaign ON tasks (campaign) WHERE campaign IS NOT NULL;
CREATE INDEX runs_by_task ON runs (task_id, position);
CREATE INDEX runs_by_repo ON runs (repo, position);
CREATE UNIQUE INDEX one_live_run_per_task ON runs (task_id) WHERE ended_at IS NULL;
CREATE UNIQUE INDEX one_live_suite_run_per_repo ON runs (repo) WHERE ended_at IS NULL AND kind = 'suite';
COMMIT;
