def hook(remote, name, script):
    """Give a remote a git hook, and return its path."""
    path = remote.path / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def task_hook(remote, name, script):
    """Give a remote a hook that lets the fleet's trial push through. The script has `$old`, `$new` and `$ref`."""
    return hook(remote, name, f"read old new ref; case $ref in */task-0*) exit 0; esac\n{script}")
