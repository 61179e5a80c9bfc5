"""The hook for unittest, and for whatever uses its TextTestRunner."""

import os
import sys

_UNITTEST_VERDICTS = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class UnittestRecording(Recording):
    is_running = False
    ending = None

    def watch(self, result):
        for method in _UNITTEST_VERDICTS:
            setattr(result, method, self.listener(method, getattr(result, method)))

    def listener(self, method, original):
        def listen(*arguments, **options):
            self.guarded(self.record, method, *arguments, *options.values())
            return original(*arguments, **options)

        return listen

    def record(self, method, test, *details):
        error = details[-1] if details else None
        if method == "addSubTest" and error is None:
            return
        word = _UNITTEST_VERDICTS[method]
        kind = type(test).__name__
        name = (test.test_case if kind == "_SubTest" else test).id()
        if kind in ("_FailedTest", "ModuleSkipped"):
            name = test._testMethodName
        if "__main__." in name:
            script = in_clone(sys.modules["__main__"].__file__) or "__main__"
            name = name.replace("__main__.", os.path.splitext(script)[0].replace(os.sep, ".") + ".")
        lines = describe(error[1]).strip().splitlines() if word == "failed" and error else []
        if word == "failed" and kind in ("_FailedTest", "_ErrorHolder"):
            self.write("unloadable", name, "".join(lines[-1:]))
        else:
            self.write(word, name, " ".join(lines[:2]))


def patch_unittest_runner(module):
    original = module.TextTestRunner.run

    def run(self, test):
        outer = Recording.current
        if outer is not None and getattr(outer, "is_running", True):
            return original(self, test)
        recording = outer or UnittestRecording()
        recording.is_running, recording.ending = True, "stopped"
        make_result = self._makeResult

        def make_watched_result():
            del self._makeResult
            result = make_result()
            recording.guarded(recording.watch, result)
            return result

        self._makeResult = make_watched_result
        try:
            result = original(self, test)
            if not getattr(result, "shouldStop", False) or recording.guarded(ran_all, result, test):
                recording.ending = "complete"
            return result
        finally:
            recording.is_running = False
            if outer is None:
                recording.end(recording.ending)

    module.TextTestRunner.run = run


def ran_all(result, suite):
    return result.testsRun >= suite.countTestCases()


def patch_unittest_main(module):
    """Start recording before the tests are imported, which can fail or end the process."""
    original = module.TestProgram.__init__

    def start(self, *arguments, **options):
        if Recording.current is not None:
            return original(self, *arguments, **options)
        recording = UnittestRecording()
        try:
            return original(self, *arguments, **options)
        except SyntaxError as error:
            recording.write("unloadable", in_clone(error.filename or ".") or "unittest", describe(error))
            raise
        finally:
            # Tests that were loaded and never seen were run by a runner that we do not know.
            is_idle = hasattr(self, "test") or {"-h", "--help"} & set(sys.argv)
            recording.end(recording.ending or ("idle" if is_idle else "stopped"))

    module.TestProgram.__init__ = start


PATCHES["unittest.runner"] = patch_unittest_runner
PATCHES["unittest.main"] = patch_unittest_main
