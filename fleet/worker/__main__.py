"""`python -P -m fleet.worker RUN_FOLDER RUN_LOCK_FD [REPO_LOCK_FD]`"""

import gc
import sys

if __name__ == "__main__":
    # Modules live as long as we do, so searching them for cycles is wasted: while they load, later, and at the exit.
    gc.disable()
    from fleet.worker.main import run

    gc.freeze()
    gc.enable()
    run(*sys.argv[1:])
