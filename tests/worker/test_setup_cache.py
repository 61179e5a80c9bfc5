"""`setup` runs once for its inputs, and no clone can tell that it was restored."""

import json
import os
import signal
import subprocess

import pytest

from tests.support.sandbox import sandboxed
from tests.support.toolchains import use_npm
from tests.support.waiting import missing

COUNT = 'echo "$FLEET_RUN_ID" >> "${SIGNALS:-$HOME}/setups"'
# A build backend of the project's own, so that pip needs no network.
BACKEND = """
import pathlib, zipfile

def build(folder, files):
    files["app-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n"
    files["app-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files["app-1.dist-info/entry_points.txt"] = "[console_scripts]\\napp = app:main\\n"
    files["app-1.dist-info/RECORD"] = ""
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "app-1-py3-none-any.whl"

def build_editable(folder, *_, **__):
    return build(folder, {"app.pth": str(pathlib.Path("src").resolve())})
"""
PYTHON_PROJECT = {
    ".gitignore": ".venv\n__pycache__\n",
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "src/app.py": "def main():\n    print('sound', __file__)\n",
}
EDITABLE = "python -m venv --without-pip .venv && python -m pip --python .venv/bin/python install -q"
EDITABLE += " --disable-pip-version-check --no-index --no-build-isolation -e ."


def setups(fleet):
    return len((fleet.signals / "setups").read_text().split())


def entries(fleet):
    return list(fleet.state.glob("setup-caches/*/*.entry"))


def log(fleet, run, step):
    return (fleet.state / "runs" / run["id"] / f"{step}.log").read_text()


def configure(fleet, remote, setup, inputs=("README",), **settings):
    fleet.configure(remote, max_attempts=1, setup=f"{COUNT} && {setup}", setup_inputs=list(inputs), **settings)


def run_task(fleet, remote, script="echo done > work"):
    task = fleet.add(remote, script)
    fleet.spawn(["autospec-fleet", "run", "--drain"]).wait(timeout=150)
    return next(run for run in fleet.runs() if run["task"] == task)


@pytest.mark.parametrize("has_sandbox", [False, True], ids=["plain", "sandbox"])
def test_editable_install_imports_its_own_clone_while_the_fillers_lives(fleet, has_sandbox):
    remote = fleet.remote(files=PYTHON_PROJECT)
    settings = sandboxed(fleet) if has_sandbox else {}
    setup = f"{EDITABLE} && pwd | gzip > .venv/hidden && mkdir -p ~/.cache && echo browser > ~/.cache/browser"
    verify = '.venv/bin/app | grep "sound $PWD/src" && test -f ~/.cache/browser && ! test -e "$(zcat < .venv/hidden)"'
    configure(fleet, remote, setup, ["pyproject.toml"], verify=verify, **settings)
    filler = fleet.add(remote, "echo '# sound' >> src/app.py; mark filler; gate filler")
    fleet.run("run", "--once")
    fleet.marked("filler")

    # A second fleet would have a cache of its own, so the filler's clone is kept alive by a copy at its very path.
    (clone,) = fleet.folder.glob("fleet-work/*/")
    assert fleet.spawn(["cp", "-a", clone, fleet.root / "kept"]).wait() == 0
    fleet.open_gate("filler")
    fleet.drain()
    (fleet.root / "kept").rename(clone)
    fleet.spawn(["rm", "-rf", fleet.state / "package-caches"]).wait()
    (fleet.state / "runs" / clone.name / "result.json").unlink()  # Or clean-up would take the clone for finished.

    broken = run_task(fleet, remote, "sed -i.old s/sound/broken/ src/app.py; rm src/app.py.old")
    assert clone.exists()
    assert (fleet.task(filler)["state"], broken["outcome"]) == ("published", "verify_failed")
    assert "setup was restored" in log(fleet, broken, "verify")
    assert setups(fleet) == 1


