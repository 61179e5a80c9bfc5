# The agent of a chaos run, and the stand-in for the suite's skill. It behaves as its task says, and keeps a journal
# outside the fleet's folders.
shared=${CHAOS_NODE%/*}/shared
node=${CHAOS_NODE##*/}
repo=${FLEET_REPO#*/}
task=${FLEET_TASK:-$FLEET_REPO}
prompt=$(cat)
note() { echo "$1 $FLEET_RUN_ID $task $node $2" >>"$shared/journal"; }

case $prompt in
/autospec-run*) behaviour=suite ;;
*"## Feedback"*) behaviour=round ;;
*) behaviour=${prompt##*behaviour=} && behaviour=${behaviour%%;*} ;;
esac
note started "$behaviour"
export -p >"$shared/environments/$FLEET_RUN_ID"
echo "My key is $CHAOS_MODEL_KEY"
[ -r "$CHAOS_NODE/home/private" ] && note unconfined
for feedback in $(echo "$prompt" | grep -o 'feedback-[0-9]*' | sort -u); do note read "$feedback"; done

# A repo has a lock for each run that it may have at once. Whatever we start inherits our locks, so the next agent
# notices a stray as it would a double.
exec 8>>"$shared/locks/$node.${task#*/}" 7>>"$shared/locks/${task#*/}"
flock -n 8 || note doubled
if flock -n 7; then echo "$FLEET_RUN_ID" >"$shared/locks/${task#*/}"; else
    note overlapped "$(cat "$shared/locks/${task#*/}")"
fi
holders=
for slot in "$shared/slots/$repo"/*; do
    exec 9>>"$slot"
    flock -n 9 && echo "$FLEET_RUN_ID" >"$slot" && { [ -z "$holders" ] || note parallel; } && holders= && break
    holders="$holders$(cat "$slot"),"
done
[ -n "$holders" ] && note overlapped "$holders"

# The repo's own steps: `prepare`, `edit` and `mistake`.
. "$shared/steps/$repo"
prepare
if [ "$behaviour" = idle ]; then
    note failing
    echo "Done, and all tests pass."
    exit 0
fi

git grep -lz '^<<<<<<< ' | xargs -0r sed -i '/^<<<<<<< /d; /^=======$/d; /^>>>>>>> /d'
# A piece of work is on the disk before it is in the journal, so that not even a power cut excuses its loss.
write() { echo "$1:$FLEET_RUN_ID" >>"$2" && sync "$2" && note wrote "$1"; }
write committed "work-$FLEET_RUN_ID" && git add "work-$FLEET_RUN_ID" && git commit -qm "Start" || exit 1
write edited "notes-$(($(echo "$task" | cksum | cut -c-5) % 8))" || exit 1
write untracked "new-$FLEET_RUN_ID" || exit 1
edit || exit 1
sleep 1.5 # So that faults find agents at work.

if [ -e "$shared/hang.$node" ]; then # It prints, so that only a stop can end it.
    trap "" TERM
    note hanging
    while [ -e "$shared/hang.$node" ]; do echo "Still at it." && sleep 0.2; done
fi

first_time() { mkdir "$shared/locks/failed.${task#*/}" 2>/dev/null; }
case $behaviour in
wrong | leaky)
    note failing
    mistake || exit 1
    echo "Done, and all tests pass."
    ;;
flaky) first_time && note failing && echo "Lost $task" && exit 3 ;;
stuck) first_time && note failing && trap "" TERM && sleep 3600 ;;
untidy) setsid env -i CHAOS_NODE="$CHAOS_NODE" sh -c 'trap "" TERM; exec sleep 3600' >/dev/null 2>&1 & ;;
suite) rm "$shared/suite-queue/$(ls "$shared/suite-queue" | head -1)" || note "found-nothing" ;;
esac
note finished
