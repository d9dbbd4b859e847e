"""`baton release push` and `show`, against a real registry and an odd one. No cluster runs."""

import base64
import json
import os
import ssl
import time
from functools import partial

import pytest
import yaml

from harness.pki import Authority, openssl
from harness.ports import LOOPBACK, reserve_port
from harness.registry import FaultyRegistry, Registry, basic, docker_config, write_release

LOGIN = ("ada", "hunter:2")
OTHER_DIGEST = "sha256:" + "0" * 64


def named(api_version, kind, name):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}


FILES = {
    "20_api.yaml": [named("apps/v1", "Deployment", "api"), named("v1", "Service", "api")],
    "05_etcd.yaml": "\ufeff# etcd\r\napiVersion: apps/v1\r\nkind: StatefulSet\r\n"
    "metadata: {name: etcd}\r\n---\r\n",
    "30_empty.yaml": "# nothing yet\n",
}
SECRET = {"10_a.yaml": named("v1", "Secret", "a")}


@pytest.fixture
def release(sandbox):
    return partial(sandbox.baton, "release")


@pytest.fixture
def refused(release):
    """Runs a command that must fail for that reason, and returns its one line."""

    def run(reason, *args, **options):
        result = release(*args, status=1, **options)
        [line] = result.stderr.splitlines()
        assert line.endswith(f"({reason})")
        assert not result.stdout
        assert LOGIN[1] not in line
        assert basic(LOGIN) not in line
        return line

    return run


@pytest.fixture
def odd():
    with FaultyRegistry() as registry:
        yield registry


@pytest.fixture
def elsewhere():
    with FaultyRegistry() as registry:
        yield registry


@pytest.fixture
def image(odd):
    """A good release in the odd registry's repository "app", by its tag."""
    odd.publish("app:1", "1.2.3", FILES)
    return f"{odd.host}/app:1"


def log_in(sandbox, host, login=LOGIN):
    config = sandbox.home / ".docker/config.json"
    config.parent.mkdir(exist_ok=True)
    config.write_text(docker_config(host, login))
    return config


def test_a_release_goes_there_and_back(sandbox, release, refused):
    registry = sandbox.enter_context(Registry(sandbox))
    pinned = registry.push("team/app:1", "v1.2.3", FILES)
    digest = pinned.removeprefix(f"{registry.host}/team/app@")
    assert release("show", f"{registry.host}/team/app:1").stdout.splitlines() == [
        "Version: v1.2.3",
        f"Digest:  {digest}",
        "",
        "LEVEL   FILE           KIND          NAME",
        "05      05_etcd.yaml   StatefulSet   etcd",
        "20      20_api.yaml    Service       api",
        "20      20_api.yaml    Deployment    api",
    ]
    shown = json.loads(release("show", pinned, "-ojson").stdout)
    assert shown == yaml.safe_load(release("show", pinned, "-oyaml").stdout)
    assert (shown["image"], shown["version"], shown["digest"]) == (pinned, "v1.2.3", digest)
    etcd = {"level": 5, "file": "05_etcd.yaml", "kind": "StatefulSet", "name": "etcd"}
    assert shown["objects"][0] == etcd

    clutter = {"README.md": "# Notes", ".10_swap.yaml": "["}
    assert registry.push("team/app:2", "v1.2.3", clutter | dict(reversed(FILES.items()))) == pinned
    assert registry.push("team/app:2", "v1.2.4", FILES) != pinned
    assert "has no team/app:3" in refused("ImageNotFound", "show", f"{registry.host}/team/app:3")


def test_a_private_registry_needs_its_ca_and_a_login(sandbox, release, refused):
    authority = Authority(sandbox.path("pki"))
    registry = sandbox.enter_context(Registry(sandbox, LOGIN, authority.server()))
    image = f"{registry.host}/app:1"
    push = ("push", write_release(sandbox.path("release"), FILES), image, "--version=1.2.3")
    trust = {"SSL_CERT_FILE": authority.certificate}
    assert "SSL_CERT_FILE" in refused("RegistryUnreachable", *push)
    assert "none was given" in refused("LoginRefused", *push, env=trust)
    config = log_in(sandbox, registry.host, ("ada", "wrong"))
    assert "refused the login" in refused("LoginRefused", *push, env=trust)
    config.write_text(json.dumps({"auths": {registry.host: {}}, "credsStore": "desktop"}))
    assert 'credential helper "desktop"' in refused("LoginRefused", *push, env=trust)

    pinned = release(*push, "--registry-config", log_in(sandbox, registry.host), env=trust).stdout
    moved = config.parent.rename(sandbox.path("docker"))
    refused("LoginRefused", "show", image, env=trust)
    shown = release("show", image, "-ojson", env=trust | {"DOCKER_CONFIG": moved})
    assert json.loads(shown.stdout)["image"] == pinned.strip()


