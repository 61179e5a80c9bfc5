"""Where OpenCode finds commands, skills and agents, and the prompt that one of them makes."""

import errno
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fleet.harness.adapter import AgentRequest, MissingCommandError, Skill
from fleet.harness.discovery import read_text
from fleet.harness.opencode.files import config_folders, users_config

_HEADER = r"(?s)\A\ufeff?---[ \t]*\n(.*?\n)?---[ \t]*(\n|\Z)"
_PLACEHOLDER = r"\$(ARGUMENTS|[1-9]\d{0,3})"


def skill_locations(name: str, env: Mapping[str, str]) -> list[Skill]:
    folders = config_folders(env)
    return [
        *(Skill(name, path) for path in _command_files(name, folders, Path(env["HOME"]))),
        # Last, because an agent that cannot be the primary one is replaced by the default, with exit code 0.
        *(Skill(name, folder / kind / f"{name}.md", True) for folder in folders for kind in ("agent", "agents")),
    ]


def suite_skill_paths(name: str, env: Mapping[str, str]) -> list[Path]:
    folder = Path(env.get("OPENCODE_CONFIG_DIR") or Path(env["HOME"], ".config", "opencode"))
    return [folder / "agent" / f"{name}.md"]


def command_prompt(name: str, request: AgentRequest) -> str:
    """The text of a command or skill with the request's text as its arguments. Raises MissingCommandError."""
    if not (template := next(filter(None, _templates(name, request)), "")):
        place = skill_locations(name, request.env)[0].path
        raise MissingCommandError(errno.ENOENT, f"OpenCode has no command or skill /{name}. Add one at {place}")
    highest = max((int(found) for found in re.findall(_PLACEHOLDER, template) if found.isdigit()), default=0)
    words = request.text.split(maxsplit=max(highest - 1, 0))

    def argument(found: re.Match[str]) -> str:
        return request.text if found[1] == "ARGUMENTS" else "".join(words[int(found[1]) - 1 : int(found[1])])

    prompt, filled = re.subn(_PLACEHOLDER, argument, template)
    return prompt if filled else f"{template}\n\n{request.text}"


def _templates(name: str, request: AgentRequest) -> Iterator[str]:
    if request.profile.repo_hooks:
        for path in _command_files(name, [request.cwd / ".opencode"], request.cwd):
            # This is read outside the sandbox, so a link must not lead to one of the user's files.
            if path.is_file() and path.resolve().is_relative_to(request.cwd.resolve()):
                yield _template(path)
    config = users_config(request.env)
    yield from (config[key][name]["template"].text for key in ("commands", "command"))
    yield from map(_template, _command_files(name, config_folders(request.env), Path(request.env["HOME"])))


def _template(path: Path) -> str:
    body = re.sub(_HEADER, "", read_text(path)).strip()
    return f"{body}\n\nThe files of this skill are in {path.parent}." if body and path.name == "SKILL.md" else body


def _command_files(name: str, folders: list[Path], root: Path) -> list[Path]:
    """The places in OpenCode's own folders, and then in those that other harnesses have in `root`."""
    return [
        *(folder / kind / f"{name}.md" for folder in folders for kind in ("command", "commands")),
        *(folder / "skills" / name / "SKILL.md" for folder in (*folders, root / ".claude", root / ".agents")),
    ]
