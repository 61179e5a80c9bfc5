"""Making a command clean up after itself, however it is told to end."""

import signal


def interrupt_on_any_signal() -> None:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that no worker of a rehearsal is left running."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
