import os
import pty
import termios
from contextlib import suppress


def on_terminal(fleet, *arguments, on_output=lambda process, output: None):
    """The exit code and output of a command that has a controlling terminal, on which git could prompt.

    Any bytes that `on_output` returns are typed.
    """
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 140))
    take_terminal = f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0'
    env = {**fleet.env, "TERM": "xterm"}
    argv = ["sh", "-c", take_terminal, "sh", "autospec-fleet", *arguments]
    process = fleet.spawn(argv, env=env, stdout=theirs)
    os.close(theirs)
    output = b""
    with suppress(OSError):
        while chunk := os.read(ours, 65536):
            output += chunk
            if isinstance(typed := on_output(process, output.decode(errors="replace")), bytes):
                os.write(ours, typed)
    os.close(ours)
    return process.wait(), output.decode()


def answering(reply):
    """An `on_output` that gives this reply to every question."""
    return lambda process, output: f"{reply}\n".encode() if output.endswith("[Y/n]: ") else None
