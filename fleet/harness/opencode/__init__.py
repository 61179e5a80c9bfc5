"""OpenCode 1 and 2: `opencode run --format json`."""

from collections.abc import Mapping

from fleet.harness.adapter import ContextNeeds, SandboxProbe
from fleet.harness.opencode.command_line import invocation as invocation
from fleet.harness.opencode.files import login_file as login_file
from fleet.harness.opencode.skills import skill_locations as skill_locations
from fleet.harness.opencode.skills import suite_skill_paths as suite_skill_paths
from fleet.harness.opencode.stream import reader as reader
from fleet.harness.opencode.stream import transcript as transcript
from fleet.harness.versions import SupportedVersions
from fleet.model.settings import Profile

DISPLAY_NAME = "OpenCode"
LOGIN_COMMAND = "opencode auth login"
VERSIONS = SupportedVersions(oldest=(1, 2, 0), tested=((1, 19, 5), (2, 2, 5)), complete=(1, 17, 12))
CONTEXT_NEEDS = ContextNeeds(own_prompt=(6_000, 11_000), comfortable=16_000, compacts_within=16_000)
TIER_MODELS = (None, None)
MODEL_PATTERN = None
API_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
CONFIG_VARIABLES = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR")
REPORTS_WEEKLY_USAGE = False


def sandbox_probe(profile: Profile, env: Mapping[str, str]) -> SandboxProbe | None:
    return None


def key_variables(profile: Profile, env: Mapping[str, str]) -> tuple[str, ...]:
    return API_KEY_VARIABLES
