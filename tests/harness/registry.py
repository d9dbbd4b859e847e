"""OCI registries on loopback: a real one, and one that misbehaves on request."""

import base64
import hashlib
import json
import secrets
import socket
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .ports import LOOPBACK, reserve_port

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
TLS_HANDSHAKE = b"\x16"


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def basic(login):
    return base64.b64encode(":".join(login).encode()).decode()


def docker_config(host, login):
    """The text of a config.json or .dockerconfigjson. A login is (user, password)."""
    return json.dumps({"auths": {host: {"auth": basic(login)}}})


def write_release(folder, files):
    """Makes a folder for `baton release push`. Files are as for OddRegistry.publish."""
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(_as_bytes(content))
    return folder


def _as_bytes(content):
    if isinstance(content, dict):
        content = [content]
    if isinstance(content, list):
        content = "\n---\n".join(map(json.dumps, content))
    return content.encode() if isinstance(content, str) else content


class Registry:
    """Docker's registry. With `login` it wants that; with `tls`, a KeyPair, it speaks HTTPS.

    `auth` is another "auth" section for its configuration.
    """

    def __init__(self, sandbox, login=None, tls=None, auth=None):
        self._sandbox = sandbox
        self._port = reserve_port()
        self.host = f"{LOOPBACK}:{self._port}"
        self.login = login
        folder = sandbox.path("registry")
        folder.mkdir()
        config = {
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
            "http": {"addr": self.host, "secret": secrets.token_hex()},
        }
        if tls:
            config["http"]["tls"] = {"certificate": str(tls.certificate), "key": str(tls.key)}
        if auth:
            config["auth"] = auth
        elif login:
            users = folder / "htpasswd"
            sandbox.run(["htpasswd", "-cbB", "-C", "4", users, *login])
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(users)}}
        self._config = folder / "config.yaml"
        self._config.write_text(json.dumps(config))

    def __enter__(self):
        """It may be entered again, and then has what was pushed before."""
        self._process = self._sandbox.start("registry", ["docker-registry", "serve", self._config])
        self._process.wait_until(self._listens, "the registry to listen")
        return self

    def __exit__(self, *_):
        self._process.kill()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self._port)) == 0

    def push(self, name, version, files):
        """Pushes as REPOSITORY:TAG with Baton, and returns the reference with its digest."""
        folder = write_release(self._sandbox.path("release"), files)
        args = ["release", "push", folder, f"{self.host}/{name}", "--version", version]
        if self.login:
            config = self._sandbox.path("config.json")
            config.write_text(docker_config(self.host, self.login))
            args += ["--registry-config", config]
        return self._sandbox.baton(*args).stdout.strip()


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    authorization: str | None


@dataclass
class Repository:
    """What one repository of an OddRegistry holds and does. Set the fields at any time."""

    manifests: dict = field(default_factory=dict)  # by tag and by digest
    blobs: dict = field(default_factory=dict)
    hang: bool = False  # requests get no answer until this is unset
    status: int | None = None  # the answer to everything
    retry_after: str | None = None  # goes with `status`
    corrupt: bool = False  # blobs have a byte changed
    claimed_digest: str | None = None  # a manifest's Docker-Content-Digest; "" leaves it out
    login: tuple | None = None  # is demanded: by Basic, or with `token` for the token
    token: bool = False  # a Bearer token is demanded
    realm: str | None = None  # where to get it, instead of this server's /token
    redirect: str | None = None  # blobs are at this "http://HOST:PORT"


class FaultyRegistry:
    """Serves pulls only. `registry["team/app"]` is a Repository; `requests` has all that came."""

    def __init__(self):
        self.requests = []
        self.token = secrets.token_hex()
        self.token_redirect = None  # tokens are at this "http://HOST:PORT"
        self.closing = threading.Event()
        self._repositories = defaultdict(Repository)
        self._server = ThreadingHTTPServer((LOOPBACK, reserve_port()), _Handler)
        self._server.registry = self
        self.host = f"{LOOPBACK}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def __getitem__(self, repository):
        return self._repositories[repository]

    def publish(self, name, version, files, edit=None):
        """Stores files unchecked as REPOSITORY:TAG, as `oras push` lays them out.

        `files` maps names to bytes, text, an object or a list of objects. `edit` may change the
        manifest. Returns the reference with its digest.
        """
        repository, tag = name.split(":")

        def describe(media_type, content):
            self[repository].blobs[digest_of(content)] = content
            return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "artifactType": "application/vnd.unknown.artifact.v1",
            "config": describe("application/vnd.oci.empty.v1+json", b"{}") | {"data": "e30="},
            "layers": [
                describe("application/vnd.oci.image.layer.v1.tar", _as_bytes(content))
                | {"annotations": {"org.opencontainers.image.title": file}}
                for file, content in files.items()
            ],
            "annotations": {"org.opencontainers.image.version": version},
        }
        if edit:
            edit(manifest)
        text = json.dumps(manifest).encode()
        self[repository].manifests |= {tag: text, digest_of(text): text}
        return f"{self.host}/{repository}@{digest_of(text)}"

    def requests_to(self, repository):
        return [each for each in self.requests if each.path.startswith(f"/v2/{repository}/")]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            if self.connection.recv(1, socket.MSG_PEEK) != TLS_HANDSHAKE:
                super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        registry, url = self.server.registry, urlsplit(self.path)
        query, authorization = parse_qs(url.query), self.headers["Authorization"]
        request = Request(self.command, url.path, query, authorization)
        registry.requests.append(request)
        answer = self._token if url.path == "/token" else self._content
        status, headers, body = answer(registry, request)
        self.close_connection |= registry.closing.is_set()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def _token(self, registry, request):
        if registry.token_redirect:
            return 307, {"Location": registry.token_redirect + self.path}, b""
        login = registry[request.query["scope"][0].split(":")[1]].login
        if login and request.authorization != f"Basic {basic(login)}":
            return 401, {}, b""
        return 200, {}, json.dumps({"token": registry.token}).encode()

    def _content(self, registry, request):
        name, kind, key = request.path.removeprefix("/v2/").rsplit("/", 2)
        repository = registry[name]
        while repository.hang and not registry.closing.wait(0.02):
            pass
        if repository.status:
            wait = {"Retry-After": repository.retry_after} if repository.retry_after else {}
            return repository.status, wait, b""
        if challenge := _challenge(registry, repository, request.authorization):
            return 401, {"WWW-Authenticate": challenge}, b""
        if kind == "blobs" and repository.redirect:
            return 307, {"Location": f"{repository.redirect}{request.path}?signature=a%2Fb"}, b""
        body = (repository.blobs if kind == "blobs" else repository.manifests).get(key)
        if body is None:
            return 404, {}, b""
        if kind == "blobs":
            return 200, {}, b"\0" + body[1:] if repository.corrupt else body
        digest = digest_of(body) if repository.claimed_digest is None else repository.claimed_digest
        claim = {"Docker-Content-Digest": digest} if digest else {}
        return 200, {"Content-Type": MANIFEST_TYPE} | claim, body


def _challenge(registry, repository, authorization):
    if repository.token:
        if authorization != f"Bearer {registry.token}":
            realm = repository.realm or f"http://{registry.host}/token"
            return f'Bearer realm="{realm}",service="odd registry"'
    elif repository.login and authorization != f"Basic {basic(repository.login)}":
        return 'Basic realm="odd"'
    return None
