"""`python -P -m fleet.worker RUN_FOLDER RUN_LOCK_FD [REPO_LOCK_FD]`"""

import sys

from fleet.worker.main import run

if __name__ == "__main__":
    run(*sys.argv[1:])
