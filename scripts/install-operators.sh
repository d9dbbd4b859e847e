#!/usr/bin/env bash
# install-operators.sh [WORD]
# Builds the releases in tests/operators/releases whose names have WORD in them, unless they are
# cached. Each gets a folder in baton/operators, with its program and its published manifest.
# It also builds an etcd that is new enough for the streaming lists that these operators ask for,
# and a program that applies manifests with Flux's library, and fetches the sources whose CRDs
# test_group_moves.py uses.
set -euo pipefail
scripts=$(realpath "$(dirname "$0")")
cd "$scripts/../tests/operators/releases"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton

go() {
    "$scripts/go.sh" go "$@"
}

# build RELEASE FOLDER
build() (
    local release=$1 folder=$2 version=${1##*-} package source program flags=
    cd "$release"
    package=$(go list tool)
    source=$(go list -f '{{.Module.Dir}}' "$package")
    case $release in
    cloudnative-pg-*)
        program=manager
        ln -s "$source/releases/cnpg-$version.yaml" "$folder/manifest.yaml"
        ;;
    prometheus-operator-*)
        program=operator
        flags="-X github.com/prometheus/common/version.Version=$version"
        ln -s "$source/bundle.yaml" "$folder/manifest.yaml"
        ;;
    kuberay-*)
        program=manager
        "$cache/current/kubectl" kustomize "$source/config/default" >"$folder/manifest.yaml"
        ;;
    esac
    go build -ldflags "-s -w $flags" -o "$folder/$program" "$package"
)

"$scripts/install-kubernetes.sh"
mkdir -p "$cache/operators"
exec 9>"$cache/operators.lock"
flock 9
go build -C ../../interop/etcd -ldflags "-s -w" -o "$cache/operators/etcd/etcd" .
go build -C ../flux_apply -ldflags "-s -w" -o "$cache/operators/flux-apply" .
if [[ group_moves == *"${1:-}"* ]]; then
    for module in traefik/traefik/v2@v2.11.2 jetstack/cert-manager@v0.1{0.1,1.0}; do
        go mod download -C / "github.com/$module"
        name=$(cut -d/ -f2 <<<"${module%@*}")-${module#*@v}
        ln -sfn "$(go env GOMODCACHE)/github.com/$module" "$cache/operators/source-$name"
    done
fi
shopt -s nullglob
word=${1:-}
[[ $word != flux && $word != olm ]] || word=cloudnative-pg # These installers upgrade that one.
for release in *"$word"*; do
    folder=$cache/operators/$release
    sum=$(cat "$release"/go.* "$scripts"/{go,install-operators}.sh | sha256sum)
    if [[ ! -e $folder/manifest.yaml || ! -e $folder/sum || $(<"$folder/sum") != "$sum" ]]; then
        echo "Building $release" >&2
        rm -rf "$folder"
        mkdir "$folder"
        build "$release" "$folder"
        echo "$sum" >"$folder/sum"
    fi
done