@pytest.mark.parametrize(
    ("files", "reason", "message"),
    [
        (SECRET, "KindForbidden", "10_a.yaml:1: a release may not hold the kind Secret"),
        (FILES | {"api.yml": ""}, "ReleaseInvalid", "api.yml is misnamed"),
        ({"10_a.yaml": "a: b\n\tc: d\n"}, "ReleaseInvalid", "10_a.yaml:2: not valid YAML"),
        (FILES | {"40_b.yaml": ""}, "ReleaseInvalid", "40_b.yaml is empty"),
        ({"README.md": ""}, "ReleaseInvalid", "no objects"),
        ({"10_a.yaml": "#" * 2**20 + "\n"}, "ReleaseTooLarge", "larger than the limit"),
    ],
    ids=["kind", "name", "syntax", "blank", "empty", "size"],
)
def test_push_and_pull_refuse_the_same(sandbox, refused, odd, files, reason, message):
    folder = write_release(sandbox.path("release"), files)
    assert message in refused(reason, "push", folder, f"{odd.host}/app:1", "--version=1.2.3")
    assert message in refused(reason, "show", odd.publish("app:1", "1.2.3", files))


def test_wrong_usage_and_unreadable_files(sandbox, release, odd, image):
    folder = write_release(sandbox.path("release"), FILES)
    os.mkfifo(folder / "40_pipe.yaml")
    for args, status, message in [
        (["push", folder], 2, "name a folder and a reference"),
        (["push", folder, image], 2, "--version is missing"),
        (["push", folder, image, "--version=1.2"], 2, "not a version"),
        (["push", folder, f"{image}@{OTHER_DIGEST}", "--version=1.2.3"], 2, "only a tag"),
        (["push", folder / "none", image, "--version=1.2.3"], 1, "cannot read the folder"),
        (["push", folder, image, "--version=1.2.3"], 1, "not a regular file"),
        (["show"], 2, "name one release"),
        (["show", f"{odd.host}/app"], 2, "no tag and no digest"),
        (["show", image, "--registry-config", folder / "none"], 1, "cannot read"),
        (["show", image, "--registry-config", folder / "05_etcd.yaml"], 1, "not a JSON object"),
    ]:
        assert message in release(*args, status=status).stderr
    assert not odd.requests


def test_other_artifacts_are_judged_by_their_manifest(release, refused, odd):
    with_notes = odd.publish("good:1", "1.2.3", FILES | {"README.md": "# Notes"})
    assert "StatefulSet" in release("show", with_notes).stdout
    assert "not a version" in refused("ReleaseInvalid", "show", odd.publish("a:1", "new", FILES))
    for reason, edit in [
        ("ReleaseInvalid", lambda manifest: manifest.pop("annotations")),
        ("ReleaseTooLarge", lambda manifest: manifest.update(padding="x" * 2**18)),
        ("ReleaseTooLarge", lambda manifest: manifest["layers"][0].update(size=2**40)),
    ]:
        refused(reason, "show", odd.publish("bad:1", "1.2.3", FILES, edit))
    assert not [each for each in odd.requests_to("bad") if "/blobs/" in each.path]


def test_content_must_match_its_digest(release, refused, odd, image):
    app = odd["app"]
    app.claimed_digest = OTHER_DIGEST
    assert "the manifest" in refused("DigestMismatch", "show", image)
    app.claimed_digest = ""
    release("show", image)
    app.manifests[OTHER_DIGEST] = app.manifests["1"]
    assert "the manifest" in refused("DigestMismatch", "show", f"{image}@{OTHER_DIGEST}")
    app.corrupt = True
    assert "20_api.yaml" in refused("DigestMismatch", "show", image)
    app.blobs.clear()
    assert "20_api.yaml" in refused("ImageNotFound", "show", image)
    for size in (1, 9999):
        edit = partial(lambda size, manifest: manifest["layers"][0].update(size=size), size)
        refused("DigestMismatch", "show", odd.publish("sized:1", "1.2.3", FILES, edit))


