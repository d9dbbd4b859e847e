"""The OCI image, unpacked as a runtime would, and run in a root that has nothing else."""

import gzip
import io
import json
import os
import ssl
import sys
import tarfile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import yaml

from harness.api import ApiError
from harness.raw_requests import WAIT, child
from harness.registry import Registry, digest_of
from harness.resources import SECRETS
from harness.sandbox import Sandbox
from harness.sidecar import Sidecar

CONFINE = Path(__file__).with_name("confine.py")
AUTHORITIES = "etc/ssl/certs/ca-certificates.crt"


class Container(Sandbox):
    """A sandbox whose Baton is the image's. Its folder is a volume: one path, inside and out."""

    def __init__(self, file, folder):
        self.root = folder / "root"
        with tarfile.open(file) as layout:

            def blob(descriptor):
                content = layout.extractfile(
                    "blobs/" + descriptor["digest"].replace(":", "/")
                ).read()
                assert (digest_of(content), len(content)) == (
                    descriptor["digest"],
                    descriptor["size"],
                )
                return content

            (entry,) = json.load(layout.extractfile("index.json"))["manifests"]
            manifest = json.loads(blob(entry))
            settings = json.loads(blob(manifest["config"]))
            layers = [gzip.decompress(blob(each)) for each in manifest["layers"]]
        assert [*map(digest_of, layers)] == settings["rootfs"]["diff_ids"]
        for layer in layers:
            with tarfile.open(fileobj=io.BytesIO(layer)) as tar:
                tar.extractall(self.root)
        self.digest, self.config = entry["digest"], settings["config"]

        volume = folder / "volume"
        inside = self.root / volume.relative_to("/")
        inside.mkdir(parents=True)
        inside.chmod(0o777)
        volume.symlink_to(inside)
        super().__init__(volume)

    def confined(self, *argv):
        return [sys.executable, "-I", CONFINE, self.root, self.config["User"], *argv]

    def start_baton(self, *args, name, **options):
        argv = self.confined(*self.config["Entrypoint"], *args)
        return self.start(name, argv, graceful=True, **options)


@pytest.fixture
def image(products):
    (file,) = products.glob("dist/*.oci.tar")
    return file


@pytest.fixture
def container(sandbox, image):
    container = sandbox.enter_context(Container(image, sandbox.folder))
    container.processes = sandbox.processes  # A failure shows their logs.
    return container


def test_sidecar_runs_as_the_images_user(
    container, cluster, namespace, api, widgets, start_sidecar, baton
):
    # The cluster is trusted through the image's bundle alone, so libcurl must find that.
    config = yaml.safe_load(cluster.kubeconfig("blue").read_text())
    del config["clusters"][0]["cluster"]["certificate-authority-data"]
    upstream = container.path("upstream")
    upstream.write_text(yaml.safe_dump(config))
    with open(container.root / AUTHORITIES, "a") as bundle:
        bundle.write(cluster.authority.certificate.read_text())
    widget = api.create(widgets, "w")

    blue = Sidecar(container, cluster, namespace, "blue", [widgets], upstream=upstream)

    process = Path(f"/proc/{blue.process.pid}")
    assert (process / "root").samefile(container.root)
    assert container.config["User"] == "65532:65532"
    assert blue.kubeconfig.stat().st_uid == (os.geteuid() or 65532)
    blue.watch(widgets).wait_for("ADDED", "w")
    blue.api.create(SECRETS, child("in-time", widget))
    start_sidecar("green", [widgets]).watch(widgets)
    baton("handoff", widgets, "w", "--to", "green", *WAIT)
    with pytest.raises(ApiError, match=r"409.*green"):
        blue.api.create(SECRETS, child("too-late", widget))


def test_agent_has_its_shell_and_nsenter(container):
    env = dict(each.split("=", 1) for each in container.config["Env"])
    script = f"PATH={env['PATH']}; nsenter --version"
    assert "util-linux" in container.run(container.confined("/bin/sh", "-c", script)).stdout


def test_has_time_zones_authorities_and_licences(container):
    root = container.root
    for zone in ("Europe/Berlin", "Etc/UTC", "UTC"):
        with open(root / "usr/share/zoneinfo" / zone, "rb") as file:
            ZoneInfo.from_file(file)
    for path in root.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(root.resolve())
    assert ssl.create_default_context(cafile=root / AUTHORITIES).cert_store_stats()["x509_ca"] > 100

    packages = {path.name for path in root.glob("var/lib/dpkg/status.d/*")}
    assert {"libc6", "libjansson4", "dash", "tzdata"} < packages
    assert {path.parent.name for path in root.glob("usr/share/doc/*/copyright")} == packages | {
        "baton"
    }


def test_building_again_gives_the_same_bytes(products, image):
    assert digest_of((products / "first" / image.name).read_bytes()) == digest_of(
        image.read_bytes()
    )


def test_skopeo_pushes_it_and_reads_dockers_manifest(sandbox, image, container):
    registry = sandbox.enter_context(Registry(sandbox))
    target = f"docker://{registry.host}/baton:test"
    sandbox.run(["skopeo", "copy", "--dest-tls-verify=false", f"oci-archive:{image}", target])
    pushed = sandbox.run(["skopeo", "inspect", "--tls-verify=false", "--raw", target]).stdout
    assert digest_of(pushed.encode()) == container.digest

    loaded = sandbox.run(["skopeo", "inspect", "--config", f"docker-archive:{image}"]).stdout
    assert json.loads(loaded)["config"] == container.config
