"""The first program inside a sandbox. It opens the proxy's ports there, hands them out, and becomes the command.

It runs before every step, so it imports only modules that are built into Python. `os`, `socket` and `signal` would
double its time, from 20 ms to 40.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys


def main(channel: int) -> None:
    with open(channel, "rb", closefd=False) as request:
        addresses, links, cwd, programs, command, env = marshal.load(request)
    posix.set_inheritable(channel, False)  # Its closing tells the worker that the command has started.
    listeners = [listen(host, port) for host, port in addresses]
    descriptors = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    worker = _socket.socket(fileno=channel)
    worker.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    for name, target in links:
        link(name, target)
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores them, and the command would inherit that.
        _signal.signal(number, _signal.SIG_DFL)
    worker.sendall(str(execute(cwd, programs, command, env)).encode())


def listen(host: str, port: int) -> _socket.socket:
    listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
    try:
        listener.bind((host.encode(), port))  # As text, the address would load the IDNA codec.
    except OSError as error:
        remedy = "Move that server to a port from 1024 up" if port < 1024 else error.strerror
        sys.exit(f"port {port} of {host} cannot be forwarded into the sandbox. {remedy}")
    listener.listen(_socket.SOMAXCONN)
    return listener


def link(name: bytes, target: bytes) -> None:
    """Make a link, in place of whatever an earlier command left there. It is made in here, since that may be a link."""
    import os
    import shutil

    os.makedirs(os.path.dirname(name), exist_ok=True)
    shutil.rmtree(name, ignore_errors=True)
    if os.path.lexists(name):
        os.unlink(name)
    os.symlink(target, name)


def execute(cwd: bytes, programs: list[bytes], command: list[bytes], env: dict[bytes, bytes]) -> int | None:
    """Become the first of the programs that can be run. If none can, return the most telling error number."""
    errors = []
    for program in programs:
        try:
            posix.chdir(cwd)
            posix.execve(program, command, env)
        except OSError as error:
            errors.append(error)
    return next(
        (error for error in errors if not isinstance(error, FileNotFoundError | NotADirectoryError)), errors[-1]
    ).errno


if __name__ == "__main__":
    main(int(sys.argv[1]))
