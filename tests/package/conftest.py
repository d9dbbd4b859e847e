"""One optimised build from a clone. Nothing is installed on this machine: it is only unpacked."""

import os
import shutil
import subprocess

import pytest

from e2e.conftest import *  # noqa: F403
from harness.programs import ROOT, kubernetes_program


def git(*args):
    return subprocess.check_output(["git", "-C", ROOT, *args], text=True)


def clone(folder):
    """With the work that is not yet committed laid over it."""
    git("clone", "--quiet", ROOT.as_uri(), folder)
    changed = git("diff", "-z", "--name-only", "--no-renames", "HEAD")
    for name in (changed + git("ls-files", "-z", "--others", "--exclude-standard")).split("\0")[
        :-1
    ]:
        (folder / name).unlink(missing_ok=True)
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


@pytest.fixture(scope="session")
def products(tmp_path_factory):
    """A folder with dist/, an earlier image in first/, and `make install`'s work in staged/."""
    folder = tmp_path_factory.mktemp("products")
    source = folder / "source"
    clone(source)

    def make(*args):
        # A builder's strict umask must not reach the users.
        command = ["make", "-C", source, "BUILD=build", *args]
        subprocess.run(command, env=os.environ | {"MAKEFLAGS": ""}, umask=0o077, check=True)

    make("image")
    shutil.move(source / "dist", folder / "first")
    make("package", "image")
    make("install", "PREFIX=/opt/baton", f"DESTDIR={folder}/staged")
    shutil.move(source / "dist", folder / "dist")
    shutil.rmtree(source)
    return folder


@pytest.fixture(scope="session")
def deb(products):
    (file,) = products.glob("dist/*.deb")
    return file


@pytest.fixture(scope="session")
def usr(deb, tmp_path_factory):
    """The package's /usr."""
    root = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["dpkg-deb", "--extract", deb, root], check=True)
    return root / "usr"


@pytest.fixture(autouse=True)
def as_installed(usr, tmp_path, monkeypatch):
    """The harness and PATH find the package's programs, and the checkout is left behind."""
    kubectl = kubernetes_program("kubectl")
    monkeypatch.setenv("BATON", str(usr / "bin/baton"))
    monkeypatch.setenv("PATH", f"{usr}/bin:{kubectl.parent}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
