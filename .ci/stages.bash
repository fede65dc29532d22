#!/bin/bash
# Sourced by .ci/run. It runs stages, some side by side, and ends with a table of their times.

records=$(mktemp -d)
names=()
declare -A began=() running=()

# Usage: timed RECORD COMMAND...
timed() {
    local record=$1 status=0 TIMEFORMAT='%0R %0U %0S'
    shift
    # In a shell of its own, or it would be charged for a stage that ends beside it.
    (time "$@" 2>&3 3>&-) 3>&2 2>"$record.time" || status=$?
    echo "$status" >"$record.status"
    return "$status"
}

begin() {
    local name
    # One that has failed in the background ends the run before the next begins.
    for name in "${!running[@]}"; do
        [[ ! -e $records/$name.status ]] || await "$name"
    done
    names+=("$1")
    began[$1]=$SECONDS
}

# Usage: stage NAME COMMAND...
stage() {
    begin "$1"
    printf '\n=== %s\n' "$1"
    timed "$records/$1" "${@:2}"
}

# Like `stage`, in the background. `await` shows its output.
beside() {
    begin "$1"
    setsid bash -c "$(declare -f timed);"' timed "$@"' bash "$records/$1" "${@:2}" >"$records/$1.log" 2>&1 &
    running[$1]=$!
}

# Like `beside`, on CPU time that nothing else wants. Where Linux shares the CPUs out by session,
# a process's own niceness does not count against the tests' jobs, and its session's does.
when_idle() {
    beside "$1" sh -c 'echo 19 2>/dev/null >/proc/self/autogroup; exec nice -n 19 "$@"' sh "${@:2}"
}

await() {
    [[ -v running[$1] ]] || return 0
    local status=0
    wait "${running[$1]}" || status=$?
    unset "running[$1]"
    printf '\n=== %s\n' "$1"
    cat "$records/$1.log"
    return "$status"
}

print_table() {
    local name wall user system cpu result row='%-16s %9s %8s %7s  %s\n'
    # shellcheck disable=SC2059 # the format is ours
    printf "\n$row" stage 'began (s)' 'took (s)' 'CPU (s)' result
    for name in "${names[@]}"; do
        wall=$((SECONDS - began[$name])) cpu=- result='cut short'
        if [[ -s $records/$name.status ]]; then
            read -r wall user system < <(tail -n 1 "$records/$name.time")
            cpu=$((user + system)) result=FAILED
            [[ $(<"$records/$name.status") != 0 ]] || result=passed
        fi
        # shellcheck disable=SC2059
        printf "$row" "$name" "${began[$name]}" "$wall" "$cpu" "$result"
    done
    printf '%-16s %18s\n' all "$SECONDS"
}

finish() {
    local name
    for name in "${!running[@]}"; do
        if [[ -e $records/$name.status ]]; then
            await "$name" || true
        else
            kill -- "-${running[$name]}" 2>/dev/null || true
        fi
    done
    print_table
    rm -r "$records"
}
trap finish EXIT
