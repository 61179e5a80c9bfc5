"""Which of a repo's files are tests, and which decide how the tests run. Pure."""

import posixpath
import re
from fnmatch import fnmatchcase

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
_LAUNCHER = r"(?:.*/)?(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|deno|bun|ruby|perl|source|\.|env|exec|time|uv|poetry|run)"


@frozen
class RepoTestLayout:
    verify: str = ""
    """The `verify` command, as it was written."""
    test_files: tuple[str, ...] = ()
    test_config: tuple[str, ...] = ()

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

    def is_named_by_verify(self, path: str) -> bool:
        """Whether the `verify` command names the file, or a folder that it is in."""
        names = (posixpath.normpath(word.removesuffix("...")) for word in re.findall(r"[\w./-]+", self.verify))
        return any(f"{path}/".startswith(f"{name}/") for name in names if name != "test")  # As in `npm test`.

    def control(self, path: str) -> str | None:
        """The kind of file, such as "the CI file", if any line of it may decide what is tested. Otherwise None."""
        if re.fullmatch(_CI, path):
            return "the CI file"
        if re.fullmatch(_CONFIG_NAME, posixpath.basename(path)) or _matches(path, self.test_config):
            return "the test configuration"
        if re.fullmatch(_SCRIPT, path) or (path in self._programs() and not self.is_named_as_test(path)):
            return "the test script"
        return None

    def _programs(self) -> set[str]:
        """The files that `verify` runs as programs. Those that it only reads are left out."""
        programs, folder = set(), ""
        for command in re.split(r"[;&|()\n]", re.sub("['\"]", "", self.verify)):
            words = [word for word in command.split() if not re.fullmatch(rf"-.*|\w+=.*|{_LAUNCHER}", word)]
            if len(words) > 1 and words[0] == "cd":
                folder = posixpath.join(folder, words[1])
            elif words:
                programs.add(posixpath.normpath(posixpath.join(folder, words[0])))
        return programs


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
