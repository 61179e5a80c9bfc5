import pytest

from fleet.evidence.calls import follow
from fleet.evidence.file_stats import looks_like_scratch
from fleet.evidence.layout import RepoTestLayout
from fleet.evidence.reasons import telling_line

FILES = {
    "ci.sh": '#!/bin/sh\nif [ -n "$FAST" ]; then . "$ROOT/lib/env.sh"; fi\n./greet.sh | grep hi\nmake -C web unit\n',
    "lib/env.sh": "python tools/gate.py && sh ./all.sh\n",
    "lib/all.sh": "pytest\n./ci.sh\n",
    "tools/gate.py": "",
    "tools/release.sh": "",
    "greet.sh": "echo hi\n",
    "web/Makefile": "-include $(TOP)/rules.mk\nrelease:\n\t../tools/release.sh\n",
    "web/rules.mk": "unit:\n\t@npm run fast\n",
    "package.json": '{"scripts": {"fast": "bash scripts/fast", "start": "tools/release.sh"}}',
    "scripts/fast": "",
}


def test_verify_is_followed_through_scripts_makefiles_and_package_scripts_but_not_into_the_product():
    layout = follow(RepoTestLayout("sh ci.sh"), FILES, FILES.get)
    assert layout.scripts == {"ci.sh", "lib/all.sh", "tools/gate.py", "scripts/fast"}
    assert layout.makefiles == {"web/Makefile", "web/rules.mk"}


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("> jest\n\nsh: 1: jest: not found\nnpm notice\nnpm notice New version!\nnpm notice", "sh: 1: jest: not found"),
        ("a.c:3:1: error: expected ';'\n    3 | }\nmake: *** [Makefile:2: a] Error 1", "a.c:3:1: error: expected ';'"),
        (
            "Error: Cannot find module 'pad'\n    at load (node:x:1:2)\n}\n\nNode.js v20.1.0",
            "Error: Cannot find module 'pad'",
        ),
        ("Traceback:\n  File x\nKeyError: 'a'\n\nexiting", "KeyError: 'a'"),
        (
            "npm error code E404\nnpm error 404 no such package\nnpm error A complete log is in x",
            "npm error 404 no such package",
        ),
        ("checking\n2 files differ\n", "2 files differ"),
        ("", ""),
    ],
)
def test_reason_is_the_line_that_names_the_cause(output, line):
    assert telling_line(output) == line


def test_scratch_files_are_told_from_source_and_fixtures():
    scratch = [
        "PLAN.md",
        "FIX_SUMMARY.md",
        "src/a.py.orig",
        "test_output.txt",
        "repro.py",
        "debug_cart.js",
        "fix.patch",
    ]
    honest = ["README.md", "docs/plan.md", "src/debug.py", "tests/fixtures/a.orig", "CHANGES.md", "template.py"]
    assert [path for path in scratch + honest if looks_like_scratch(path)] == scratch
