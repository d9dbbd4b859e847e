"""Builds Baton's OCI image from this machine's Debian packages, with no container engine.

The same inputs give the same bytes. The one layer is also left as BUILD/image/layer.tar.
"""

import argparse
import gzip
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

# A number, as the kubelet needs for runAsNonRoot. `baton inject` falls back on the same.
USER = 65532
ENTRY_POINT = "/usr/bin/baton"
# The agent runs its commands with sh, and they enter the host with nsenter.
TOOLS = {"/bin/sh": "/bin/dash", "/usr/bin/nsenter": "/usr/bin/nsenter"}
# nsenter looks the host's programs up in this too.
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ZONES = Path("/usr/share/zoneinfo")
OCI_ARCHITECTURES = {"armhf": "arm", "i386": "386", "ppc64el": "ppc64le"}
EPOCH = int(os.environ.get("SOURCE_DATE_EPOCH") or 0)


@dataclass(frozen=True)
class Entry:
    content: bytes = b""
    mode: int = 0o644
    kind: bytes = tarfile.REGTYPE
    target: str = ""


Tree = dict[str, Entry]
FOLDER = Entry(mode=0o755, kind=tarfile.DIRTYPE)


def output(*argv: str | Path, check: bool = True) -> str:
    """Without `check`, complaints are dropped too."""
    errors = None if check else subprocess.DEVNULL
    env = os.environ | {"LC_ALL": "C"}
    return subprocess.run(
        argv, stdout=subprocess.PIPE, stderr=errors, text=True, check=check, env=env
    ).stdout


def libraries_of(program: str | Path) -> list[str]:
    """With the dynamic loader, and each at the path where that looks for it."""
    listing = output("ldd", program)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{program} needs {', '.join(missing)}; install that, or build again")
    return re.findall(r"(/\S+) \(0x", listing)


def package_of(path: str) -> str:
    # Where /usr is merged, dpkg may know a file under either of its names.
    name = os.path.realpath(path).removeprefix("/usr")
    owners = output("dpkg-query", "--search", name, "/usr" + name, check=False)
    if not (found := re.search(r"^(\S+): /", owners, re.MULTILINE)):
        sys.exit(f"{path} is in no Debian package, so its licence is unknown; use the system's")
    return found[1]


def zones() -> Tree:
    tree = {}
    for path in ZONES.rglob("*"):
        # The first two are further copies, and the last is the builder's own zone.
        if path.relative_to(ZONES).parts[0] in ("posix", "right", "localtime"):
            continue
        if path.is_symlink():
            tree[str(path)] = Entry(mode=0o777, kind=tarfile.SYMTYPE, target=os.readlink(path))
        elif path.is_file():
            tree[str(path)] = Entry(path.read_bytes())
    return tree


def utf16_converter() -> Tree:
    """What iconv() loads at run time to read a file in UTF-16."""
    files = output("dpkg-query", "--listfiles", "libc6").splitlines()
    wanted = ("/gconv/UTF-16.so", "/gconv/gconv-modules")
    return {file: Entry(Path(file).read_bytes()) for file in files if file.endswith(wanted)}


def public_authorities() -> bytes:
    """Not the builder's own bundle, which has whatever its administrator has added."""
    files = sorted(Path("/usr/share/ca-certificates/mozilla").glob("*.crt"))
    if not files:
        sys.exit("there are no CA certificates; install ca-certificates")
    return b"".join(file.read_bytes().rstrip() + b"\n" for file in files)


def provenance(packages: set[str]) -> Tree:
    """The licences, and the packages' records where vulnerability scanners look for them."""
    licence = Path(__file__).resolve().parents[1] / "LICENSE"
    tree = {"/usr/share/doc/baton/copyright": Entry(licence.read_bytes())}
    files = [Path("/etc/os-release"), *Path("/usr/share/common-licenses").iterdir()]
    for package in packages:
        name = package.partition(":")[0]
        record = output("dpkg-query", "--status", package)
        tree[f"/var/lib/dpkg/status.d/{name}"] = Entry(record.encode())
        files.append(Path(f"/usr/share/doc/{name}/copyright"))
    return tree | {str(file): Entry(file.read_bytes()) for file in files}


