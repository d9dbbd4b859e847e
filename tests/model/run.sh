#!/usr/bin/env bash
# Checks handoff.pml exhaustively, and then that it fails without each protection.
set -euo pipefail
model=$(realpath "$(dirname "$0")/handoff.pml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# search MACRO OPTIMISATION leaves the verifier's report in the file "report".
search() {
    spin "-D$1" -a "$model" >/dev/null
    cc -w "$2" -DSAFETY -DNOREDUCE -DMEMLIM=2048 -o pan pan.c
    ./pan -m4000000 -w24 -n >report || true
}

unexpected() {
    cat report >&2
    echo "model: $1" >&2
    exit 1
}

search WHOLE -O2
if ! grep -q 'errors: 0' report || grep -qE 'too small|not completed' report; then
    unexpected "H1 or H3 does not hold, or the search was cut short"
fi
echo "H1 and H3 hold in $(awk '/states, stored/ { print $1 }' report) states"

for variant in NO_FENCE:H1 NO_DRAIN:H1 NO_TAKEOVER_WAIT:H1 NO_RELIST:H1 NO_NUDGE:H3; do
    macro=${variant%:*} promise=${variant#*:}
    search "$macro" -O0
    # Only H1's assertion names the writer.
    [[ $promise == H1 ]] && word=writer || word=unreconciled
    grep -q "assertion violated.*$word" report || unexpected "$macro does not break $promise"
    echo "$macro breaks $promise, as it must"
done
