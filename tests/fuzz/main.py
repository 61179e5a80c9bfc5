"""The long form of the parsers' properties, and the search for inputs that take too long."""

import argparse
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.fuzz import long_inputs

PROPERTIES = (
    "tests/fuzz",
    "tests/evidence/reports/test_garbage.py",
    "tests/harness/test_readers.py",
    "tests/model",
    "tests/routing",
    "tests/sandbox/test_network_messages.py",
    "tests/trackers/test_quoting.py",
    "tests/trackers/test_rules.py",
)
"""Where the parsers' properties are. The other tests in these places are left out."""


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--examples", type=int, default=2000, help="for each property (default: 2000)")
    parser.add_argument("tests", nargs="*", help="run only the properties in these files, and no long inputs")
    options = parser.parse_args()
    settings.register_profile(
        "fuzz",
        max_examples=options.examples,
        derandomize=False,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    choices = [
        "-q",
        "-m",
        "hypothesis",
        "--timeout=0",
        "-Wignore::pytest.PytestAssertRewriteWarning",
        "--hypothesis-profile=fuzz",
    ]
    status = pytest.main([*choices, f"--hypothesis-seed={options.seed}", *(options.tests or PROPERTIES)])
    is_quick = bool(options.tests) or long_inputs.check(options.seed)
    return status or int(not is_quick)


if __name__ == "__main__":
    sys.exit(main())