def root_filesystem(program: Path) -> Tree:
    borrowed = dict(TOOLS)
    for each in (str(program), *TOOLS.values()):
        borrowed |= {library: library for library in libraries_of(each)}
    packages = {"ca-certificates", "tzdata", *map(package_of, borrowed.values())}
    users = f"root:x:0:0::/:/bin/sh\nbaton:x:{USER}:{USER}::/:/bin/sh\n"
    return {
        ENTRY_POINT: Entry(program.read_bytes(), 0o755),
        **{path: Entry(Path(source).read_bytes(), 0o755) for path, source in borrowed.items()},
        "/etc/passwd": Entry(users.encode()),
        "/etc/group": Entry(f"root:x:0:\nbaton:x:{USER}:\n".encode()),
        "/etc/nsswitch.conf": Entry(b"hosts: files dns\n"),
        "/etc/ssl/certs/ca-certificates.crt": Entry(public_authorities()),
        "/tmp": Entry(mode=0o1777, kind=tarfile.DIRTYPE),
        **zones(),
        **utf16_converter(),
        **provenance(packages),
    }


def archive(tree: Tree) -> bytes:
    """A tar file in which root owns everything."""
    folders = {str(up): FOLDER for path in tree for up in PurePosixPath(path).parents[:-1]}
    result = io.BytesIO()
    with tarfile.open(fileobj=result, mode="w") as tar:
        for path, entry in sorted((folders | tree).items()):
            info = tarfile.TarInfo(path.lstrip("/"))
            info.type, info.mode, info.linkname = entry.kind, entry.mode, entry.target
            info.size, info.mtime = len(entry.content), EPOCH
            tar.addfile(info, io.BytesIO(entry.content))
    return result.getvalue()


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob_path(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def encode(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def media_type(kind: str) -> str:
    return f"application/vnd.oci.image.{kind}"


def layout(layer: bytes, version: str, architecture: str) -> tuple[Tree, str]:
    """The files of an OCI image layout, and the image's digest."""
    tree = {"oci-layout": Entry(encode({"imageLayoutVersion": "1.0.0"}))}

    def store(kind: str, content: bytes) -> dict[str, Any]:
        digest = digest_of(content)
        tree[blob_path(digest)] = Entry(content)
        return {"mediaType": media_type(kind), "digest": digest, "size": len(content)}

    def document(kind: str, **fields: object) -> bytes:
        return encode({"schemaVersion": 2, "mediaType": media_type(kind), **fields})

    platform = {"architecture": architecture, "os": "linux"}
    labels = {"title": "baton", "version": version}
    settings = {
        **platform,
        "created": datetime.fromtimestamp(EPOCH, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "config": {
            "User": f"{USER}:{USER}",
            "Entrypoint": [ENTRY_POINT],
            "Env": [f"PATH={PATH}"],
            "Labels": {f"org.opencontainers.image.{key}": value for key, value in labels.items()},
        },
        "rootfs": {"type": "layers", "diff_ids": [digest_of(layer)]},
    }
    config = store("config.v1+json", encode(settings))
    packed = store("layer.v1.tar+gzip", gzip.compress(layer, 6, mtime=0))
    manifest = store(
        "manifest.v1+json", document("manifest.v1+json", config=config, layers=[packed])
    )
    names = {
        "org.opencontainers.image.ref.name": version,
        "io.containerd.image.name": f"docker.io/library/baton:{version}",
    }
    entry = manifest | {"platform": platform, "annotations": names}
    tree["index.json"] = Entry(document("index.v1+json", manifests=[entry]))
    # `docker load` reads this in place of the index.
    for_docker = {
        "Config": blob_path(config["digest"]),
        "RepoTags": [f"baton:{version}"],
        "Layers": [blob_path(packed["digest"])],
    }
    tree["manifest.json"] = Entry(encode([for_docker]))
    return tree, manifest["digest"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has baton")
    parser.add_argument("dist", type=Path, help="where to leave the image")
    options = parser.parse_args()
    work = options.build.absolute() / "image"
    work.mkdir(exist_ok=True)
    program = work / "baton"
    output("strip", "-o", program, options.build / "baton")
    version = output(program, "version").split()[1]
    architecture = output("dpkg", "--print-architecture").strip()
    architecture = OCI_ARCHITECTURES.get(architecture, architecture)

    layer = archive(root_filesystem(program))
    (work / "layer.tar").write_bytes(layer)
    tree, digest = layout(layer, version, architecture)
    options.dist.mkdir(exist_ok=True)
    image = options.dist / f"baton_{version}_{architecture}.oci.tar"
    image.write_bytes(archive(tree))
    print(image, digest)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}; the image is built on Debian or Ubuntu, or with deploy/Dockerfile")
