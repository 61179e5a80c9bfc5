"""The manual's examples, links and command lines are true of the product, and the checks of that can fail."""

import click
import pytest

from fleet.cli.main import cli
from fleet.config.reference import example_file, reference_page
from tests.docs.command_lines import command_problems, flag_problems
from tests.docs.examples import example_problems
from tests.docs.links import link_problems, path_problems, source_problems
from tests.docs.pages import ROOT, Page, read_page

PAGES = [ROOT / "README.md", ROOT / "fleet/host/skill.md", *sorted((ROOT / "docs").rglob("*.md"))]
CHECKS = (example_problems, link_problems, path_problems, command_problems, flag_problems)


def problems_of(page):
    return [f"{page.path.name}:{line}: {problem}" for check in CHECKS for line, problem in check(page)]


def written(folder, text, name="page.md"):
    (folder / name).write_text(text)
    return Page(folder / name)


def fenced(info, text):
    return f"```{info}\n{text}\n```\n"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_page_is_true_of_the_product(path):
    problems = problems_of(read_page(path))
    assert not problems, "\n".join(problems)


def test_files_that_the_code_names_exist():
    scripts = [path for path in (ROOT / "scripts").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    sources = [*(ROOT / "fleet").rglob("*.py"), *scripts, ROOT / ".ci/run", ROOT / "autospec-fleet.yml.example"]
    problems = [f"{path}:{line}: {problem}" for path in sources for line, problem in source_problems(path)]
    assert not problems, "\n".join(problems)


def test_generated_files_are_current_and_the_example_loads(tmp_path):
    assert (ROOT / "autospec-fleet.yml.example").read_text() == example_file(), "run scripts/generate-docs"
    assert (ROOT / "docs/reference/config-keys.md").read_text() == reference_page(), "run scripts/generate-docs"
    assert problems_of(written(tmp_path, fenced("yaml", example_file()))) == []


def test_every_command_and_option_is_in_the_reference():
    def names(command):
        yield from (max(option.opts, key=len) for option in command.params if not getattr(option, "hidden", True))
        if isinstance(command, click.Group):
            for name in command.list_commands(None):
                yield name
                yield from names(command.get_command(None, name))

    spans = " ".join(span.text for span in read_page(ROOT / "docs/reference/commands.md").spans)
    assert set(names(cli)) - set(spans.translate(str.maketrans("[]|", "   ")).split()) == set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (fenced("yaml", "paralel_repos: 2"), "paralel_repos: unknown key"),
        (fenced("yaml", "repos: [{url: /srv/a/b, sandbox: true}]"), "has the autospec-run worker"),
        (fenced("yaml", "node_id: mini"), "node_id: unknown key"),
        (fenced("yaml", "verify: [make"), "fleet.yml:"),
        (fenced("yaml repo", "run_timeout: soon"), "repos[0].run_timeout"),
        (fenced("yaml node", "active_hours: nights"), "active_hours"),
        (fenced("yaml profiles", "fast: {harness: clod}"), "fast.harness"),
        ("- In a list:\n\n  ```yaml\n  sandbx: true\n  ```\n", "sandbx: unknown key"),
        (fenced("yml", "sandbox: true"), "no known kind of block"),
        (fenced("yaml skip", "sandbox: true"), "no known kind of block"),
        (fenced("", "sandbox: true"), "no known kind of block"),
        ("    sandbox: true\n", "no known kind of block"),
        (fenced("text", "sandbox: true"), "looks like config"),
        (fenced("json", '{"status": }'), "Expecting value"),
        ("[a](gone.md)", "gone.md does not exist"),
        ("![a](gone.png)", "gone.png does not exist"),
        ("# Here\n\n| A |\n|---|\n| [a](page.md#there) |", "no heading #there"),
        ("# Here\n\n[a](#here-1)", "no heading #here-1"),
        ("`docs/gone.md`", "docs/gone.md does not exist"),
        ("`fleet/model/gone.py`", "fleet/model/gone.py does not exist"),
        ("`pytest tests/model/test_gone.py`", "tests/model/test_gone.py does not exist"),
        ("`scripts/gone --quick`", "scripts/gone does not exist"),
        (fenced("sh", "scripts/gone"), "scripts/gone does not exist"),
        (fenced("sh", "cd ~/fleet && autospec-fleet stats"), 'No such command "stats"'),
        (fenced("sh", "autospec-fleet task add api"), "Missing argument"),
        (fenced("sh", "autospec-fleet run \\\n  --parallel none"), "not a valid integer"),
        (fenced("sh", 'eval "$(autospec-fleet completion csh)"'), "'csh' is not one of"),
        (fenced("console", "$ autospec-fleet why web#1 more"), "unexpected extra argument"),
        (fenced("crontab", "0 7 * * * /path/to/autospec-fleet report --mail"), "No such option"),
        (fenced("text", "To go on, run `autospec-fleet continue`."), "No such command"),
        ("`autospec-fleet task remove TASK`", "No such command"),
        ("`stop [--graceful | --now]`", "No such option"),
        ("`route TEXT --labels L`", "No such option"),
        ("Give `--canaries N`.", "the code has no --canaries"),
    ],
)
def test_mistake_is_found(tmp_path, text, expected):
    (problem,) = problems_of(written(tmp_path, text))
    assert expected in problem


def test_module_that_has_moved_is_found_in_the_architecture_page(tmp_path):
    page = written(tmp_path, "`supervisor/loop.py`, `policy/loop.py`", "architecture.md")
    assert problems_of(page) == ["architecture.md:1: policy/loop.py is not in the source."]


def test_page_that_has_moved_is_found_in_a_comment(tmp_path):
    (tmp_path / "module.py").write_text("# See docs/compatibility.md.\n# See docs/budgets.md.\n")
    assert list(source_problems(tmp_path / "module.py")) == [(2, "docs/budgets.md does not exist.")]
