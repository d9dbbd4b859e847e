#!/usr/bin/env bash
# Links the programs of the test cluster into ${XDG_CACHE_HOME:-~/.cache}/baton/{current,previous}.
# Each comes from KUBEBUILDER_ASSETS or PATH if its version is right, else from conda-forge if a
# conda client is present, else from its makers' release.
# With the argument "tools", it also links helm, prometheus and promtool into baton/tools.
set -euo pipefail

readonly CURRENT=1.34.3 PREVIOUS=1.33.4 ETCD_RELEASE=3.6.4 HELM=4.2.0 PROMETHEUS_RELEASE=3.5.0
cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton

# suits PATH VERSION. Any etcd from 3.4 on will do, and any prometheus or promtool.
suits() {
    local path=$1 version=$2
    [[ -f $path && -x $path ]] || return 1
    case ${path##*/} in
    etcd) [[ $("$path" --version 2>/dev/null) =~ Version:\ 3\.([4-9]|[1-9][0-9])\. ]] ;;
    kubectl) [[ $("$path" version --client 2>/dev/null) =~ Client\ Version:\ v"$version"([^0-9]|$) ]] ;;
    helm) [[ $("$path" version --short 2>/dev/null) =~ ^v"$version"([^0-9]|$) ]] ;;
    prometheus | promtool) "$path" --version &>/dev/null ;;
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
    local program=$1 version=$2 client packages
    client=$(type -P micromamba mamba conda | head -n 1) || true
    # Its prometheus has no promtool, so both come from the system's packages.
    [[ $client && $program != prom* ]] || return 1
    packages=("kubernetes-server=$version")
    [[ $version != "$CURRENT" ]] || packages+=("kubernetes-client=$version" etcd)
    [[ $program != helm ]] || packages=("kubernetes-helm=$version")
    echo "Installing ${packages[*]} from conda-forge" >&2
    rm -rf "$cache/conda-$version"
    "$client" create -q -y -p "$cache/conda-$version" --override-channels -c conda-forge \
        "${packages[@]}" >&2
}

# The package is unpacked and not installed, since installing it would start a server.
from_apt() (
    local program=$1 options
    type -P apt-get >/dev/null && work=$(mktemp -d) && cd "$work" || return 1
    trap 'rm -rf "$work"' EXIT
    echo "Unpacking $program from the system's packages" >&2
    options=(-qq -o "Dir::State::Lists=$work" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" update >&2
    # Newer systems give promtool a package of its own.
    { apt-get "${options[@]}" download "$program" 2>/dev/null ||
        apt-get "${options[@]}" download prometheus; } >&2 &&
        dpkg-deb --extract ./*.deb . &&
        install -D "usr/bin/$program" "$cache/apt/$program" && echo "$cache/apt/$program"
)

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

# unpack URL CHECKSUMS_URL FOLDER MEMBER
unpack() {
    download "$1" "$2" "$3/archive.tar.gz" &&
        tar -xzf "$3/archive.tar.gz" -C "$3" --strip-components=1 "$4" && rm "$3/archive.tar.gz"
}

from_release() {
    local program=$1 version=$2 folder=$cache/release-$2 arch url name
    case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64) arch=arm64 ;;
    *) arch=$(uname -m) ;;
    esac
    mkdir -p "$folder"
    case $program in
    etcd)
        name=etcd-v$ETCD_RELEASE-linux-$arch
        url=https://github.com/etcd-io/etcd/releases/download/v$ETCD_RELEASE
        unpack "$url/$name.tar.gz" "$url/SHA256SUMS" "$folder" "$name/etcd"
        ;;
    helm)
        url=https://get.helm.sh/helm-v$version-linux-$arch.tar.gz
        unpack "$url" "$url.sha256sum" "$folder" "linux-$arch/helm"
        ;;
    prometheus | promtool)
        name=prometheus-$version.linux-$arch
        url=https://github.com/prometheus/prometheus/releases/download/v$version
        unpack "$url/$name.tar.gz" "$url/sha256sums.txt" "$folder" "$name/$program"
        ;;
    *)
        url=https://dl.k8s.io/release/v$version/bin/linux/$arch/$program
        download "$url" "$url.sha256" "$folder/$program"
        ;;
    esac || return 1
    chmod +x "$folder/$program" && echo "$folder/$program"
}

# link FOLDER VERSION PROGRAM
link() {
    local folder=$1 version=$2 program=$3 path
    [[ ! -x $folder/$program ]] || return 0
    if ! path=$(find_installed "$program" "$version" ||
        { from_conda_forge "$program" "$version" && find_installed "$program" "$version"; } ||
        { [[ $program == prom* ]] && from_apt "$program"; } ||
        from_release "$program" "$version"); then
        echo "Cannot get $program for release $version." \
            "Put it on PATH or in the folder that KUBEBUILDER_ASSETS names." >&2
        exit 1
    fi
    mkdir -p "$folder"
    ln -sfn "$path" "$folder/$program"
}

# provide ALIAS VERSION PROGRAM...
provide() {
    local alias=$1 version=$2 folder=$cache/kubernetes-$2 program
    shift 2
    for program in "$@"; do
        link "$folder" "$version" "$program"
    done
    [[ $(readlink "$cache/$alias") == "$folder" ]] || ln -sfn "$folder" "$cache/$alias"
}

mkdir -p "$cache"
exec 9>"$cache/kubernetes.lock"
flock 9
provide current "$CURRENT" kube-apiserver kube-controller-manager kube-scheduler kubectl etcd
provide previous "$PREVIOUS" kube-apiserver kube-controller-manager kube-scheduler
if [[ ${1:-} == tools ]]; then
    link "$cache/tools" "$HELM" helm
    link "$cache/tools" "$PROMETHEUS_RELEASE" prometheus
    link "$cache/tools" "$PROMETHEUS_RELEASE" promtool
fi
