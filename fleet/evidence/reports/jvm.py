"""Maven and Gradle write JUnit XML unasked. Only their output says whether they stopped before the end."""

import re
from pathlib import Path

from fleet.evidence.reports.tally import Tally

JVM_PREFIXES = (b"[ERROR] ", b"[INFO] ", b"> Task ", b"> Process 'Gradle", b"\x1b", b"[\x1b")
JVM_REPORTS = (
    "**/target/surefire-reports/TEST-*.xml",
    "**/target/failsafe-reports/TEST-*.xml",
    "**/build/test-results/**/TEST-*.xml",
)

_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_UNCOMPILED = re.compile(r"\[ERROR\] (\S.*?\.(?:java|kt|scala)): ?[\[(]\d+, ?\d+[\])] (.*)")
_GRADLE_UNCOMPILED = re.compile(r"> Task (\S*:compile\w+) FAILED$")
_STOPPED = re.compile(r"\[INFO\] .* \.* ?SKIPPED$|\[ERROR\] .*The forked VM terminated|> Process 'Gradle Test Executor")
_GRADLE_FAILED = re.compile(r"> Task (\S+) FAILED$")


def has_jvm_build(clone: Path) -> bool:
    return any((clone / name).exists() or any(clone.glob(f"*/{name}")) for name in _BUILD_FILES)


class JvmOutput:
    wants_every_line = False

    def __init__(self, tally: Tally, command: str) -> None:
        self._tally = tally
        self._continues = "--continue" in command
        self._fails_fast = "--fail-fast" in command or "skipAfterFailureCount" in command

    def read(self, line: str) -> None:
        if found := _UNCOMPILED.match(line):
            self._tally.add_unloadable(found[1], found[2])
        elif found := _GRADLE_UNCOMPILED.match(line):
            self._tally.add_unloadable(found[1])
        elif _STOPPED.match(line):
            self._tally.has_runner, self._tally.is_complete = True, False
        elif found := _GRADLE_FAILED.match(line):
            # Gradle does not list the subprojects that it gave up on.
            if self._fails_fast or (found[1].count(":") > 1 and not self._continues):
                self._tally.is_complete = False
        elif self._fails_fast and line.startswith("[ERROR] Tests run:"):
            self._tally.is_complete = False
