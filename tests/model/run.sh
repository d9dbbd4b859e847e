#!/usr/bin/env bash
# Checks each model exhaustively, and then that it fails without each protection.
set -euo pipefail
models=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# search MODEL MACRO OPTIMISATION leaves the verifier's report in the file "report".
search() {
    spin "-D$2" -a "$models/$1.pml" >/dev/null
    cc -w "$3" -DSAFETY -DNOREDUCE -DMEMLIM=2048 -o pan pan.c
    ./pan -m4000000 -w24 -n >report || true
}

unexpected() {
    cat report >&2
    echo "model: $1" >&2
    exit 1
}

# holds MODEL OPTIMISATION PROMISES
holds() {
    search "$1" WHOLE "$2"
    if ! grep -q 'errors: 0' report || grep -qE 'too small|not completed' report; then
        unexpected "$3 do not hold, or the search was cut short"
    fi
    echo "$3 hold in $(awk '/states, stored/ { print $1 }' report) states"
}

# breaks MODEL MACRO PROMISE WORD, where only that promise's assertion has the word.
breaks() {
    search "$1" "$2" -O0
    grep -q "assertion violated.*$4" report || unexpected "$2 does not break $3"
    echo "$2 breaks $3, as it must"
}

holds restart -O0 "H5 and the landing of rightful deletes"
breaks restart NO_RESTART_BEFORE_RETURN H5 teardown
breaks restart NO_REFUSAL_AFTER_DELETED H5 '\(teardown\|sweep\)'
breaks restart NO_REFUSAL_AFTER_LIST H5 sweep
breaks restart NO_RECORD H5 '\(teardown\|sweep\)'
breaks restart NO_RESTART_AFTER_REFUSAL "the landing of rightful deletes" obsolete

holds handoff -O2 "H1 and H3"
for macro in NO_FENCE NO_DRAIN NO_TAKEOVER_WAIT NO_RELIST; do
    breaks handoff "$macro" H1 writer
done
breaks handoff NO_NUDGE H3 unreconciled
