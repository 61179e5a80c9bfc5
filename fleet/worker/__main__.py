"""`python -P -m fleet.worker RUN_FOLDER RUN_LOCK_FD REPO_LOCK_FD`"""

import sys

from fleet.worker.lean import defer_seldom_used_modules

if __name__ == "__main__":
    defer_seldom_used_modules()
    from fleet.worker.main import run

    run(*sys.argv[1:])
