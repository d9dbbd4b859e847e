#!/usr/bin/env bash
# run.sh BUILD SECONDS [TARGET...] runs each fuzz target for that long, on one core.
# The inputs that the fuzzers find stay in BUILD/corpus for the next run.
set -euo pipefail
here=$(dirname "$0")
build=$1 seconds=$2
shift 2
(($#)) || mapfile -t all < <(basename -s .c "$here"/*.c)

failed=0
for target in "$@" "${all[@]}"; do
    corpus=$build/corpus/$target log=$build/$target.log count=0
    mkdir -p "$corpus"
    # One seed a line, with printf's escapes.
    while IFS= read -r seed; do
        count=$((count + 1))
        printf '%b' "$seed" >"$corpus/seed-$count"
    done <"$here/seeds/$target.txt"
    if "$build/fuzz_$target" -max_total_time="$seconds" -max_len=2048 -timeout=20 \
        -artifact_prefix="$build/$target-" "$corpus" >"$log" 2>&1; then
        echo "$target: $(tail -n 1 "$log")"
    else
        grep -v '^#[0-9]' "$log" | tail -n 60 >&2
        echo "$target: FAILED. To repeat it, give $build/fuzz_$target the file named above." >&2
        failed=1
    fi
done
exit "$failed"
