"""Baton connects wherever kubectl does, and says why where kubectl does not."""

import base64
import json
import os
import pty
import re
import shutil
import socket

import pytest
import yaml

from harness.gateway import Gateway, HttpProxy
from harness.kubeconfig import inline, write_kubeconfig
from harness.pki import Authority
from harness.ports import LOOPBACK, reserve_port
from harness.probe import Probe
from harness.waiting import wait_for

EXEC_V1 = "client.authentication.k8s.io/v1"

# Capitals stand for what only a running cluster knows.
PLAIN = """\
apiVersion: v1
kind: Config
current-context: main
clusters:
- name: local
  cluster:
    server: SERVER
    certificate-authority: ca.crt
contexts:
- name: main
  context:
    cluster: local
    user: me
users:
- name: me
  user:
    token: TOKEN
"""
ANCHORS = """\
defaults: &defaults {server: SERVER, certificate-authority: missing.crt}
current-context: &name main
clusters: [{name: *name, cluster: {<<: *defaults, certificate-authority: ca.crt}}]
contexts: [{name: *name, context: {cluster: *name, user: *name}}]
users: [{name: *name, user: {token: wrong, <<: [{token: TOKEN}, {token: wrong}]}}]
"""
CA = "certificate-authority: ca.crt"
PAIR = ("client-certificate: me.crt", "client-key: me.key")


def with_cluster(*lines):
    return PLAIN.replace(CA, "\n    ".join(lines))


def with_user(*lines):
    return PLAIN.replace("token: TOKEN", "\n    ".join(lines))


def with_plugin(version="v1", command="./plugin", more="interactiveMode: Never"):
    api_version = f"client.authentication.k8s.io/{version}"
    return with_user(f"exec: {{apiVersion: {api_version}, command: {command}, {more}}}")


def as_json(text, **options):
    return json.dumps(yaml.safe_load(text), **options)


