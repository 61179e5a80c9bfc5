"""The `agents` block of the fleet file, which users copy from OpenClaw's config."""

import pytest

COPIED = """
agents:
  defaults:
    workspace: ~/.openclaw/workspace
    model: {primary: anthropic/claude-opus-4-6, fallbacks: [openai/gpt-5.4]}
    models: {anthropic/claude-opus-4-6: {alias: opus}}
    sandbox: {mode: non-main}
    contextTokens: 200000
    thinkingDefault: xhigh
    autoThink:
      enabled: true
      ceiling: xhigh
      rules: [{match: max, level: low}, {match: memo, level: max}]
  list:
    - {id: main, default: true, thinkingDefault: low}
"""


def test_block_copied_with_its_other_keys_and_levels_loads(fleet):
    fleet.with_repo()
    fleet.save(fleet.file.read_text() + COPIED)
    fleet.run("check")
    routes = [fleet.json("route", title) for title in ("Add a logo", "Add a memo", "Add a max")]
    assert [(route["thinking"], route["sources"]["thinking"]) for route in routes] == [
        ("high", "default"),
        ("high", "rule"),
        ("low", "rule"),
    ]


def test_adaptive_is_read_as_medium(fleet):
    fleet.with_repo(agents={"defaults": {"autoThink": {"rules": [{"match": "crash", "level": "adaptive"}]}}})
    assert fleet.json("route", "Debug the crash")["thinking"] == "medium"


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"agents": {"defaults": {"thinkingDefault": "hihg"}}}, 'Did you mean "high"?'),
        ({"agents": {"defaults": {"autoThink": {"flor": "low"}}}}, 'Did you mean "floor"?'),
        ({"agents": ["claude"]}, "is not a mapping"),
        ({"routing": {"thinking_default": "xhigh"}}, "is not one of the choices"),
    ],
)
def test_mistake_in_a_key_that_is_read_is_still_named(fleet, settings, says):
    fleet.configure("/srv/org/api.git", **settings)
    assert says in fleet.run("check", code=2).stderr
