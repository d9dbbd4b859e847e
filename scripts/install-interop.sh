#!/usr/bin/env bash
# Builds the programs that tests/interop runs, unless they are cached, and prints their folder.
set -euo pipefail
scripts=$(realpath "$(dirname "$0")")
cd "$scripts/../tests/interop"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton
sum=$(cat go_operator/* etcd/* requirements.txt "$scripts"/{go,install-interop}.sh | sha256sum)
folder=$cache/interop-${sum:0:16}

# build MODULE OUTPUT [LINKER_FLAGS [PACKAGE]]
build() {
    echo "Building $2" >&2
    "$scripts/go.sh" go build -C "$1" -ldflags "-s -w ${3:-}" -o "$folder/$2" "${4:-.}"
}

mkdir -p "$folder"
exec 9>"$cache/interop.lock"
flock 9
if [[ ! -e $folder/complete ]]; then
    /usr/bin/python3 -m venv --clear "$folder/venv"
    "$folder/venv/bin/pip" install --quiet -r requirements.txt >&2
    build go_operator operator-blue "-X main.version=blue"
    build go_operator operator-green "-X main.version=green"
    build etcd etcd
    build etcd etcdctl "" go.etcd.io/etcd/etcdctl/v3
    build etcd etcdutl "" go.etcd.io/etcd/etcdutl/v3
    touch "$folder/complete"
fi
echo "$folder"
