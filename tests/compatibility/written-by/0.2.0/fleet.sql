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
',NULL,NULL,1.79874360322789502144e+09,NULL,NULL);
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
INSERT INTO "changes" VALUES('a70861e2334758b0','fleet/task-1','539be94803f1a4495be5b1578a9558723da62733',NULL,NULL,0,0,'{"is_automatic": true, "has_others_commits": false, "rounds": 1, "unrequested_rounds": 0, "answered": ["request:e5bb384fa299052a"], "round": null, "unreplied": null, "unsettled": []}','null','[{"id": "request:e5bb384fa299052a", "trigger": null, "at": 0.0, "author": "the operator", "text": "Add the taxes too.", "path": null, "line": null}]');
INSERT INTO "changes" VALUES('abe80a8b839cba2f','fleet/task-licence','a7e2e1f58534d92e415d0aa0d575e527664d1ab7',NULL,NULL,0,0,'{"is_automatic": true, "has_others_commits": false, "rounds": 0, "unrequested_rounds": 0, "answered": [], "round": null, "unreplied": null, "unsettled": []}','null','[]');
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
INSERT INTO "corrections" VALUES(1,'workflow','tdd','ledger quarterly tidy',1.79874360299722313881e+09,'develop','org/api#4',1);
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
INSERT INTO "holds" VALUES('task','org/api#3','branch_taken','fleet/task-3 holds commits that the fleet did not push. Rename or delete that branch. The fleet''s work is in refs/fleet/rescue/20261231-190006-2d492329.',1.79874360740676712986e+09,NULL,1,NULL,NULL,NULL,NULL,'');
INSERT INTO "holds" VALUES('profile','spare','paused','paused by hand.',1.79874361272035408016e+09,NULL,1,NULL,NULL,NULL,NULL,'');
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
INSERT INTO "runs" VALUES('20261231-190004-c28067ee',1,'org/api','local','script',16192,1798743604.00542,1.79874360490079450609e+09,'verified','verify passed.',0,'46a0602c653a358bbd40bfbbf13773631f8eecbb','fleet/task-1',NULL,NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "46a0602c653a358bbd40bfbbf13773631f8eecbb", "exit_code": 0, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-190004-c28067ee/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa", "exit_code": 0, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-190004-c28067ee/base.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','a70861e2334758b0','1','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa',0,'null','[{"path": "totals", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'9e74f0658fb91b9e2d50f15f87680ac4');
INSERT INTO "runs" VALUES('20261231-190005-aacd543f',2,'org/api','local','script',16544,1.79874360529520630836e+09,1.79874360632770156857e+09,'verify_failed','verify exited 1.',0,'1103d40974e016456355072a111142f66a7ad4a4',NULL,'refs/fleet/rescue/20261231-190005-aacd543f',NULL,NULL,NULL,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "1103d40974e016456355072a111142f66a7ad4a4", "exit_code": 1, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-190005-aacd543f/verify.log", "is_cached": false, "was_repeated": true, "is_reported": true}, "base": {"commit": "26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa", "exit_code": 0, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-190005-aacd543f/base.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','7e60a34d6ff43ff6','2','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa',0,'null','[{"path": "broken", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'682d35888b938ce1f98eb977456344e4');
INSERT INTO "runs" VALUES('20261231-190006-2d492329',3,'org/api','local','script',16841,1.79874360640764117242e+09,1.79874360724174308778e+09,'verified','verify passed.',0,'48b87a6ca0fbdf6135eb4c5820f05a74cc522dfc',NULL,'refs/fleet/rescue/20261231-190006-2d492329',NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "48b87a6ca0fbdf6135eb4c5820f05a74cc522dfc", "exit_code": 0, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-190006-2d492329/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa", "exit_code": 0, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-190005-aacd543f/base.log", "is_cached": true, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','088877f2ffeeca09','3','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa',0,'null','[{"path": "taken", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'85a19a68078535b702a5aacee8bfbf46');
INSERT INTO "runs" VALUES('20261231-190007-f1cd1d01',4,'org/api','local','script',17094,1.79874360749424695967e+09,1.79874360838215970994e+09,'verified','verify passed.',0,'a7e2e1f58534d92e415d0aa0d575e527664d1ab7','fleet/task-licence',NULL,NULL,NULL,NULL,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "a7e2e1f58534d92e415d0aa0d575e527664d1ab7", "exit_code": 0, "seconds": 0.02, "log": ".autospec-fleet/runs/20261231-190007-f1cd1d01/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa", "exit_code": 0, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-190005-aacd543f/base.log", "is_cached": true, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'task','abe80a8b839cba2f','licence','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa',0,'null','[{"path": "LICENSE", "added": 1, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,'75b87c86a4b721b14e3cfb9d1af2568c');
INSERT INTO "runs" VALUES('20261231-190010-68f8783a',5,'org/api','local','script',17559,1.79874361034017968179e+09,1.79874361108004903798e+09,'verified','verify passed.',0,'539be94803f1a4495be5b1578a9558723da62733','fleet/task-1',NULL,NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,'{"command": "echo ''<testsuite><testcase name=\"totals\"/></testsuite>'' > results.xml; test ! -e broken", "verify": {"commit": "539be94803f1a4495be5b1578a9558723da62733", "exit_code": 0, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-190010-68f8783a/verify.log", "is_cached": false, "was_repeated": false, "is_reported": true}, "base": {"commit": "26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa", "exit_code": 0, "seconds": 0.03, "log": ".autospec-fleet/runs/20261231-190005-aacd543f/base.log", "is_cached": true, "was_repeated": false, "is_reported": true}, "tests": [], "before": null, "weakened": [], "old_tests": null, "results": {"total": 1, "now_pass": [], "now_fail": [], "still_fail": [], "flaky": [], "old_tests_fail": [], "counts": {"now_pass": 0, "now_fail": 0, "still_fail": 0, "flaky": 0, "old_tests_fail": 0}, "messages": {}}, "no_results_because": null}','team',1.0,500000,NULL,NULL,NULL,NULL,'null',NULL,0,'follow_up','a70861e2334758b0','1','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa','46a0602c653a358bbd40bfbbf13773631f8eecbb',0,'null','[{"path": "totals", "added": 2, "removed": 0, "is_leftover": false}]',1,0,'[]',NULL,NULL);
INSERT INTO "runs" VALUES('20261231-190012-a87cae22',6,'org/api','local','script',17901,1.79874361222672367096e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}',0,NULL,'team',95.0,500000,NULL,NULL,NULL,NULL,NULL,NULL,0,'task','4238b33cf324c3b7','5','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa','26649c7fa8c4cac55ce5d8b2bb7ac4b94ec1dbfa',0,NULL,'[]',0,0,'[]',NULL,'0971b8a4053153a924150352185a9b47');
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
INSERT INTO "tasks" VALUES('a70861e2334758b0','org/api','local','1','Fix the totals','#!
echo Adding the totals; echo done >> totals; exit
','[]',1.79874360257231783863e+09,NULL,'published',0,0.0,'verified, and pushed to fleet/task-1.','20261231-190010-68f8783a',2.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": "verified", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('7e60a34d6ff43ff6','org/api','local','2','Add an export','#!
echo oops > broken
','[]',1.79874360259668016428e+09,NULL,'parked',1,1.79874360632770156857e+09,'parked after 1 attempt. Its last run ended as verify_failed: verify exited 1. Its work is in refs/fleet/rescue/20261231-190005-aacd543f. `autospec-fleet retry org/api#2` starts it again, with a fresh count of attempts. `autospec-fleet diff org/api#2` shows its work.','20261231-190005-aacd543f',1.0,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "heavy", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": "heavy", "failed_with": ["script"], "met_red_base": false, "last_outcome": "verify_failed", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": "attempts"}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('088877f2ffeeca09','org/api','local','3','Fix the dates','#!
echo done > taken
','[]',1798743602.61289,NULL,'publishing',0,0.0,'verified: verify passed. Its work is in refs/fleet/rescue/20261231-190006-2d492329.','20261231-190006-2d492329',1.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": "verified", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('45ed7c8970ad46e9','org/api','local','4','Tidy the quarterly ledger','#!
echo done > work
','[]',1.79874360262814569477e+09,1.79874360373448014252e+09,'cancelled',0,0.0,'cancelled by hand.',NULL,0.0,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "low", "reasons": {"kind": "nothing marks it as a bug, a question or documentation", "workflow": "no keyword shows its intent", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "default", "workflow": "default", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": ["discover", "debate", "brainstorm", "plan", "spec", "prd", "docs", "deck", "develop", "quick", "tdd", "design-ui-ux", "parallel", "embrace", "debug", "security", "review", "multi"], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": null, "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('abe80a8b839cba2f','org/api','local','licence','Add a licence','','[]',1.79874360322789502144e+09,NULL,'published',0,0.0,'verified, and pushed to fleet/task-licence.','20261231-190007-f1cd1d01',1.0,'{"kind": "feature", "workflow": "develop", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"add\" and its title says \"add\"", "workflow": "it says \"add\"", "role": "no role stands out", "tier": "nothing marks it as small or large", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": "verified", "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local','licence',NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('4238b33cf324c3b7','org/api','local','5','Fix the footer','#!
while [ ! -e "$HOME/late.gate" ]; do sleep 0.05; done; echo Ending late; echo done > late
','[]',1.79874361167876076691e+09,NULL,'running',0,0.0,NULL,'20261231-190012-a87cae22',0.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{"answer": null, "replies": [], "advice": null, "least_tier": null, "failed_with": [], "met_red_base": false, "last_outcome": null, "was_retried": false, "second_opinion": null, "handed_in": null, "split": null, "split_problem": null, "after": [], "earlier_pull": 0, "closes_from": null, "linked_pull": 0, "park_cause": null}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
INSERT INTO "tasks" VALUES('b47fd2c33de83790','org/api','local','6','Fix the header','#!
echo done > next
','["priority:high"]',1.79874361235384082791e+09,NULL,'ready',0,0.0,NULL,NULL,0.0,'{"kind": "bug", "workflow": "debug", "role": "backend-dev", "tier": "standard", "thinking": "medium", "confidence": "high", "reasons": {"kind": "its title asks to \"fix\"", "workflow": "it reports a bug", "role": "no role stands out", "tier": "it reports a bug", "thinking": "it asks for work of no particular difficulty"}, "sources": {"kind": "heuristic", "workflow": "heuristic", "role": "default", "tier": "heuristic", "thinking": "default"}, "candidates": [], "role_score": 0, "steps": [], "question": null, "signals": []}','{}',NULL,NULL,NULL,NULL,NULL,'local',NULL,NULL,5,NULL,NULL);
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
INSERT INTO "uptime_intervals" VALUES('local',1.79874360373448014252e+09,1.79874361213138961789e+09,1200.0);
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