# A text, or a text and its encoding.
ACCEPTED = {
    "plain": PLAIN,
    "bom": (PLAIN, "utf-8-sig"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "utf16-little-endian": ("\ufeff# \U0001f511\r\n" + PLAIN.replace("\n", "\r\n"), "utf-16-le"),
    "utf16-big-endian": ("\ufeff" + PLAIN, "utf-16-be"),
    "json": as_json(PLAIN),
    "json-with-tabs": as_json(PLAIN, indent="\t"),
    "json-with-bom": (as_json(PLAIN, indent=2), "utf-8-sig"),
    "json-in-utf16": (as_json(PLAIN, indent=2), "utf-16"),
    "anchors-and-merges": ANCHORS,
    "directive": "%YAML 1.1\n---\n" + PLAIN,
    "second-document": PLAIN + "---\ncurrent-context: other\n",
    "repeated-key": "current-context: other\n" + PLAIN,
    "no-header": PLAIN.replace("apiVersion: v1\nkind: Config\n", ""),
    "nulls-and-unknown-keys": with_user("token: TOKEN", "exec: null", "Token: 1") + "extensions:\n",
    "unused-broken-user": PLAIN + "- {name: other, user: {client-certificate: missing.crt}}\n",
    "certificate-files": with_user(*PAIR),
    "certificate-data": with_user("client-certificate-data: CERT", "client-key-data: KEY"),
    "certificate-file-and-key-data": with_user(PAIR[0], "client-key-data: KEY"),
    "wrapped-base64": with_cluster("certificate-authority-data: |", "  WRAPPED"),
    "bundle-of-authorities": with_cluster("certificate-authority: bundle.crt"),
    "insecure": with_cluster("insecure-skip-tls-verify: yes"),
    "server-with-slash": PLAIN.replace("SERVER", "SERVER/"),
    "server-with-query": PLAIN.replace("SERVER", "SERVER?a=b"),
    "tls-server-name": with_cluster(CA, "tls-server-name: kubernetes.default.svc"),
    "token-file": with_user("tokenFile: token"),
    "token-file-beats-token": with_user("tokenFile: token", "token: wrong"),
    "token-backs-up-file": with_user("tokenFile: missing", "token: TOKEN"),
    "plugin": with_plugin(),
    "beta-plugin": with_plugin("v1beta1", more="args: [beta1], env: null"),
    "token-beats-plugin": with_plugin(command="./missing") + "    token: TOKEN\n",
}

# A text, and a pattern for the message.
REFUSED = {
    "empty": ("", r"config: no current-context is set; choose one with --context"),
    "not-a-map": ("just words\n", r"config: a kubeconfig must be a map"),
    "tab": (PLAIN.replace("    server", "\tserver"), r"config:7: .*spaces, not tabs"),
    "open-quote": (PLAIN.replace("TOKEN", '"TOKEN'), r"config:18: not valid YAML"),
    "cut-json": (as_json(PLAIN, indent=1)[:-20], r"config:\d+: not valid YAML or JSON"),
    "latin1": (("# caf\xe9\n" + PLAIN, "latin-1"), r"config:1: .*save it as UTF-8"),
    "unknown-anchor": (with_user("token: *secret"), r"config:17: \*secret refers to no"),
    "number-as-token": (with_user("token: 12345"), r"config:17: users.0.user.token must be text"),
    "wrong-type-in-unused-user": (PLAIN + "- {name: b, user: {as: 1}}\n", r"config:18: .*quotes"),
    "quoted-flag": (with_cluster('insecure-skip-tls-verify: "true"'), r"config:8: .*true or false"),
    "other-kind": (PLAIN.replace("Config", "Pod"), r'config:2: kind is "Pod"'),
    "name-twice": (PLAIN + "- {name: me, user: {}}\n", r'config:18: there are two users named "me'),
    "unknown-context": (PLAIN.replace("t: main", "t: prod"), r'no context "prod".*defined: main'),
    "unknown-cluster": (PLAIN.replace("r: local", "r: prod"), r'config:10: .*no cluster "prod"'),
    "unknown-user": (PLAIN.replace("user: me", "user: you"), r'config:10: .*no user "you"'),
    "no-server": (PLAIN.replace("server: SERVER", ""), r'config:5: cluster "local": .*no server'),
    "bad-port": (PLAIN.replace("SERVER", "SERVERx"), r"config:5: .*not a valid URL"),
    "bad-base64": (with_cluster("certificate-authority-data: a b"), r"config:8: .*is not base64"),
    "no-pem": (with_cluster("certificate-authority-data: YWJj"), r"holds no PEM certificate"),
    "missing-ca": (with_cluster("certificate-authority: no.crt"), r"no.crt: No such file"),
    "ca-twice": (with_cluster(CA, "certificate-authority-data: CERT"), r"has both .*remove one"),
    "ca-and-insecure": (with_cluster(CA, "insecure-skip-tls-verify: true"), r"has both .*insecure"),
    "wrong-ca": (with_cluster("certificate-authority: other.crt"), r"cannot verify .*-authority"),
    "no-ca": (with_cluster(""), r"cannot verify the certificate"),
    "wrong-name": (with_cluster(CA, "tls-server-name: a.invalid"), r"verify .*tls-server-name"),
    "bad-proxy": (with_cluster(CA, "proxy-url: ftp://127.0.0.1"), r"proxy-url is not the URL"),
    "no-key": (with_user(PAIR[0]), r'config:15: user "me": .*certificate but no key'),
    "wrong-key": (with_user(PAIR[0], "client-key: other.key"), r"key does not belong"),
    "wrong-token": (with_user("token: wrong"), r"refused the credentials .*log in again"),
    "missing-token-file": (with_user("tokenFile: no-token"), r"no-token: No such file"),
    "token-and-password": (with_user("token: TOKEN", "username: a"), r"both a token and a user"),
    "groups-without-user": (with_user("token: TOKEN", "as-groups: [a]"), r'add "as: NAME"'),
    "removed-provider": (with_user("auth-provider: {name: gcp}"), r"gke-gcloud-auth-plugin"),
    "plugin-and-provider": (with_plugin() + "    auth-provider: {name: oidc}\n", r"both exec and"),
    "alpha-plugin": (with_plugin("v1alpha1"), r"v1alpha1.*update the plugin"),
    "plugin-without-mode": (with_plugin(more=""), r"needs an interactiveMode"),
    "plugin-needs-terminal": (with_plugin(more="interactiveMode: Always"), r"is not a terminal"),
    "plugin-of-other-version": (with_plugin("v1beta1"), r"printed another apiVersion"),
    "failing-plugin": (with_plugin(command="'false'"), r"plugin false exited with status 1"),
    "silent-plugin": (with_plugin(command="'true'"), r"did not print an ExecCredential"),
    "missing-plugin": (
        with_plugin("v1beta1", "no-such-plugin", "installHint: Get it from us."),
        r"cannot run no-such-plugin: .*Get it from us",
    ),
}


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def credential(version=EXEC_V1, **status):
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


@pytest.fixture(scope="module")
def save(shared_cluster, tmp_path_factory):
    """Saves a kubeconfig of the tables above, beside the files that they name."""
    cluster, folder = shared_cluster, tmp_path_factory.mktemp("saved")
    cluster.start_apiserver()
    token, pair = cluster.token("me"), cluster.authority.client("me")
    other = Authority(folder / "pki")
    files = {"ca.crt": cluster.authority.certificate, "me.crt": pair.certificate}
    files |= {"me.key": pair.key, "other.crt": other.certificate, "other.key": other.key}
    for name, source in files.items():
        shutil.copy(source, folder / name)
    (folder / "bundle.crt").write_text(other.certificate.read_text() + files["ca.crt"].read_text())
    (folder / "token").write_text(f"  {token}\r\n")
    script(folder / "plugin", "echo '" + credential(EXEC_V1 + "'$1'", token=token) + "'")
    wrapped = base64.encodebytes(files["ca.crt"].read_bytes()).decode().replace("\n", "\n      ")
    values = {"SERVER": cluster.url, "TOKEN": token, "WRAPPED": wrapped}
    values |= {"CERT": inline(pair.certificate), "KEY": inline(pair.key)}

    def save(case):
        text, encoding = case if isinstance(case, tuple) else (case, "utf-8")
        text = re.sub("|".join(values), lambda word: values[word[0]], text)
        (folder / "config").write_bytes(text.encode(encoding))
        return folder / "config"

    save.token = token
    return save


def ask_kubectl(sandbox, kubeconfig, status):
    # Left to itself, a kubectl that finds no server tries port 8080.
    env = {"KUBERNETES_MASTER": f"http://{LOOPBACK}:{reserve_port()}"}
    command = ["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]
    return sandbox.kubectl(*command, kubeconfig=kubeconfig, env=env, status=status).stdout


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_kubeconfig_that_kubectl_accepts_works(cluster, sandbox, save, name):
    path = save(ACCEPTED[name])
    assert ask_kubectl(sandbox, path, status=0).split(":")[-1] == "me"
    assert Probe(sandbox, path).user() == "me"


@pytest.mark.parametrize("name", REFUSED)
def test_a_kubeconfig_that_kubectl_refuses_gets_one_clear_message(cluster, sandbox, save, name):
    case, pattern = REFUSED[name]
    path = save(case)
    ask_kubectl(sandbox, path, status=1)
    (message,) = Probe(sandbox, path).refusal().splitlines()
    assert re.search(pattern, message), message
    assert save.token[-20:] not in message


@pytest.fixture
def kubeconfig_for(cluster, sandbox):
    """Writes a kubeconfig from a user's fields; a cluster's are keywords, with _ for -."""

    def write(user, **more):
        fields = {
            "server": cluster.url,
            "certificate-authority": str(cluster.authority.certificate),
        }
        fields |= {key.replace("_", "-"): value for key, value in more.items()}
        return write_kubeconfig(sandbox.path("config"), fields, user)

    return write


def pair_files(pair):
    return {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}


def test_the_first_file_wins_each_entry_and_the_current_context(cluster, sandbox):
    first = cluster.kubeconfig("first", namespace="one")
    second = cluster.kubeconfig("second", namespace="two")
    config = yaml.safe_load(second.read_text())
    config["contexts"].append({"name": "late", "context": {"cluster": "test", "user": "test"}})
    second.write_text(yaml.safe_dump(config | {"current-context": "late"}))
    paths = f":{sandbox.folder}/missing:{first}:{second}"

    assert Probe(sandbox, paths).run("namespace") == "one\n"
    assert Probe(sandbox, paths, "--context", "late").run("namespace") == "default\n"
    assert Probe(sandbox, paths, "--context", "late").user() == "first"
    assert Probe(sandbox, paths, "--kubeconfig", second).user() == "second"


def test_the_home_folder_is_the_last_place_to_look(cluster, sandbox):
    assert f"looked for {sandbox.home}/.kube/config" in Probe(sandbox, None).refusal()
    (sandbox.home / ".kube").mkdir()
    shutil.copy(cluster.admin, sandbox.home / ".kube/config")
    assert Probe(sandbox, "").user() == "admin"
    assert "typo: No such file" in Probe(sandbox, None, "--kubeconfig", "typo").refusal()


def test_an_unreachable_server_is_named(cluster, sandbox):
    url = f"https://{LOOPBACK}:{reserve_port()}"
    reply = Probe(sandbox, cluster.kubeconfig("admin", server=url)).session().call("POST", "/api")
    assert (reply.status, reply.sent) == (0, False)
    assert f"cannot reach the API server at {url}: Connection refused; check" in reply.text


def test_a_certificate_of_another_cluster_is_refused(sandbox, kubeconfig_for):
    pair = Authority(sandbox.path("pki")).client("stranger")
    assert "refused the credentials" in Probe(sandbox, kubeconfig_for(pair_files(pair))).refusal()


def test_the_cluster_authority_replaces_the_system_roots(cluster, sandbox, kubeconfig_for):
    user = pair_files(cluster.authority.client("me"))
    env = {"SSL_CERT_FILE": cluster.authority.certificate}
    assert Probe(sandbox, kubeconfig_for(user, certificate_authority=""), env=env).user() == "me"
    other = str(Authority(sandbox.path("pki")).certificate)
    probe = Probe(sandbox, kubeconfig_for(user, certificate_authority=other), env=env)
    assert "cannot verify" in probe.refusal()


def test_a_path_prefix_precedes_every_request(cluster, sandbox):
    gateway = Gateway(sandbox, cluster)
    gateway.answer = lambda it: it.forward(it.seen.target.removeprefix("/k8s/clusters/c-1"))
    probe = Probe(sandbox, gateway.kubeconfig(server=f"{gateway.url}/k8s/clusters/c-1/"))
    assert "object default\n" in probe.run("list", "namespaces")
    assert "gitVersion" in probe.run("--header", "Connection: close", "dial", "/version", "0")
    paths = ["/api", "/apis", "/api/v1/namespaces", "/version"]
    assert [seen.path for seen in gateway.requests] == [f"/k8s/clusters/c-1{p}" for p in paths]


def test_tls_server_name_is_sent_and_verified_but_is_not_the_host(cluster, sandbox):
    gateway = Gateway(sandbox, cluster, names=["DNS:kube.teleport.invalid"])
    assert "tls-server-name" in Probe(sandbox, gateway.kubeconfig()).refusal()
    named = gateway.kubeconfig(**{"tls-server-name": "kube.teleport.invalid"})
    Probe(sandbox, named).run("get", "/api")
    assert gateway.server_names[-1] == "kube.teleport.invalid"
    assert gateway.requests[0].headers.get_all("Host") == [f"{LOOPBACK}:{gateway.port}"]


@pytest.mark.parametrize(
    ("user", "header"),
    [
        ({"username": "a", "password": "b:c"}, "Basic YTpiOmM="),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "x.y.z"}}}, "Bearer x.y.z"),
    ],
)
def test_other_credentials_are_sent_in_place_of_the_callers(cluster, sandbox, user, header):
    gateway = Gateway(sandbox, cluster)
    Probe(sandbox, gateway.kubeconfig(user), "--header", "authorization: mine").run("get", "/api")
    assert gateway.requests[0].headers.get_all("Authorization") == [header]


