# Stands on PATH before a program, and starts it with the hook. Usage: shim.sh NAME ARGUMENTS...
# Its variables have a prefix because one that the caller has exported would be changed for the program too.
fleet_hooks=${0%/*}
fleet_shims=${fleet_hooks%/*}/bin
fleet_name=$1
shift

# Only what comes after the shims is searched, so that two shims cannot call each other for ever.
fleet_rest=:$PATH:
fleet_rest=${fleet_rest##*":$fleet_shims:"}
fleet_program=$(PATH=${fleet_rest%:} command -v "$fleet_name") || {
    echo "$fleet_name: not found" >&2
    exit 127
}

case $fleet_name in
go) [ "${1-}" != test ] && [ "${1-} ${3-}" != "-C test" ] || . "$fleet_hooks/go_test.sh" ;;
node)
    case ${NODE_OPTIONS-} in
    *"$fleet_hooks"*) ;;
    *) export NODE_OPTIONS="--require \"$fleet_hooks/preload.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
    esac
    ;;
*)
    case ${PYTHONPATH-} in
    "$fleet_hooks"*) ;;
    *) export PYTHONPATH="$fleet_hooks${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    ;;
esac
exec "$fleet_program" "$@"