@pytest.mark.parametrize("has_sandbox", [False, True], ids=["plain", "sandbox"])
def test_npm_links_lead_to_the_clones_own_source(fleet, has_sandbox):
    use_npm(fleet)
    settings = sandboxed(fleet) if has_sandbox else {}
    tool = {"name": "pad", "version": "1.0.0", "bin": {"pad": "cli.js"}}
    manifest = {"name": "app", "dependencies": {"pad": "file:pad"}}
    files = {".gitignore": "node_modules\n", "package.json": json.dumps(manifest), "pad/package.json": json.dumps(tool)}
    files |= {"pad/cli.js": "#!/usr/bin/env node\nrequire('./index')\n", "pad/index.js": "// pads\n"}
    packages = {"": manifest, "node_modules/pad": {"resolved": "pad", "link": True}, "pad": tool}
    remote = fleet.remote(files=files | {"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages})})
    setup = "npm ci --offline --no-audit --no-update-notifier"
    configure(fleet, remote, setup, ["package*.json"], verify="node_modules/.bin/pad", **settings)

    broken = run_task(fleet, remote, "echo 'throw 1' > pad/index.js")
    assert (broken["outcome"], setups(fleet)) == ("verify_failed", 1)


def test_neither_an_agent_nor_its_new_inputs_change_the_cache(fleet):
    remote = fleet.remote(files={"README": "sound\n", ".gitignore": "made\n"})
    configure(fleet, remote, "tr a-z A-Z < README > made", verify="grep SOUND made && echo tested > made")
    assert run_task(fleet, remote, "echo agent > made; echo broken > README")["outcome"] == "verify_failed"
    before = setups(fleet)
    assert (run_task(fleet, remote)["outcome"], setups(fleet), len(entries(fleet))) == ("verified", before, 1)


def test_all_that_setup_did_is_restored_and_stays_out_of_the_commit(fleet):
    remote = fleet.remote(files={"README": "hello\n", "edited": "a\n", "deleted": "b\n", "src/a.py": "one\n"})
    setup = (
        "echo more >> edited && rm deleted && pwd > ../beside && git config core.hooksPath .husky && cp -R src out"
        ' && ln -s "$PWD/README" link && touch -t 200101010000 out/a.py && chmod 555 out && echo x > .git/hooks/h'
    )
    verify = (
        'grep more edited && test ! -e deleted && test "$(cat ../beside)" = "$PWD" && test link -ef README'
        " && git config core.hooksPath && test out/a.py -ot .git/hooks/h && test -f .git/hooks/h && diff -r src out"
    )
    configure(fleet, remote, setup, verify=verify)
    run = run_task(fleet, remote)
    assert (run["outcome"], [change["path"] for change in run["changes"]], setups(fleet)) == ("verified", ["work"], 1)

    run = run_task(fleet, remote, "echo two > src/b.py")
    assert (run["outcome"], setups(fleet)) == ("verified", 2)
    assert "files that it reads or edits have changed" in log(fleet, run, "verify")


def test_build_is_repeated_only_when_what_it_read_has_changed(fleet):
    remote = fleet.remote(files={"README": "hello\n", ".gitignore": "built\n", "src/a.c": "sound\n", "notes": "a\n"})
    setup, verify = "git status && cat src/*.c | gzip > built", "! zcat < built | grep broken"
    configure(fleet, remote, setup, verify=verify, **sandboxed(fleet))
    assert run_task(fleet, remote, "echo broken > src/a.c")["outcome"] == "verify_failed"

    before = setups(fleet)
    remote.push({"notes": "b\n"})
    assert (run_task(fleet, remote, "echo c > notes")["outcome"], setups(fleet)) == ("verified", before)


def test_new_file_that_setup_would_find_or_a_readme_that_it_would_miss_fails_the_check(fleet):
    files = {"pyproject.toml": "", "README.md": "hello\n", "db/steps/1.sql": "sound\n", "db/seed.sql": ""}
    remote = fleet.remote(files=files)
    setup = "cat READ*.md db/steps/*.sql > built"
    configure(fleet, remote, setup, ["pyproject.toml"], verify="! grep broken built")
    for script in ("echo broken > db/steps/2.sql", "git mv README.md README.rst"):
        fleet.add(remote, script)
    assert [run["outcome"] for run in fleet.drain(code=1)] == ["verify_failed"] * 2


def test_empty_file_counts_though_setup_had_no_need_to_read_it(fleet):
    remote = fleet.remote(files={"README": "hello\n", "src/a.c": "sound\n", "src/empty.h": ""})
    configure(fleet, remote, "tar -czf built src", verify="! zcat < built | grep -aq broken")
    assert run_task(fleet, remote, "echo broken > src/empty.h")["outcome"] == "verify_failed"


@pytest.fixture
def noatime_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "noatime", "tmpfs", folder], capture_output=True).returncode:
        missing("a disk without access times needs the right to mount a tmpfs; run the tests as root on Linux")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_every_file_that_is_not_excluded_counts_on_a_disk_that_records_no_reads(noatime_disk, fleet):
    remote = fleet.remote(files={"README": "hello\n", "src/a.c": "sound\n"})
    fleet.configure_node(min_free_disk=0)
    setup, verify = "cat src/*.c | gzip > built", "! zcat < built | grep broken"
    configure(fleet, remote, setup, ["README", "!work"], verify=verify, work_dir=str(noatime_disk))
    assert (run_task(fleet, remote)["outcome"], setups(fleet)) == ("verified", 1)
    assert run_task(fleet, remote, "echo broken > src/a.c")["outcome"] == "verify_failed"
    assert "does not record reads" in fleet.ask("doctor")


