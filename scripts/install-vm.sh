#!/usr/bin/env bash
# Builds the kernel, initramfs and disk of the guests in tests/vm, unless they are cached, and
# prints their folder. It needs root, for mmdebstrap.
set -euo pipefail
scripts=$(realpath "$(dirname "$0")")
cd "$scripts/../tests/vm"

readonly SUITE=bookworm
readonly PACKAGES=(apparmor busybox-static containerd containernetworking-plugins dbus iproute2
    iptables kmod linux-image-cloud-amd64 mount procps runc systemd systemd-sysv udev
    tiny-initramfs) # The last one only keeps initramfs-tools out.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton
sum=$(cat guest/* "$scripts"/install-{vm,kubernetes}.sh | sha256sum)
folder=$cache/vm-${sum:0:16}
root=$folder/root

# conda_forge PREFIX PACKAGE...
conda_forge() {
    local client
    client=$(type -P micromamba mamba conda | head -n 1) || true
    if [[ ! $client ]]; then
        echo "The guests' kubelet comes from conda-forge; put micromamba on PATH." >&2
        exit 1
    fi
    "$client" create -q -y -p "$1" --override-channels -c conda-forge "${@:2}" >&2
}

add_kubernetes() {
    local release version
    for release in previous current; do
        version=$("$cache/$release/kube-apiserver" --version)
        version=${version##*v}
        conda_forge "$folder/$release" "kubernetes-node=$version"
        install -D "$folder/$release/bin/kubelet" "$root/opt/kubelet-$version"
    done
    ln -s "/opt/kubelet-$version" "$root/usr/local/bin/kubelet"
    install "$folder/current/bin/kubeadm" "$root/usr/local/bin"
    conda_forge "$folder/dns" coredns
    install "$folder/current/bin/kube-proxy" "$folder/dns/bin/coredns" "$folder"
    rm -rf "$folder"/{previous,current,dns}
}

add_settings() {
    install -m 644 guest/*.{service,socket} "$root/etc/systemd/system"
    install -D -m 644 guest/containerd.toml "$root/etc/containerd/config.toml"
    install guest/set-up-network "$root/usr/local/bin"
    chroot "$root" systemctl --quiet enable network.service shell.socket kubelet.service
    chroot "$root" systemctl --quiet mask apt-daily{,-upgrade}.timer {serial-,}getty@.service
    echo '127.0.0.1 localhost' >"$root/etc/hosts"
    echo 'nameserver 127.0.0.9' >"$root/etc/resolv.conf" # None listens there.
    rm -f "$root/etc/hostname"
}

make_initramfs() (
    mkdir "$folder/initramfs" && cd "$folder/initramfs"
    cp "$root/bin/busybox" "$scripts/../tests/vm/guest/init" .
    chroot "$root" modprobe --set-version="$(basename "$root"/lib/modules/*)" --show-depends \
        --all virtio_pci virtio_blk | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            cp "$root$module" . && basename "$module"
        done >modules
    find . | cpio --quiet --create --format=newc >"$folder/initramfs.cpio"
    rm -rf "$folder/initramfs"
)

# For the images of the guests' pods: busybox, and iptables with the libraries that it loads.
make_base_layer() (
    cd "$root"
    tar -cf "$folder/base-layer.tar" bin sbin lib lib64 usr/lib64 usr/bin/{busybox,kmod} \
        usr/sbin/{ip{,6}tables*,xtables-*,modprobe} etc/alternatives/ip{,6}tables* \
        usr/lib/x86_64-linux-gnu/{xtables,ld-linux*,lib{c,m,dl,pthread,resolv,crypto}.so*} \
        usr/lib/x86_64-linux-gnu/lib{xtables,ip?tc,mnl,nftnl,netfilter_*,nfnetlink,lzma,zstd}.so*
)

"$scripts/install-kubernetes.sh"
exec 9>"$cache/vm.lock"
flock 9
if [[ ! -e $folder/complete ]]; then
    echo "Building the guests' disk" >&2
    rm -rf "$cache"/vm-*
    mkdir "$folder"
    mmdebstrap --quiet --variant=essential --architectures=amd64 --include="${PACKAGES[*]}" \
        "$SUITE" "$root" >&2
    add_kubernetes
    add_settings
    make_initramfs
    make_base_layer
    cp "$root"/boot/vmlinuz-* "$folder/vmlinuz"
    cp "$root/bin/busybox" "$folder"
    mke2fs -q -t ext4 -d "$root" "$folder/disk.img" 6G >&2
    rm -rf "$root"
    touch "$folder/complete"
fi
echo "$folder"
