"""Finding `autospec-fleet run` in a line of shell that a person wrote. Nothing in the line is executed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from fleet.model.frozen import frozen

_SUBSTITUTION = r"\$\([^)]*\)|`[^`]*`"
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
_WORD = rf"""(?:{_QUOTED}|\\.|{_SUBSTITUTION}|[^\s;&|<>()'"\\])+"""
_TOKEN = re.compile(rf"#.*|(?:\d*|&)[<>]+&?\s*{_WORD}|(?P<operator>&&|\|\||[;&|()])|(?P<word>{_WORD})")
_VARIABLE = r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)\})"
_IN_A_WORD = re.compile(rf"(?P<quoted>{_QUOTED})|\\(?P<escaped>.)|(?P<home>(?:^|(?<=[=:]))~(?=/|$))|{_VARIABLE}")
_IN_DOUBLE_QUOTES = re.compile(rf"""\\(?P<escaped>[$`"\\])|{_VARIABLE}""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)")

_KEYWORDS = frozenset({"{", "!", "if", "then", "else", "do", "exec"})
_SHELLS = frozenset({"sh", "bash", "dash", "ksh", "zsh"})
_ENVIRONMENT_RUNNERS = frozenset(
    {"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "pipenv", "conda", "mamba", "micromamba", "pixi", "direnv", "mise"}
)
_NOT_RUN_HERE = frozenset({"echo", "printf", "logger", "ssh", "docker", "podman"})


@frozen
class RunCommand:
    argv: tuple[str, ...]
    """From the program that must be on PATH. `flock`, `nice` and the like are left out."""
    folder: Path
    env: dict[str, str]
    has_unknown_env: bool = False
    """Whether a profile or a tool such as `uv` sets further variables first."""
    is_detached: bool = False
    """Whether it is put in the background, and so leaves its ancestors."""


def find_runs(line: str, folder: Path, env: Mapping[str, str]) -> Iterator[RunCommand]:
    """Yield each `run` that the line starts, given the folder and the variables that it begins with."""
    env, has_unknown_env = dict(env), False
    commands = list(_simple_commands(line))
    is_detached = any(operator == "&" for _, operator in commands)
    for written, _ in commands:
        words, assigned = _without_assignments([_expand(word, env) for word in written])
        match words:
            case [] | ["export", *_]:
                env |= assigned
            case ["cd", *arguments]:
                folder /= arguments[-1] if arguments else env["HOME"]
            case ["." | "source" | "eval", *_]:
                has_unknown_env = True
            case _:
                for run in _runs_of(words, folder, env | assigned):
                    unknown, detached = run.has_unknown_env or has_unknown_env, run.is_detached or is_detached
                    yield RunCommand(run.argv, run.folder, run.env, unknown, detached)


def _runs_of(words: Sequence[str], folder: Path, env: dict[str, str]) -> Iterator[RunCommand]:
    """The runs in one command, in which any programs may come first that start the rest as a command."""
    names = [Path(word).name for word in words]
    for at, name in enumerate(names):
        before, rest = names[:at], words[at + 1 :]
        if name in _NOT_RUN_HERE:
            return
        if name == "env" and (moved := re.match(r"(?:-C|--chdir)[=\0]([^\0]+)", "\0".join(rest))):
            folder /= moved[1]
        runner = next((index for index, each in enumerate(before) if each in _ENVIRONMENT_RUNNERS), None)
        is_detached = not {"setsid", "screen", "tmux"}.isdisjoint(before)
        if _starts_run(name, rest):
            program, *arguments = words[at if runner is None else runner :]
            argv = (str(folder / program) if "/" in program else program, *_with_values_apart(arguments))
            yield RunCommand(argv, folder, env, runner is not None, is_detached)
            return
        if before and re.fullmatch(r"-[a-z]*c|--command", words[at - 1]) and " " in words[at]:
            options = [word for word in words[:at] if re.fullmatch(r"-[a-z]*[li][a-z]*|--login", word)]
            reads_profile = bool(options) and not _SHELLS.isdisjoint(before)
            for run in find_runs(words[at], folder, env):
                unknown = run.has_unknown_env or reads_profile or runner is not None
                yield RunCommand(run.argv, run.folder, run.env, unknown, run.is_detached or is_detached)
            return


def _starts_run(program: str, arguments: Sequence[str]) -> bool:
    if re.fullmatch(r"python[\d.]*", program):
        return bool(re.match(r"(?:-[A-Za-z]+ )*-m fleet run(?: |$)", " ".join(arguments)))
    return program == "autospec-fleet" and list(arguments[:1]) == ["run"]


def _simple_commands(line: str) -> Iterator[tuple[list[str], str]]:
    """Each command's words as they are written, without redirections, and the operator that ends it."""
    words: list[str] = []
    for token in _TOKEN.finditer(line):
        if token["operator"]:
            yield words, token["operator"]
            words = []
        elif token["word"] and (words or token["word"] not in _KEYWORDS):
            words.append(token["word"])
    yield words, ""


def _without_assignments(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Take out the assignments that start a command, or follow `env` or `export`."""
    kept: list[str] = []
    assigned = {}
    for word in words:
        if (not kept or Path(kept[-1]).name in ("env", "export")) and (assignment := _ASSIGNMENT.fullmatch(word)):
            assigned[assignment[1]] = assignment[2]
        else:
            kept.append(word)
    return kept, assigned


def _expand(word: str, env: Mapping[str, str], pattern: re.Pattern[str] = _IN_A_WORD) -> str:
    """Remove quotes, and put in the values of variables and of `~`."""

    def value(match: re.Match[str]) -> str:
        text = match[match.lastgroup or 0]
        if match.lastgroup == "quoted":
            return text[1:-1] if text.startswith("'") else _expand(text[1:-1], env, _IN_DOUBLE_QUOTES)
        if match.lastgroup == "escaped":
            return text
        return env.get("HOME" if match.lastgroup == "home" else text, "")

    return pattern.sub(value, word)


def _with_values_apart(arguments: Sequence[str]) -> Iterator[str]:
    return chain.from_iterable(word.split("=", 1) if word.startswith("--") else (word,) for word in arguments)
