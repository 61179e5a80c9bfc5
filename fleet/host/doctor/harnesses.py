"""Whether a harness starts, and whether its version is one that the fleet can drive."""

import shutil
from collections.abc import Mapping

from fleet.harness.adapter import adapter_for
from fleet.harness.versions import show_version
from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.errors import FleetError
from fleet.model.settings import HarnessKind
from fleet.worker.preflight.harness_program import installed_version

_TRY_IT = "Run `autospec-fleet doctor --rehearse` to see whether it works."


def check_harness(harness: HarnessKind, env: Mapping[str, str]) -> Finding:
    """Check that the harness starts. Being on PATH is not enough: its interpreter, such as node, may not be."""
    check, program = f"harness {harness}", shutil.which(harness, path=env.get("PATH")) or harness
    supported = adapter_for(harness).VERSIONS
    try:
        version = installed_version(program, env)
    except FleetError as error:
        remedy = "Install it again, or put what it needs, such as node, on the fleet's PATH."
        return fail(check, f'`{program} --version` failed: "{error}".', remedy)
    if version is None:
        return warn(check, f"`{program} --version` printed no version number.", _TRY_IT)
    if refusal := supported.refusal(program, version):
        return fail(check, *split_remedy(refusal, ""))
    detail = f"version {show_version(version)}, at {program}."
    if version < supported.complete:
        lacking = (
            f"Versions before {show_version(supported.complete)} lack flags that some runs need, so those runs fail."
        )
        return warn(check, f"{detail} {lacking}", "Update it.")
    if supported.is_too_new(version):
        return warn(check, f"{detail} The newest that was tested is {show_version(supported.tested[-1])}.", _TRY_IT)
    return ok(check, detail)
