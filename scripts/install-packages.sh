#!/usr/bin/env bash
# Installs the missing system packages of the named groups, which are listed below.
set -euo pipefail

declare -A groups=(
    [build]="build-essential cmake ninja-build pkg-config libcurl4-openssl-dev libevent-dev
             libnghttp2-dev libssl-dev libjansson-dev libyaml-dev"
    [package]="dpkg-dev file"
    [image]="ca-certificates dash python3 tzdata util-linux"
    [package-test]="bash-completion fish git man-db skopeo zsh"
    [cluster]="ca-certificates curl openssl python3 python3-yaml util-linux"
    [test]="apache2-utils docker-registry libcmocka-dev python3-pytest python3-pytest-xdist tzdata"
    [interop]="mount python3-venv"
    [operators]="iproute2"
    [vm]="cpio e2fsprogs iproute2 mmdebstrap qemu-system-x86"
    [fuzz]="clang libclang-rt-dev"
    [model]="build-essential spin"
    [lint]="clang-format clang-tidy git python3-venv shellcheck"
)

wanted=()
for group in "$@"; do
    for package in ${groups[$group]:?is not a package group}; do
        wanted+=("$package")
    done
done

if ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt. Going on as if it had its equivalents of: ${wanted[*]}" >&2
    exit 0
fi

installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "${wanted[@]}" 2>/dev/null || true)
missing=()
for package in "${wanted[@]}"; do
    grep -qxF "$package installed" <<<"$installed" || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
    if ! sudo -n true 2>/dev/null; then
        echo "Some packages are missing, and installing them needs root. Run this, then try again:" >&2
        echo "  sudo sh -c 'apt-get update && apt-get install -y ${missing[*]}'" >&2
        exit 1
    fi
    as_root=(sudo -n)
fi

echo "Installing ${missing[*]}" >&2
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if [[ " ${missing[*]} " == *" docker-registry "* ]] && command -v systemctl >/dev/null; then
    # The tests start their own. The package's service would listen on every address.
    echo "Masking docker-registry.service; \`systemctl unmask\` undoes that." >&2
    "${as_root[@]}" systemctl mask docker-registry.service
fi
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
