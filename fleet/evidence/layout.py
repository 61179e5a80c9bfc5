"""Which of a repo's files are tests, and which decide how the tests run. Pure."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache

from fleet.model.frozen import frozen

_JS = r"[cm]?[jt]sx?"
_TEST_FOLDER = r"(?:^|/)(?:tests?|__tests__|__mocks__|__snapshots__|testdata|e2e)/"
_TEST_NAME = rf"(?:test_.*|tests?)\.(?:py|{_JS})|tests\.rs|.*_test\.\w+|.*[._-](?:test|spec|cy)\.{_JS}|.*_spec\.rb"
_CI = (
    r"\.(?:github/(?:workflows|actions)|(?:gitea|forgejo)/workflows|circleci|buildkite|woodpecker)/.*"
    r"|(?:\.gitlab-ci|\.travis|\.drone|\.woodpecker|azure-pipelines|bitbucket-pipelines)\.ya?ml|Jenkinsfile"
)
_CONFIG_NAME = (
    r"\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc|\.mocharc\..*|\.nycrc.*|nextest\.toml"
    r"|(?:jest|vitest|karma|playwright|cypress|ava)\.(?:[\w-]+\.)?(?:config|conf|workspace)\.\w+"
)
_SCRIPT = (
    r"(?:.*/)?(?:run[-_]?tests?(?:\.\w+)?|tests?\.(?:ba)?sh)|(?:scripts?|bin|ci)/(?:tests?|check|verify)(?:\.\w+)?"
)
_KEYWORD = r"if|then|elif|else|do|while|!|\{"
_LAUNCHER = r"(?:.*/)?(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|deno|bun|ruby|perl|source|\.|env|exec|time|uv|poetry|run)"


@frozen
class RepoTestLayout:
    verify: str = ""
    """The `verify` command, as it was written."""
    test_files: tuple[str, ...] = ()
    test_config: tuple[str, ...] = ()
    scripts: frozenset[str] = frozenset()
    """The test scripts that `verify` reaches through others."""
    makefiles: frozenset[str] = frozenset()
    """The makefiles that it reaches, with those that they include."""
    commands: str = ""
    """The text of every script and rule that it reaches."""

    def belongs_to_tests(self, path: str) -> bool:
        """Whether the file is a test, or one of the tests' helpers or fixtures."""
        is_usual = re.search(_TEST_FOLDER, path) or posixpath.basename(path) == "conftest.py"
        return bool(is_usual or self.is_named_as_test(path)) and not self.control(path)

    def is_named_as_test(self, path: str) -> bool:
        return bool(re.fullmatch(_TEST_NAME, posixpath.basename(path))) or _matches(path, self.test_files)

    @property
    def runs_unittest(self) -> bool:
        return "unittest" in self.verify

    def is_discovered(self, path: str) -> bool:
        is_ignored = self.runs_unittest and path.endswith(".py") and not posixpath.basename(path).startswith("test")
        return self.is_named_as_test(path) and not is_ignored

    def is_configuration(self, path: str) -> bool:
        return bool(re.fullmatch(_CONFIG_NAME, posixpath.basename(path))) or _matches(path, self.test_config)

    def is_script(self, path: str) -> bool:
        is_called = path in programs_in(self.verify) and not self.is_named_as_test(path)
        return is_called or path in self.scripts or bool(re.fullmatch(_SCRIPT, path))

    def control(self, path: str) -> str | None:
        """The kind of file, such as "the CI file", if any line of it may decide what is tested. Otherwise None."""
        if re.fullmatch(_CI, path):
            return "the CI file"
        if self.is_configuration(path):
            return "the test configuration"
        return "the test script" if self.is_script(path) else None


@cache
def programs_in(commands: str) -> frozenset[str]:
    """The files that shell commands run as programs. Those that they only read are left out."""
    programs, folder = set(), ""
    for command in re.split(r"[;&|()\n]", re.sub("['\"]", "", commands)):
        words = [word for word in command.split() if not re.fullmatch(rf"-.*|\w+=.*|{_KEYWORD}|{_LAUNCHER}", word)]
        if len(words) > 1 and words[0] == "cd":
            folder = posixpath.join(folder, words[1]) if words[1][0] != "$" else ""
        elif words:
            programs.add(posixpath.normpath(posixpath.join(folder, words[0])))
    return frozenset(programs)


def _matches(path: str, globs: tuple[str, ...]) -> bool:
    for glob in globs:
        if "/" not in glob:
            if fnmatchcase(posixpath.basename(path), glob):
                return True
            continue
        whole = glob.removeprefix("./").removeprefix("/") + ("*" if glob.endswith("/") else "")
        if fnmatchcase(path, whole) or fnmatchcase(path, whole.replace("**/", "")):
            return True
    return False