def test_link_in_the_commit_is_not_followed(fleet):
    remote = fleet.remote(files={"README": "hello\n", ".gitignore": "made\n", "lib/a": "a\n"})
    (outside := fleet.root / "outside").mkdir()
    configure(fleet, remote, "{ test -L li? || echo x > lib/made; }")
    run = run_task(fleet, remote, f"rm -r lib; ln -s {outside} lib")
    assert (run["outcome"], list(outside.iterdir())) == ("verified", [])
    assert "cannot be restored here" in log(fleet, run, "verify")


def test_damage_a_killed_filler_gc_and_retry_only_mean_another_setup(fleet):
    remote = fleet.remote()
    hang = "{ test -e ~/hung.mark || { echo $PPID > ~/pid; mv ~/pid ~/hung.mark; sleep 100; }; }"
    configure(fleet, remote, f"{hang} && echo sound > made", verify="grep sound made")
    fleet.add(remote)
    fleet.run("run", "--once")
    os.kill(fleet.marked("hung"), signal.SIGKILL)
    fleet.spawn(["autospec-fleet", "run", "--drain"]).wait(timeout=150)
    assert (entries(fleet), fleet.clones()) == ([], [])

    assert run_task(fleet, remote)["outcome"] == "verified"
    for damage in (lambda data: data.replace(b"sound", b"wrong"), lambda data: data[:-9]):
        (entry,), before = entries(fleet), setups(fleet)
        entry.write_bytes(damage(entry.read_bytes()))
        run = run_task(fleet, remote)
        assert (run["outcome"], setups(fleet)) == ("verified", before + 1)
        assert "damaged" in log(fleet, run, "setup")

    assert fleet.json("gc")["repos"][0]["setup_cache_bytes"] > 0
    saved = entry.read_bytes()
    fleet.run("retry", remote.name)
    assert not entries(fleet)
    entry.parent.mkdir()
    entry.write_bytes(saved)
    configure(fleet, remote, "true", max_setup_cache=0)
    assert fleet.json("gc")["reclaimed_bytes"] > 0
    assert not entries(fleet)


@pytest.mark.parametrize(
    ("setup", "settings", "reason"),
    [
        ("git tag made", {"inputs": ["README", ".npmrc"]}, "it changed git's own state (.git/refs/tags/made)"),
        ("head -c 200000 /dev/zero > made", {"max_setup_cache": "100KB"}, "larger than max_setup_cache"),
        ("cp README ~/installed", {}, "it leaves nothing in the clone"),
        ("true", {"inputs": ["missing.lock"]}, "setup_inputs matches no tracked file"),
    ],
    ids=["refs", "too-large", "elsewhere", "no-match"],
)
def test_setup_that_cannot_be_reused_runs_and_says_why(fleet, setup, settings, reason):
    remote = fleet.remote()
    configure(fleet, remote, setup, **settings)
    run = run_task(fleet, remote)
    assert run["outcome"] == "verified"
    assert all(reason in log(fleet, run, step) for step in ("setup", "verify"))
    assert ("no tracked file matches" in fleet.ask("doctor")) == ("matches no" in reason)


def test_submodules_are_restored(fleet):
    inner, remote = fleet.remote("org/inner"), fleet.remote()
    allow = ("-c", "protocol.file.allow=always")
    fleet.git(remote.clone, *allow, "submodule", "add", "-q", inner.path, "inner")
    remote.push({})
    verify = "test -f inner/README && git -C inner diff --exit-code HEAD"
    configure(fleet, remote, f"git {' '.join(allow)} submodule update --init", verify=verify)
    run = run_task(fleet, remote)
    assert (run["outcome"], [change["path"] for change in run["changes"]], setups(fleet)) == ("verified", ["work"], 1)


def test_runs_that_start_together_pay_for_one_setup(fleet):
    remote = fleet.remote()
    verify = 'test "$(cat made)" = "$PWD"'
    configure(fleet, remote, "pwd > made", verify=verify, parallel_tasks=3, parallel_repos=3)
    for _ in range(3):
        fleet.add(remote)
    assert ([run["outcome"] for run in fleet.drain()], setups(fleet)) == (["verified"] * 3, 1)
