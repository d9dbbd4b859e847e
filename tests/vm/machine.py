"""One QEMU guest under software emulation, on the suite's bridge."""

import json
import socket

from harness.kubelet import GATEWAY, ip
from vm.images import basic_images, tar_of

PATIENCE = 600  # Seconds. Emulation on a busy machine is very slow.

_SHELL_PORT = 2323
_KERNEL_FLAGS = "console=ttyS0 net.ifnames=0 mitigations=off nokaslr init_on_alloc=0 tsc=reliable"


class Machine:
    """Runs until `sandbox` closes. It writes to a copy of the cached disk.

    `number` chooses its address.
    """

    def __init__(self, sandbox, disk, name, number):
        self.name, self.address = name, f"10.244.200.{number}"
        self._disk, tap = disk, f"vm{number}"
        ip(f"tuntap add {tap} mode tap", f"link set {tap} master pods up")
        sandbox.callback(ip, f"link delete {tap}")
        own = f"systemd.hostname={name} guest.address={self.address}/16 guest.gateway={GATEWAY}"
        command = [
            "qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio",
            "-accel", "tcg,tb-size=1024", "-cpu", "Westmere", "-m", "2G",
            "-kernel", disk / "vmlinuz", "-initrd", disk / "initramfs.cpio",
            "-append", f"{_KERNEL_FLAGS} {own}",
            "-drive", f"file={disk / 'disk.img'},format=raw,if=virtio,cache=unsafe,snapshot=on",
            "-netdev", f"tap,id=net,ifname={tap},script=no,downscript=no",
            "-device", f"virtio-net-pci,netdev=net,mac=02:00:00:00:01:{number:02x},romfile=",
        ]  # fmt: skip
        self.qemu = sandbox.start(name, command, {"TMPDIR": sandbox.folder})

    def run(self, command, stdin=b""):
        """Runs one line in the guest's shell, and returns its output. It must succeed."""
        with socket.create_connection((self.address, _SHELL_PORT), timeout=5) as connection:
            connection.settimeout(PATIENCE)
            connection.sendall(command.encode() + b"\n" + stdin)
            connection.shutdown(socket.SHUT_WR)
            output = connection.makefile("rb").read().decode(errors="replace")
        assert output.endswith("exit 0\n"), f"{self.name}: {command}:\n{output}"
        return output.removesuffix("exit 0\n").strip()

    def await_boot(self):
        def answers():
            try:
                return self.run("systemctl is-active containerd || true") == "active"
            except (OSError, AssertionError):
                return False

        self.qemu.wait_until(answers, f"{self.name} to boot", PATIENCE)

    def put(self, files):
        # A command that leaves some of its input unread would reset the connection.
        self.run("tar -xC /; cat >/dev/null", tar_of(files))

    def load(self, *archives):
        for archive in archives:
            self.run(
                "cat >/run/image; ctr -n k8s.io images import /run/image; rm /run/image", archive
            )

    def prepare_for_pods(self):
        self.await_boot()
        self.load(*basic_images(self._disk))

    def use_pod_range(self, pod_cidr):
        """Installs the network plugin, and routes the range to this guest."""
        addresses = {"type": "host-local", "subnet": pod_cidr, "dataDir": "/run/cni-addresses"}
        addresses["routes"] = [{"dst": "0.0.0.0/0"}]
        plugin = {"type": "bridge", "isGateway": True, "hairpinMode": True, "ipam": addresses}
        settings = {"cniVersion": "0.4.0", "name": "pods", "plugins": [plugin]}
        self.put({"/etc/cni/net.d/pods.conflist": json.dumps(settings).encode()})
        ip(f"route replace {pod_cidr} via {self.address}")
