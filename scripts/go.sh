#!/usr/bin/env bash
# go.sh go|gofmt ARGUMENT...
# Runs a Go tool: the one on PATH if it is new enough, else conda-forge's.
set -euo pipefail

readonly MINOR=26
cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton
conda_go=$cache/go-1.$MINOR
export GOTOOLCHAIN=local CGO_ENABLED=0
# Unoptimised code compiles much faster. Builds and vet have the same flags, to share Go's cache.
export GOFLAGS="-buildvcs=false '-gcflags=all=-N -l -dwarf=false'"

suits() {
    [[ $("$1" env GOVERSION 2>/dev/null) =~ ^go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= MINOR))
}

go=go
if ! suits "$go"; then
    go=$conda_go/bin/go
    mkdir -p "$cache"
    exec 9>"$cache/go.lock"
    flock 9
    if ! suits "$go"; then
        client=$(type -P micromamba mamba conda | head -n 1) || true
        if [[ ! $client ]]; then
            echo "Put Go 1.$MINOR or later on PATH, or micromamba to install it with." >&2
            exit 1
        fi
        echo "Installing Go 1.$MINOR from conda-forge" >&2
        rm -rf "$conda_go"
        "$client" create -q -y -p "$conda_go" --override-channels -c conda-forge \
            "go-nocgo=1.$MINOR" >&2
    fi
    exec 9>&-
fi
exec "$("$go" env GOROOT)/bin/$1" "${@:2}"
