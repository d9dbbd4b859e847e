"""Container images for the guests, as archives that `ctr images import` reads."""

import hashlib
import io
import json
import tarfile

from harness.programs import ROOT

PAUSE = "example.com/pause:1"
SHELL = "example.com/busybox:1"


def tar_of(files):
    """`files` maps each path to its bytes. All may be run."""
    result = io.BytesIO()
    with tarfile.open(fileobj=result, mode="w") as tar:
        for path, content in files.items():
            info = tarfile.TarInfo(path.lstrip("/"))
            info.size, info.mode = len(content), 0o755
            tar.addfile(info, io.BytesIO(content))
    return result.getvalue()


def image(name, entrypoint, *layers):
    digests = [hashlib.sha256(layer).hexdigest() for layer in layers]
    settings = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/sbin:/usr/bin:/"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{each}" for each in digests]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": digests}]
    documents = {"config.json": settings, "manifest.json": manifest}
    files = {path: json.dumps(document).encode() for path, document in documents.items()}
    return tar_of(files | dict(zip(digests, layers, strict=True)))


def program_image(name, program, *layers):
    own = tar_of({program.name: program.read_bytes()})
    return image(name, [f"/{program.name}"], *layers, own)


def basic_images(disk):
    layer = tar_of({"busybox": (disk / "busybox").read_bytes()})
    idle = "trap exit TERM; while :; do /busybox sleep 1000 & wait; done"
    return [image(name, ["/busybox", "sh", "-c", idle], layer) for name in (PAUSE, SHELL)]


def baton_archive(version):
    """The image that `make image` has built, and its name."""
    archive = ROOT / f"dist/baton_{version}_amd64.oci.tar"
    return archive.read_bytes(), f"docker.io/library/baton:{version}"