def test_a_registry_that_is_down_is_named(refused, odd, image):
    odd["app"].status = 503
    assert "HTTP status 503" in refused("RegistryUnreachable", "show", image)
    host = f"{LOOPBACK}:{reserve_port()}"
    line = refused("RegistryUnreachable", "show", f"{host}/app:1")
    assert f"cannot reach the registry {host}: Connection refused; check" in line


def test_a_registry_that_hangs_is_given_up(refused, odd, image):
    odd["app"].hang = True
    assert "no progress for 10 s" in refused("RegistryTimeout", "show", image)


def test_one_token_serves_a_whole_pull(sandbox, release, refused, odd, image):
    odd["app"].token = True
    release("show", image)
    [asked] = [each for each in odd.requests if each.path == "/token"]
    assert asked.query == {"service": ["odd registry"], "scope": ["repository:app:pull"]}
    odd["app"].login = LOGIN
    refused("LoginRefused", "show", image)
    log_in(sandbox, odd.host)
    release("show", image)
    assert {each.authorization for each in odd.requests_to("app")} == {None, f"Bearer {odd.token}"}


def signed_token(sandbox, claims):
    """A JSON web token, and the certificate that verifies it."""

    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    key, certificate, text, signature = map(sandbox.path, ["key", "crt", "text", "signature"])
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tokens"]
    openssl(*request, "-keyout", key, "-out", certificate)
    chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(certificate.read_text())).decode()]
    parts = [{"alg": "RS256", "x5c": chain}, claims | {"exp": int(time.time()) + 3600}]
    text.write_text(".".join(encode(json.dumps(part).encode()) for part in parts))
    openssl("dgst", "-sha256", "-sign", key, "-out", signature, text)
    return f"{text.read_text()}.{encode(signature.read_bytes())}", certificate


def test_a_real_registry_takes_a_push_with_a_token(sandbox, release, odd):
    access = [{"type": "repository", "name": "app", "actions": ["pull", "push"]}]
    odd.token, certificate = signed_token(sandbox, {"iss": "odd", "aud": "real", "access": access})
    odd["app"].login = LOGIN
    token = {"realm": f"http://{odd.host}/token", "issuer": "odd", "service": "real"}
    auth = {"token": token | {"rootcertbundle": str(certificate)}}
    registry = sandbox.enter_context(Registry(sandbox, LOGIN, auth=auth))
    log_in(sandbox, registry.host)
    assert "StatefulSet" in release("show", registry.push("app:1", "1.2.3", FILES)).stdout
    scopes = [each.query["scope"] for each in odd.requests]
    assert scopes == [["repository:app:pull,push"], ["repository:app:pull"]]


def test_a_token_that_is_refused_is_not_asked_for_again(refused, odd, elsewhere, image):
    odd["app"].token = True
    odd["app"].realm = f"http://{elsewhere.host}/token"
    refused("LoginRefused", "show", image)
    assert len(elsewhere.requests) == 1


@pytest.mark.parametrize("token", [False, True], ids=["basic", "bearer"])
def test_credentials_never_follow_a_redirect(
    sandbox, release, refused, odd, elsewhere, image, token
):
    log_in(sandbox, odd.host)
    elsewhere.publish("app:1", "1.2.3", FILES)
    elsewhere.token = odd.token
    odd["app"].login, odd["app"].token = LOGIN, token
    odd["app"].redirect = odd.token_redirect = f"http://{elsewhere.host}"
    release("show", image)
    assert [each.query for each in elsewhere.requests_to("app")] == [{"signature": ["a/b"]}] * 3

    elsewhere["app"].token = True
    assert "never follows a redirect" in refused("LoginRefused", "show", image)
    assert {each.authorization for each in elsewhere.requests} == {None}


def test_redirects_are_bounded(refused, odd, image):
    odd["app"].redirect = f"http://{odd.host}"
    assert "redirects more than 5 times" in refused("RegistryUnreachable", "show", image)
