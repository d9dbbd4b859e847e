"""Stands in for the cluster's DNS with a hosts file. No look-up leaves loopback."""


class Names:
    """The files through which one pod resolves names."""

    def __init__(self, pod):
        self._pod = pod
        self._folder = pod.kubelet.sandbox.path(f"{pod.name}.etc")
        self._records = None

    def mounts(self):
        if not self._folder.exists():
            self._folder.mkdir()
            (self._folder / "hosts").touch()
            (self._folder / "nsswitch.conf").write_text("hosts: files\n")
            # For programs that ask a name server anyway. None listens there.
            (self._folder / "resolv.conf").write_text(f"nameserver {self._pod.address}\n")
        self.refresh()
        return [(f"/etc/{path.name}", path, True) for path in self._folder.iterdir()]

    def refresh(self):
        pod, records = self._pod, self._pod.kubelet.services.records
        if records == self._records:
            return
        lines = ["127.0.0.1 localhost", f"{pod.address} {pod.name}"]
        for alias in pod.spec.get("hostAliases", []):
            lines.append(" ".join([alias["ip"], *alias["hostnames"]]))
        for address, name, namespace in records:
            names = [f"{name}.{namespace}{suffix}" for suffix in (".svc.cluster.local", ".svc", "")]
            lines.append(" ".join([address, *names, *[name] * (namespace == pod.namespace)]))
        # In place, since it is mounted, and never empty, since it is being read.
        with (self._folder / "hosts").open("r+") as hosts:
            hosts.write("\n".join(lines) + "\n")
            hosts.truncate()
        self._records = records
