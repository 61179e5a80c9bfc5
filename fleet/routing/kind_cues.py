"""The cues for each kind, by where they stand. The weights are set by judgement: 1 is a hint, and 6 nearly settles it.

Phrases are separated by commas. `a/b` is either word, and `^` is the start of the title. Contractions are spelled
out, so `does not` also finds "doesn't".
"""

from fleet.model.routes import Kind

Cues = dict[Kind, dict[float, str]]

NAMES: dict[Kind, str] = {
    Kind.BUG: "bug, bugs, bug report, bugfix, confirmed bug, defect, regression, crash",
    Kind.FEATURE: "feature, features, feat, feature request, new feature, enhancement, enhancements, improvement, "
    "proposal, suggestion, idea, rfc, rfe, fr, request",
    Kind.QUESTION: "question, questions, support, support request, support question, usage question, q a, how to",
    Kind.DOCUMENTATION: "doc, docs, documentation, documentation bug, docs bug, documentation request, "
    "documentation issue, documentation feature request",
}
"""What projects call each kind: in a label, in a tag before the title, or in a form."""

WORK = (
    "add, allow, support, implement, create, build, make, provide, expose, enable, introduce, improve, extend, use, "
    "remove, drop, deprecate, rename, replace, move, refactor, migrate, upgrade, update, bump, convert, change, "
    "consider, let, include, export, split, simplify, optimize, optimise, reduce, switch, set up, configure, deploy, "
    "write, design, research, review, analyze, analyse, verify, compare, audit, plan, brainstorm, evaluate, explore, "
    "find, check, suggest, warn, show, display, log, report, return, raise, throw, handle, retry, test, document, "
    "translate, list, investigate, summarize, summarise, draft, generate, disable, integrate, port, publish, "
    "ensure, delete, clean up, extract, rewrite, redesign, install, run, catch, validate, detect, track, cache, offer, "
    "accept, enhance, give, reject, skip, ignore, measure, monitor, assess, inspect, prepare, do it, speed up, "
    "architect"
)
"""Verbs that ask for work. In a title that starts with one, any failure that is named is only the subject."""

FIXES = "fix, debug, repair, hotfix, troubleshoot, diagnose"

NOT_VERBS = (
    "debug mode/logging/log/logs/output/console/build/builds/info/flag/view/panel/option/symbols, use after, "
    "build/deploy/install/update/upgrade/export error/errors/failure/failures/issue/issues/problem/problems/crash, "
    "test failure/failures"
)

ALSO_NOUNS = (
    "build, support, use, update, upgrade, change, export, split, switch, deploy, write, design, review, check, move, "
    "display, log, report, return, handle, retry, test, document, list, plan, find, show, port, publish, audit, drop, "
    "install, run, delete, cache, track, monitor, configure, include, convert, extract, skip, ignore"
)
"""The verbs of `WORK` that may be the subject of a report instead: "Build fails on Windows"."""

FAILURE_PHRASES = (
    "fails/crashes/crashed/hangs/breaks/freezes/throws/fires/causes/returns, failed/failing on/with/in/to/after,  "
    "broken on/in/after, is/are broken/failing/missing/wrong, "
    "does/do/did/is/are not, not working, no longer, stopped working"
)

TITLE: Cues = {
    Kind.BUG: {
        5: "data loss, does nothing, is/are slow, please fix, crash/crashes/crashed/crashing,"
        " segfault/segfaults/sigsegv/segmentation, core dump/dumped",
        4: "does/do/did/is/are not work/working",
        3: "regression, bug/buggy, break, misplaced, broken/breaks/breaking/broke, "
        "fail/fails/failed/failing/failure/failures, incorrect/incorrectly, wrong/wrongly, not work/working/works, "
        "no longer, stopped/stops working, hang/hangs/hanging, freeze/freezes/frozen, leak/leaks/leaking, "
        "unexpected/unexpectedly, deadlock, panic/panics, corrupt/corrupts/corrupted/corruption, uncaught/unhandled, "
        "flaky, throws/throwing/thrown, misaligned, glitch",
        2: "error/errors, exception, does/did/is/are/was/will/do not, inconsistent/inconsistency, invalid, "
        "ignored/ignores, disappears/disappear/disappearing, causes/cause/causing, stuck, infinite, twice, fix, "
        "overlap/overlaps/overlapping, flicker/flickers/flickering, cut off, unable, can/could not, undefined, "
        "issue/issues/problem/problems, weird/strange/odd, lost/loses, abort/aborts/aborted, assertion, "
        "properly/correctly, race, raises, mismatch, duplicated, bad, unresponsive, unusable, blank, "
        "conflict/conflicts, gone, truncated/clipped, garbled, results in, not found/defined, lags, jumps, messed",
        1: "that/which does/do not, because, not, when, after, missing, slow, still, always, never, too, returns, "
        "null/nan, empty, overflow, gives/shows/gets/has/produces/makes/prevents/triggers/removes, warning, denied, "
        "timeout, only, while/if, in/on windows/linux/macos/ios/android/chrome/firefox/safari/edge/ie, double/extra, "
        "since, seems",
    },
    Kind.FEATURE: {
        8: "possible to add/support/allow, can/could you/we add/support/allow",
        4: "feature request/idea/suggestion, ability, proposal, suggestion, enhancement, rfc, please add/support, "
        "would be nice/great/useful, new feature, ^ feature",
        2: "not support/supported, does/do not support, ^ have, support, option, allow, add/adding, request, feature, "
        "customizable/configurable, ^ new, idea, improvement/improvements/improve, way to, "
        "should have/support/allow/be, provide",
        1: "without, would, additional, should, for, more, better, api, custom, optional, new",
    },
    Kind.QUESTION: {
        7: "how to/do/can/should/does/would/could/i/is/are, question, ^ how/why/what/where/which/who, "
        "^ when is/was/will/does/should, ^ explain",
        4: "?",
        3: "^ is/are/does/do/can/should/any, help, can/should/do i",
        2: "getting, i/my/me, possible to, difference between, best way/practice",
    },
    Kind.DOCUMENTATION: {
        7: "typo/typos, readme, docstring/docstrings, misspelled/misspelling, broken/dead link/links, "
        "in/to/from docs/documentation, in/to/from the docs/documentation, ^ doc/docs/documentation",
        5: "doc/docs/documentation/documentations, undocumented/documented",
        4: "changelog, contributing md, getting started, manual/man page, tutorial, spelling/grammar/wording, clarify, "
        "guide, wiki, faq",
        2: "example/examples, unclear, outdated, mention, website, 404, clarification, instructions, translation, "
        "link/links, explanation",
    },
}

