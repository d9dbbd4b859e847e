"""What stands in for container images."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..programs import baton_program, kubernetes_program


@dataclass(frozen=True)
class Image:
    """The programs in `folder`, ahead of this machine's, which a container also sees.

    `listen_flags` are those without which its program listens on more than the pod's address.
    """

    folder: Path
    entrypoint: tuple = ()
    listen_flags: tuple = ()

    @property
    def search_path(self):
        return f"{self.folder}:{os.environ['PATH']}"

    def locate(self, program):
        """Wherever a real image keeps a program, this one has it in its folder."""
        own = Path(self.folder) / Path(program).name
        return str(own) if own.exists() else program


@dataclass
class Inert:
    """Runs no process. A test may change the fields while its pods exist."""

    ready: bool = True
    ignores_deletion: bool = False


def baton_image():
    return Image(baton_program().parent, (baton_program().name,))


def kubernetes_images(tags, etcd_tag):
    """The upstream images. `tags` maps "current" and "previous" to theirs.

    The installed etcd stands in for `etcd_tag`, whatever its own version.
    """
    etcd_flags = ("--listen-client-urls", "--listen-peer-urls")
    etcd = Image(kubernetes_program("etcd").parent, listen_flags=etcd_flags)
    return {f"registry.k8s.io/etcd:{etcd_tag}": etcd} | {
        f"registry.k8s.io/{name}:{tag}": Image(
            kubernetes_program(name, release).parent, listen_flags=("--bind-address",)
        )
        for release, tag in tags.items()
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
    }
