"""The hook for pytest. Under xdist it runs in the controller, which is sent every report."""

_IDLE_OPTIONS = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test", "cacheshow")


class PytestPlugin:
    def __init__(self, recording, config):
        self.recording = recording
        self.config = config
        self.folder = in_clone(getattr(config, "rootpath", None) or config.rootdir)
        self.decided = set()
        self.ending = "idle"

    def pytest_sessionstart(self):
        self.ending = "stopped"

    def pytest_collectreport(self, report):
        self.recording.guarded(self.record_file, report)

    def pytest_runtest_logreport(self, report):
        self.recording.guarded(self.record_test, report)

    def pytest_sessionfinish(self, session, exitstatus):
        self.recording.guarded(self.record_ending, session, exitstatus)

    def record_file(self, report):
        if report.failed:
            self.recording.write("unloadable", self.name(report), self.why(report))
        elif report.skipped:
            self.recording.write("skipped", self.name(report))

    def record_test(self, report):
        # An attempt that is retried has the outcome "rerun". A subtest has a context, and counts only if it fails.
        is_verdict = report.skipped or (report.passed and report.when == "call")
        if report.failed or (is_verdict and not hasattr(report, "context")):
            self.decided.add(report.nodeid)
            self.recording.write(report.outcome, self.name(report), self.why(report) if report.failed else "")

    def record_ending(self, session, status):
        asked = len({item.nodeid for item in getattr(session, "items", ())}) or session.testscollected
        if not session.testsfailed and any(getattr(self.config.option, name, None) for name in _IDLE_OPTIONS):
            self.ending = "idle"
        elif status in (0, 1, 5) and len(self.decided) >= asked:
            self.ending = "complete"

    def name(self, report):
        return report.nodeid if self.folder in (None, ".") else f"{self.folder}/{report.nodeid}"

    def why(self, report):
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash is not None:
            return " ".join(crash.message.splitlines()[:2])
        lines = str(report.longrepr).strip().splitlines()
        return " ".join([line[1:] for line in lines if line.startswith("E ")][-2:] or lines[-5:])


def patch_pytest(module):
    prepare = module._prepareconfig

    def _prepareconfig(*arguments, **options):
        if Recording.current is not None:
            return prepare(*arguments, **options)
        recording = Recording()
        try:
            config = prepare(*arguments, **options)
        except BaseException as error:
            recording.guarded(record_broken_conftest, recording, error)
            recording.end("idle" if getattr(error, "code", 1) == 0 else "stopped")
            raise
        recording.guarded(register_plugin, recording, config)
        return config

    module._prepareconfig = _prepareconfig


def register_plugin(recording, config):
    plugin = PytestPlugin(recording, config)
    config.add_cleanup(lambda: recording.end(plugin.ending))
    config.pluginmanager.register(plugin, "autospec-fleet")


def record_broken_conftest(recording, error):
    if type(error).__name__ == "ConftestImportFailure":
        recording.write("unloadable", in_clone(error.path) or "conftest.py", describe(error.__cause__ or error))


PATCHES["_pytest.config"] = patch_pytest
