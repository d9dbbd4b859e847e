"""What stands in for container images."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..programs import baton_program, kubernetes_program

CLIENTS = ("etcdctl", "etcdutl")  # Programs of an image that listen nowhere.


@dataclass(frozen=True)
class Image:
    """The programs in `folder`, ahead of this machine's, which a container also sees.

    `listen_flags` are those without which its program listens on more than the pod's address.
    `files` are further (path in the container, path on this machine) pairs.
    """

    folder: Path
    entrypoint: tuple = ()
    listen_flags: tuple = ()
    files: tuple = ()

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
    completes: bool = False  # It ends at once and well, as a Job's pod does.


def baton_image():
    return Image(baton_program().parent, (baton_program().name,))


def kubernetes_images(tags, etcd_tag, etcd_folder):
    """The upstream images. `tags` maps "current" and "previous" to theirs.

    The etcd in `etcd_folder` stands in for `etcd_tag`, whatever its own version.
    """
    etcd = Image(etcd_folder, listen_flags=("--listen-client-urls", "--listen-peer-urls"))
    images = {f"registry.k8s.io/etcd:{etcd_tag}": etcd}
    for release, tag in tags.items():
        images[f"registry.k8s.io/kubectl:{tag}"] = Image(kubernetes_program("kubectl").parent)
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            folder = kubernetes_program(name, release).parent
            images[f"registry.k8s.io/{name}:{tag}"] = Image(
                folder, listen_flags=("--bind-address",)
            )
    return images
