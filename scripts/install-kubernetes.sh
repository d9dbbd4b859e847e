#!/usr/bin/env bash
# Links the programs of the test cluster into ${XDG_CACHE_HOME:-~/.cache}/baton/{current,previous}.
# Each comes from KUBEBUILDER_ASSETS or PATH if its version is right, else from conda-forge if a
# conda client is present, else from its makers' release.
set -euo pipefail

readonly CURRENT=1.34.3 PREVIOUS=1.33.4 ETCD_RELEASE=3.6.4
cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton

# suits PATH VERSION. Any etcd from 3.4 on will do.
suits() {
    local path=$1 version=$2
    [[ -f $path && -x $path ]] || return 1
    case ${path##*/} in
    etcd) [[ $("$path" --version 2>/dev/null) =~ Version:\ 3\.([4-9]|[1-9][0-9])\. ]] ;;
    kubectl) [[ $("$path" version --client 2>/dev/null) =~ Client\ Version:\ v"$version"([^0-9]|$) ]] ;;
    *) [[ $("$path" --version 2>/dev/null) =~ v"$version"([^0-9]|$) ]] ;;
    esac
}

find_installed() {
    local program=$1 version=$2 path
    for path in "${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS/$program}" \
        "$(command -v "$program" || true)" "$cache/conda-$version/bin/$program"; do
        if suits "$path" "$version"; then
            realpath -s "$path"
            return
        fi
    done
    return 1
}

from_conda_forge() {
    local version=$1 client packages
    client=$(type -P micromamba mamba conda | head -n 1) || true
    [[ $client ]] || return 1
    packages=("kubernetes-server=$version")
    [[ $version != "$CURRENT" ]] || packages+=("kubernetes-client=$version" etcd)
    echo "Installing ${packages[*]} from conda-forge" >&2
    rm -rf "$cache/conda-$version"
    "$client" create -q -y -p "$cache/conda-$version" --override-channels -c conda-forge \
        "${packages[@]}" >&2
}

# download URL CHECKSUMS_URL FILE. The checksums are either one bare sum or a sha256sum listing.
download() {
    local url=$1 checksums=$2 file=$3 sum
    echo "Downloading $url" >&2
    sum=$(curl -fsSL --retry 3 "$checksums" |
        awk -v name="${url##*/}" 'NF == 1 || $2 == name { print $1 }') &&
        curl -fsSL --retry 3 -o "$file.part" "$url" &&
        sha256sum --check --quiet <<<"$sum  $file.part" >&2 &&
        mv "$file.part" "$file"
}

from_release() {
    local program=$1 version=$2 folder=$cache/release-$2 arch url name
    case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64) arch=arm64 ;;
    *) arch=$(uname -m) ;;
    esac
    mkdir -p "$folder"
    if [[ $program == etcd ]]; then
        name=etcd-v$ETCD_RELEASE-linux-$arch
        url=https://github.com/etcd-io/etcd/releases/download/v$ETCD_RELEASE
        download "$url/$name.tar.gz" "$url/SHA256SUMS" "$folder/etcd.tar.gz" || return 1
        tar -xzf "$folder/etcd.tar.gz" -C "$folder" --strip-components=1 "$name/etcd" || return 1
        rm "$folder/etcd.tar.gz"
    else
        url=https://dl.k8s.io/release/v$version/bin/linux/$arch/$program
        download "$url" "$url.sha256" "$folder/$program" || return 1
    fi
    chmod +x "$folder/$program" && echo "$folder/$program"
}

# provide ALIAS VERSION PROGRAM...
provide() {
    local alias=$1 version=$2 folder=$cache/kubernetes-$2 program path
    shift 2
    mkdir -p "$folder"
    for program in "$@"; do
        [[ ! -x $folder/$program ]] || continue
        if ! path=$(find_installed "$program" "$version" ||
            { from_conda_forge "$version" && find_installed "$program" "$version"; } ||
            from_release "$program" "$version"); then
            echo "Cannot get $program for Kubernetes $version." \
                "Put it on PATH or in the folder that KUBEBUILDER_ASSETS names." >&2
            exit 1
        fi
        ln -sfn "$path" "$folder/$program"
    done
    [[ $(readlink "$cache/$alias") == "$folder" ]] || ln -sfn "$folder" "$cache/$alias"
}

mkdir -p "$cache"
exec 9>"$cache/kubernetes.lock"
flock 9
provide current "$CURRENT" kube-apiserver kube-controller-manager kube-scheduler kubectl etcd
provide previous "$PREVIOUS" kube-apiserver kube-controller-manager kube-scheduler
