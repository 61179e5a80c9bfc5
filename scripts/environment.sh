# Sourced by the other scripts. It needs only git and Python 3.11 or later; $PYTHON chooses the interpreter.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Python 3.11 or later, with its venv module, was not found. Install it, or name it in \$PYTHON." >&2
    return 1
}

# make_environment FOLDER: an empty virtual environment.
make_environment() {
    "$(find_python)" -m venv --clear "$1"
}

# install FOLDER PIP_ARGUMENTS...: at the versions that the tests were last run with.
install() {
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$root/constraints.txt" "${@:2}"
}

# use_environment FOLDER EXTRA: put the project on PATH, installing it only if its requirements changed.
use_environment() {
    local folder=$root/$1 wanted
    wanted=$({ echo "$root" && cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
    if [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing into $1 ..." >&2
        make_environment "$folder"
        install "$folder" --editable "$root[$2]"
        echo "$wanted" >"$folder/installed"
    fi
    export PATH=$folder/bin:$PATH
}
