"""Passing a stop on to /autospec-run, which hears of one only through `~/.autospec/stop.flag`.

That flag stops every /autospec-run of the user's, ours or not. So it exists only while one of our live runs has been
asked to stop, and one that we did not write is never lost. Workers, supervisors and `stop` all call `forward_stop`:
it works from files and locks alone, and whichever of them is left keeps the flag right.
"""

from contextlib import suppress
from pathlib import Path

from fleet.model.folders import StateFolder
from fleet.model.units import DAY, MINUTE, show_time
from fleet.process.files import write_atomically
from fleet.process.locks import Lock, is_held
from fleet.process.stopfile import Stop, StopMode, read_stop, requested_stop, stop_text

_REFRESH = MINUTE
"""How often our flag is rewritten. The suite ignores one that is a day old, and a drain can take longer."""


def flag_path() -> Path:
    return Path.home() / ".autospec" / "stop.flag"


def forward_stop(state: StateFolder, now: float) -> str | None:
    """Write, refresh or remove our flag. While a stop is being passed on, returns a sentence that says so."""
    if not state.suite_runs.exists():
        return None
    with suppress(OSError):
        if lock := Lock.take(state.suite_lock, timeout=2):
            with lock:
                return _forward(state, now)
    return None


def flag_in_force(state: StateFolder, now: float) -> str | None:
    """Why no suite run should start, if a flag that the suite obeys is up. The run would be paid for only to exit."""
    flag = flag_path()
    if not (stop := read_stop(flag)) or not _is_obeyed(stop, now):
        return None
    if _is_ours(_read(flag), state):
        return f"{flag} stays in place until a run that was asked to stop has ended."
    return f"{stop.by} stopped the suite at {stop.at}. Delete {flag} to let it run again."


def _is_obeyed(stop: Stop, now: float) -> bool:
    is_fresh = stop.at[:1].isdigit() and stop.at > str(show_time(now - DAY))
    return is_fresh or stop.mode is StopMode.IMMEDIATE


def _forward(state: StateFolder, now: float) -> str | None:
    folders = (state.run(marker.name) for marker in state.suite_runs.iterdir())
    wanted = {requested_stop(folder) for folder in folders if is_held(folder.lock)}
    mode = next((mode for mode in (StopMode.IMMEDIATE, StopMode.GRACEFUL) if mode in wanted), None)
    flag, current = flag_path(), _read(flag_path())
    if (theirs := read_stop(flag)) and not _is_ours(current, state):
        if mode is None or _is_obeyed(theirs, now):
            return mode and f"{flag} was not written by this fleet, so it is left as it is."
        write_atomically(state.suite_flag_displaced, flag.read_bytes())  # Too old to stop anything, and in our way.
        current = ""
    if mode is None:
        if state.suite_flag_displaced.exists():
            write_atomically(flag, state.suite_flag_displaced.read_bytes())
            state.suite_flag_displaced.unlink()
        else:
            flag.unlink(missing_ok=True)
        state.suite_flag_copy.unlink(missing_ok=True)
        return None
    if not current.startswith(mode) or now - flag.stat().st_mtime > _REFRESH:
        text = stop_text(mode, now)
        write_atomically(state.suite_flag_copy, current + text)  # Both, in case we die before the next line.
        flag.parent.mkdir(exist_ok=True)
        write_atomically(flag, text)
    return (
        f"{flag} tells /autospec-run to stop. "
        "Until the fleet's runs have ended, it stops every /autospec-run of this user."
    )


def _is_ours(text: str, state: StateFolder) -> bool:
    return text.count("\n") == 2 and text in _read(state.suite_flag_copy)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""