PROSE: Cues = {
    Kind.BUG: {
        1.5: "to reproduce, reproducible/reproduced/reproduces/repro, regression, crash/crashes/crashed, bug, "
        "used to work, worked fine/before/in, no longer, segfault",
        1: "would expect, due to, not work/working, does/do/did/is/are not work/working, fails/failed/failing, "
        "broken/breaks, incorrect/incorrectly, wrong, error/errors, exception, throws/thrown, unexpected/unexpectedly, "
        "works fine/correctly/as, happens/occurs, hangs/freezes, expected, nothing happens, results/resulting in, "
        "should be",
        0.5: "does/did/is/are not, instead of, correctly/properly, seems/appears, noticed/notice, causes/caused, "
        "issue/problem, fix/fixed, after, when, click/clicking, however, but, still, screenshot, shows/gets/becomes, "
        "missing",
    },
    Kind.FEATURE: {
        3: "be nice/great/useful/helpful/cool/good/awesome/handy/convenient, feature request, i propose/suggest, "
        "be really/very nice/great/useful/helpful/cool, would love, nice to have, please add/consider",
        1.5: "be possible/added/better, it/this/that would, a nice, would be, would like, use case/cases, "
        "proposal/propose/proposed, ability to, an option, would allow/make/help, we could/should, be able to, "
        "no way to, new feature, could add, feature",
        0.5: "similar to, could/can be, i think, existing, would, could, currently, add/adding, support, allow, "
        "easier, useful, something like, maybe/perhaps",
    },
    Kind.QUESTION: {
        3: "how do/can/should/could i/we, my question, a question, doing wrong, missing something, "
        "can/could someone/anyone/somebody/anybody, please help, help me, any help/idea/ideas/advice/suggestions, "
        "am new to, want/like to know, should i",
        1.5: "am getting, any way, appreciated, solve, have tried, how to, is there a/any, am trying, i tried, "
        "wondering, not understand, not know, anyone, in advance, question, why, can i, what is, help",
        0.5: "am using, i use/have/try, but i, stack overflow, ?, my, thanks/thank, hi/hello, i want/need",
    },
    Kind.DOCUMENTATION: {
        3: "typo/typos, docs/documentation/doc say/says/state/states/should/page/for, be documented, not documented, "
        "undocumented",
        1.5: "section/sections, wiki/guide, doc/docs/documentation, readme, documented, mention/mentioned/mentions, "
        "clarify, unclear, wording",
    },
}

HEADINGS: Cues = {
    Kind.BUG: {2: "reproduce/reproduction/repro, describe the bug, bug description/report, actual, what happened"},
    Kind.FEATURE: {
        4: "feature request/description/proposal, describe the solution/feature, motivation, use case/cases, "
        "proposed/proposal, alternatives"
    },
    Kind.QUESTION: {4: "question"},
    Kind.DOCUMENTATION: {4: "documentation/docs issue/page/link/url/problem"},
}

TAG = 12.0
CHOICE = 6.0
ASKS_FOR_WORK = 4.0
ASKS_FOR_A_FIX = 6.0
EXCEPTION = 3.0
STATEMENT = 1.0
TRACE = 1.5

TITLE_LIMITS = {Kind.BUG: 6.5}
"""The highest score that a kind can get from the title's words."""
PROSE_LIMITS = {Kind.BUG: 5.0, Kind.FEATURE: 6.0, Kind.QUESTION: 7.0, Kind.DOCUMENTATION: 6.0}
"""The highest score that a kind can get from the prose. Long prose holds every cue sooner or later."""
WORK_LIMITS = {Kind.BUG: 0.0, Kind.QUESTION: 0.0}
"""The limits for a title that asks for work. "Can you add error handling?" is neither a report nor a question."""
WORK_PROSE_LIMITS = PROSE_LIMITS | dict.fromkeys((Kind.BUG, Kind.QUESTION, Kind.DOCUMENTATION), 3.5)
"""The limits for the prose under a title that asks for work, so that prose alone cannot outweigh it."""

NEEDED = {Kind.BUG: 1.0, Kind.FEATURE: 0.0, Kind.QUESTION: 3.5, Kind.DOCUMENTATION: 3.0}
"""The lowest score at which a kind is chosen, however weak the others are."""
NEEDED_OF_A_PROMPT = NEEDED | {Kind.BUG: 2.0}
"""The lowest scores for a title with no body, which is seldom a bug report."""