def test_the_kubeconfigs_impersonation_replaces_the_callers(cluster, sandbox, kubeconfig_for):
    user = pair_files(cluster.authority.client("admin", ["system:masters"]))
    flags = ["--header", "Impersonate-User: caller", "--header", "impersonate-group: callers"]
    assert Probe(sandbox, kubeconfig_for(user), *flags).user() == "caller"

    user |= {"as": "ann", "as-uid": "7", "as-groups": ["a", "b"]}
    user |= {"as-user-extra": {"example.com/team": ["red", "blue"]}}
    assert Probe(sandbox, kubeconfig_for(user), *flags).session().identity() == {
        "username": "ann",
        "uid": "7",
        "groups": ["a", "b", "system:authenticated"],
        "extra": {"example.com/team": ["red", "blue"]},
    }


def test_renewed_certificate_files_are_used(cluster, sandbox, kubeconfig_for):
    old, new = cluster.authority.client("old"), cluster.authority.client("new")
    session = Probe(sandbox, kubeconfig_for(pair_files(old))).session()
    assert session.user() == "old"
    shutil.copy(new.certificate, old.certificate)
    shutil.copy(new.key, old.key)
    wait_for(lambda: session.user() == "new", "the new certificate to be used")


def test_a_token_file_is_read_again_after_a_401_and_an_empty_one_is_ignored(cluster, sandbox):
    gateway, token = Gateway(sandbox, cluster), sandbox.path("token")
    gateway.answer = lambda it: it.reply(401)
    token.write_text("first")
    session = Probe(sandbox, gateway.kubeconfig({"tokenFile": str(token)})).session()
    for content in ("", "second\n", ""):
        session.call("GET", "/api")
        token.write_text(content)
    sent = [seen.headers["Authorization"] for seen in gateway.requests]
    assert sent == ["Bearer first", "Bearer first", "Bearer second"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_file_with_a_byte_order_mark_is_not_sent(cluster, sandbox, encoding):
    gateway, token = Gateway(sandbox, cluster), sandbox.path("token")
    token.write_text("secret", encoding)
    kubeconfig = gateway.kubeconfig({"tokenFile": str(token)})

    result = sandbox.baton("status", "pods", kubeconfig=kubeconfig, status=1)

    assert "byte order mark" in result.stderr
    assert gateway.requests == []


class Plugin:
    """An exec plugin that prints what it was last given, and counts its runs."""

    def __init__(self, sandbox, before="", **fields):
        self._output, self._runs = sandbox.path("output"), sandbox.path("runs")
        body = f'echo "$KUBERNETES_EXEC_INFO" >>{self._runs}\n{before}\ncat {self._output}'
        command = str(script(sandbox.path("plugin"), body))
        plugin = {"apiVersion": EXEC_V1, "command": command, "interactiveMode": "IfAvailable"}
        self.user = {"exec": plugin | fields}

    def give(self, **status):
        self._output.write_text(credential(**status))

    def runs(self):
        return [json.loads(line)["spec"] for line in self._runs.read_text().splitlines() if line]


def test_a_plugin_may_print_a_large_token(cluster, sandbox):
    gateway, plugin = Gateway(sandbox, cluster), Plugin(sandbox)
    plugin.give(token="t" * 60_000)
    Probe(sandbox, gateway.kubeconfig(plugin.user)).run("get", "/api")
    assert gateway.requests[0].headers["Authorization"] == "Bearer " + "t" * 60_000


def test_a_plugin_runs_again_on_expiry_and_on_401_and_not_otherwise(
    cluster, sandbox, kubeconfig_for
):
    plugin, token = Plugin(sandbox), cluster.token("me")
    session = Probe(sandbox, kubeconfig_for(plugin.user)).session()
    plugin.give(token=token, expirationTimestamp="2001-01-01T00:00:00Z")
    assert (session.user(), session.user(), len(plugin.runs())) == ("me", "me", 2)

    plugin.give(token="revoked", expirationTimestamp="2999-01-01T00:00:00+02:00")
    assert (session.call("GET", "/api").status, len(plugin.runs())) == (401, 3)
    plugin.give(token=token)
    assert (session.user(), session.user(), len(plugin.runs())) == ("me", "me", 4)


def test_calls_share_one_run_of_a_plugin(cluster, sandbox, kubeconfig_for):
    plugin = Plugin(sandbox)
    plugin.give(token=cluster.token("me"))
    assert Probe(sandbox, kubeconfig_for(plugin.user)).run("burst", "8", "/api").count("200 ") == 8
    assert plugin.runs() == [{"interactive": False}]


def test_a_plugins_new_certificate_gets_a_new_connection(cluster, sandbox, kubeconfig_for):
    plugin = Plugin(sandbox)
    session = Probe(sandbox, kubeconfig_for(plugin.user)).session()
    for name in ("first", "second"):
        pair = cluster.authority.client(name)
        plugin.give(
            clientCertificateData=pair.certificate.read_text(),
            clientKeyData=pair.key.read_text(),
            expirationTimestamp="2001-01-01T00:00:00Z",
        )
        assert session.user() == name


def test_a_plugin_gets_its_arguments_variables_and_cluster(cluster, sandbox, kubeconfig_for):
    seen = sandbox.path("seen")
    plugin = Plugin(
        sandbox,
        f'printf "%s|" "$@" "$PROFILE" "$KEPT" >{seen}',
        args=["two words", "$HOME;"],
        env=[{"name": "PROFILE", "value": "work"}],
        provideClusterInfo=True,
    )
    plugin.give(token=cluster.token("me"))
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    path = kubeconfig_for(plugin.user, extensions=[extension])
    assert Probe(sandbox, path, env={"PROFILE": "home", "KEPT": "yes"}).user() == "me"
    assert seen.read_text() == "two words|$HOME;|work|yes|"
    ask_kubectl(sandbox, path, status=0)
    ours, kubectls = plugin.runs()
    assert ours == kubectls


def test_a_plugin_gets_the_terminal(cluster, sandbox, kubeconfig_for):
    plugin = Plugin(sandbox, 'read -r answer && [ "$answer" = yes ] || exit 1')
    plugin.give(token=cluster.token("me"))
    keyboard, terminal = pty.openpty()
    sandbox.callback(os.close, keyboard)
    sandbox.callback(os.close, terminal)
    os.write(keyboard, b"yes\n")
    Probe(sandbox, kubeconfig_for(plugin.user)).run("get", "/api", stdin=terminal, input=None)
    assert plugin.runs() == [{"interactive": True}]


@pytest.mark.parametrize(
    ("body", "timeout", "message"),
    [
        ("exec yes", "60s", "printed more than the limit of 1024 KiB"),
        ("exec sleep 600", "300ms", "the exec plugin gave no credentials within 300ms"),
    ],
)
def test_a_runaway_plugin_is_ended(sandbox, kubeconfig_for, body, timeout, message):
    path = kubeconfig_for(Plugin(sandbox, body).user)
    assert message in Probe(sandbox, path, "--timeout", timeout).refusal()


def test_proxy_url_applies_to_calls_and_streams(cluster, sandbox, kubeconfig_for):
    proxy = HttpProxy(sandbox, cluster.port)
    path = kubeconfig_for(
        pair_files(cluster.authority.client("me")),
        proxy_url=proxy.url.replace("//", "//ann:p%40ss@"),
        tls_server_name="kubernetes.default.svc",
    )
    probe = Probe(sandbox, path, env={"NO_PROXY": "*", "no_proxy": "*"})
    assert probe.user() == "me"
    assert "gitVersion" in probe.run("--header", "Connection: close", "dial", "/version", "0")
    assert proxy.tunnels == [(f"{LOOPBACK}:{cluster.port}", "Basic YW5uOnBAc3M=")] * 2

    proxy.status = 407
    message = probe.refusal()
    assert re.search(rf"through the proxy {LOOPBACK}:{proxy.port}: .*407.*check proxy-url", message)
    assert "p%40ss" not in message


def test_proxy_variables_apply_except_to_loopback(cluster, sandbox, kubeconfig_for):
    proxy, user = HttpProxy(sandbox, cluster.port), pair_files(cluster.authority.client("me"))
    env = {"HTTPS_PROXY": proxy.url, "ALL_PROXY": proxy.url}
    assert Probe(sandbox, kubeconfig_for(user), env=env).user() == "me"
    assert not proxy.tunnels
    remote = kubeconfig_for(user, server="https://api.invalid", tls_server_name="localhost")
    assert Probe(sandbox, remote, env=env).user() == "me"
    assert proxy.tunnels == [("api.invalid:443", None)]


@pytest.fixture
def pod(cluster, sandbox):
    """A folder, and a probe that sees it at the service-account path, in a private namespace."""
    folder = sandbox.path("serviceaccount")
    folder.mkdir()
    shutil.copy(cluster.authority.certificate, folder / "ca.crt")
    (folder / "namespace").write_text("operators")
    (folder / "token").write_text("expired")
    parent = "/var/run/secrets/kubernetes.io"
    mount = (
        f'mount -t tmpfs none /var/run/ && mkdir -p {parent} && ln -s "$0" {parent}/serviceaccount'
    )
    wrapper = [
        "unshare",
        "-rm" if os.geteuid() else "-m",
        "sh",
        "-c",
        f'{mount} && exec "$@"',
        folder,
    ]
    trial = sandbox.run([*wrapper, "true"], status=None)
    if trial.returncode:
        pytest.skip(f"no private mount namespace here: {trial.stderr}")

    def probe(host=LOOPBACK, port=cluster.port, kubeconfig=None, **env):
        env |= {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
        return Probe(sandbox, kubeconfig, env=env, wrapper=wrapper)

    return folder, probe


def test_in_a_pod_the_service_account_is_used_and_rotates(cluster, pod):
    folder, probe = pod
    session = probe().session()
    assert session.call("GET", "/api").status == 401
    (folder / "token").write_text(cluster.token("rotated"))
    assert session.user() == "rotated"
    assert probe().run("namespace") == "operators\n"
    assert probe(POD_NAMESPACE="mine").run("namespace") == "mine\n"
    assert probe(kubeconfig=cluster.admin).user() == "admin"

    (folder / "token").unlink()
    assert "automountServiceAccountToken" in probe().refusal()


def test_in_a_pod_an_ipv6_service_address_works(cluster, sandbox, pod):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 loopback here")
    gateway = Gateway(sandbox, cluster, names=["IP:::1"], host="::1")
    _, probe = pod
    assert "APIVersions" in probe("::1", gateway.port).run("get", "/api")
    assert gateway.requests[0].headers["Host"] == f"[::1]:{gateway.port}"
