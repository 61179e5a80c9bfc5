# Runs one package's test binary verbosely, and keeps a copy of its output for `go.py`. Usage: go_exec.sh BINARY FLAGS...
fleet_hooks=${0%/*}
fleet_scratch=${fleet_hooks%/*}

# Give the tests the environment that they would have had, so that a runner that they start is not recorded.
fleet_hide() {
    eval "fleet_value=\${$1-}"
    case $fleet_value in
    "$2") unset "$1" ;;
    *"$2$3"*) export "$1=${fleet_value%%"$2$3"*}${fleet_value#*"$2$3"}" ;;
    esac
}
fleet_hide PATH "$fleet_scratch/bin" :
fleet_hide PYTHONPATH "$fleet_hooks" :
fleet_hide NODE_OPTIONS "--require \"$fleet_hooks/preload.cjs\"" " "
if [ -n "$FLEET_GOFLAGS" ]; then GOFLAGS=$FLEET_GOFLAGS; else unset GOFLAGS; fi
unset FLEET_GOFLAGS

fleet_log=$(mktemp "$fleet_scratch/go/XXXXXXXX" 2>/dev/null) || exec "$@"
fleet_binary=$1
shift
case " $* " in
*" -test.v=true "* | *" -test.v=test2json "* | *" -test.v "*) fleet_noise= ;;
*" -test.v=false "*) echo quiet >"$fleet_log" && exec "$fleet_binary" "$@" ;;
*)
    if grep -qs 'testing\.Verbose()' ./*.go; then
        echo quiet >"$fleet_log"
        exec "$fleet_binary" "$@"
    fi
    set -- -test.v=true "$@"
    fleet_noise='/^=== (RUN|PAUSE|CONT|NAME) /d; /^ *--- (PASS|SKIP): /d'
    ;;
esac

pwd -P >"$fleet_log"
exec 4>&1
fleet_status=$(
    {
        {
            "$fleet_binary" "$@" 2>&1 3>&- 4>&-
            echo $? >&3
        } | tee -a "$fleet_log" | LC_ALL=C sed -E "$fleet_noise" >&4
    } 3>&1
)
printf '\nexit %s\n' "$fleet_status" >>"$fleet_log"
exit "$fleet_status"
