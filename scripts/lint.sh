#!/usr/bin/env bash
# lint.sh check BUILD   runs every linter, and fails if any does
# lint.sh format        rewrites the sources in the project's format
set -euo pipefail
cd "$(dirname "$0")/.."

readonly RUFF=0.17.8 MYPY=2.5.0

# sources ARRAY PATHSPEC... fills ARRAY with the files that match and that git does not ignore.
sources() {
    local -n found=$1
    local listing file
    shift
    found=()
    listing=$(git ls-files --cached --others --exclude-standard -- "$@")
    while read -r file; do
        [[ ! -f $file ]] || found+=("$file")
    done <<<"$listing"
}

# python_tool NAME VERSION ARGUMENT... runs a pinned tool from a cached virtual environment.
python_tool() {
    local name=$1 version=$2 venv=${XDG_CACHE_HOME:-$HOME/.cache}/baton/$1-$2
    shift 2
    if [[ ! -x $venv/bin/$name ]]; then
        /usr/bin/python3 -m venv "$venv" && "$venv/bin/pip" install --quiet "$name==$version" ||
            return 1
    fi
    "$venv/bin/$name" "$@"
}

# Files that the build leaves out have no flags to be checked with. The analyzer's default of 225,000
# nodes for each function takes four times as long.
tidy() {
    /usr/bin/python3 -c 'import json, sys; print(*{e["file"] for e in json.load(sys.stdin)}, sep="\n")' \
        <"$1/compile_commands.json" |
        xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p "$1" \
            --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics \
            --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=50000}
}

vet() {
    scripts/go.sh go vet -C "$1" ./... && ! scripts/go.sh gofmt -l "$1" | grep .
}

failed=()
step() {
    local title=$1
    shift
    echo "lint: $title"
    "$@" || failed+=("$title")
}

declare -a c_files shell_files go_modules typed_python
sources c_files '*.c' '*.h'
sources shell_files '*.sh' '*.bash' .ci/run packaging/completion/kubectl_complete-baton
sources go_modules '*go.mod'
sources typed_python '*.py' ':!tests'

case ${1:-} in
format)
    clang-format -i "${c_files[@]}"
    python_tool ruff "$RUFF" check --quiet --select I --fix .
    python_tool ruff "$RUFF" format --quiet .
    for module in "${go_modules[@]}"; do
        scripts/go.sh gofmt -w "$(dirname "$module")"
    done
    ;;
check)
    step clang-format clang-format --dry-run --Werror "${c_files[@]}"
    step "ruff check" python_tool ruff "$RUFF" check --quiet .
    step "ruff format" python_tool ruff "$RUFF" format --quiet --diff .
    step shellcheck shellcheck "${shell_files[@]}"
    for module in "${go_modules[@]}"; do
        # Some modules only pin another's program.
        compgen -G "$(dirname "$module")/*.go" >/dev/null || continue
        step "go vet $module" vet "$(dirname "$module")"
    done
    if ((${#typed_python[@]})); then
        step mypy python_tool mypy "$MYPY" --ignore-missing-imports "${typed_python[@]}"
    fi
    step layers /usr/bin/python3 scripts/check_layers.py "${2:?name the build folder}"
    step clang-tidy tidy "$2"
    if ((${#failed[@]})); then
        printf 'lint: %s failed\n' "${failed[@]}" >&2
        exit 1
    fi
    ;;
*)
    echo "usage: $0 check BUILD | format" >&2
    exit 2
    ;;
esac
