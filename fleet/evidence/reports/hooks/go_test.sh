# The shim's part for `go test`, and for no other command of Go: it has each test binary started through go_exec.sh.
# A command's own -exec outranks this one. Since the path is new each time, no result comes from Go's cache.
fleet_settings=$("$fleet_program" env GOOS GOARCH GOHOSTOS GOHOSTARCH GOFLAGS 2>/dev/null) || return 0
{
    read -r fleet_os
    read -r fleet_arch
    read -r fleet_host_os
    read -r fleet_host_arch
    read -r fleet_flags || true
} <<END
$fleet_settings
END
[ "$fleet_os/$fleet_arch" = "$fleet_host_os/$fleet_host_arch" ] || return 0
case " $fleet_flags $* " in
*" -exec"* | *" --exec"* | *" -c "* | *" -n "* | *" -list"* | *" -h "*) return 0 ;;
esac

fleet_exec="'-exec=/bin/sh \"$fleet_hooks/go_exec.sh\"'"
fleet_events=$(mktemp "${fleet_hooks%/*}/events/go-XXXXXXXX" 2>/dev/null) || return 0
fleet_status=0
FLEET_GOFLAGS=${GOFLAGS-} GOFLAGS="$fleet_exec $fleet_flags" "$fleet_program" "$@" || fleet_status=$?
case $fleet_status/" $fleet_flags $* " in
0/*) printf 'complete\t\t\n' >"$fleet_events" ;;
*-failfast*) ;;
1/*) ! grep -qrs '^exit [^0]' "${fleet_hooks%/*}/go" || printf 'complete\t\t\n' >"$fleet_events" ;; # A package says the rest.
esac
exit $fleet_status
