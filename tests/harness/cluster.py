"""A real etcd and kube-apiserver on loopback, with RBAC and an audit log."""

import base64
import json
import os
import secrets
import shutil
import signal
import tempfile
import time

from . import audit
from .api import Api
from .kubeconfig import inline, write_kubeconfig
from .loopback_http import loopback_request
from .pki import Authority, openssl
from .ports import LOOPBACK, reserve_network, reserve_port
from .programs import kubernetes_program
from .resources import (
    ACCESS_REVIEWS,
    CLUSTER_ROLE_BINDINGS,
    CLUSTER_ROLES,
    CRDS,
    NAMESPACES,
    SERVICE_ACCOUNTS,
    Resource,
)
from .waiting import TIMEOUT, wait_for

EVERYTHING = [
    {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
    {"nonResourceURLs": ["*"], "verbs": ["*"]},
]

# Unlike a flag, a variable that this etcd does not know is no error.
ETCD_VARIABLES = {
    "ETCD_UNSAFE_NO_FSYNC": "true",
    # A watch without a resourceVersion waits until the API server's cache has caught up
    # with etcd. An old etcd tells a quiet cache so only at this interval.
    "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL": "500ms",
    "ETCD_UNSUPPORTED_ARCH": "arm64" if os.uname().machine == "aarch64" else None,
}


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


class Cluster:
    """Runs until `sandbox` closes. `api` and the kubeconfig `admin` have every right."""

    def __init__(self, sandbox, etcd=None, apiserver_flags=(), port=None):
        self.sandbox = sandbox
        self.authority = Authority(sandbox.path("pki"))
        self.port = port or reserve_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.audit_path = sandbox.path("audit.jsonl")
        self.stops = []  # When the API server was stopped.
        self.admin = self.kubeconfig("admin")
        self.api = Api(self.admin)
        sandbox.callback(self.api.close)
        self.etcd_port = reserve_port()
        self._etcd_command = self._prepare_etcd(etcd or kubernetes_program("etcd"))
        self._run_etcd()
        self._apiserver_command = [*self._prepare_apiserver(), *apiserver_flags]
        self.apiserver = None
        self.start_apiserver()

    def start_apiserver(self, timeout=TIMEOUT):
        """Does nothing if it is running."""
        if self.apiserver and self.apiserver.running:
            return
        self.apiserver = self.sandbox.start("kube-apiserver", self._apiserver_command)
        self.apiserver.wait_until(
            lambda: (
                self.api.answers("/readyz") and self.api.answers(NAMESPACES.path(name="default"))
            ),
            "the API server to be ready",
            timeout,
        )

    def stop_apiserver(self, kill=False):
        """With `kill`, a write in flight can reach etcd and be missing from the audit log."""
        if kill:
            self.apiserver.kill()
        else:
            self.apiserver.stop()
        self.stops.append(time.time())
        self.api.close()

    def stop_after(self, moment):
        """When the API server that ran at that moment was stopped. None if it still runs."""
        return next((stop for stop in self.stops if stop > moment), None)

    def restart_apiserver(self, kill=False):
        self.stop_apiserver(kill)
        self.start_apiserver()

    def revision(self):
        """etcd's newest."""
        key = base64.b64encode(b"/").decode()
        return int(self._etcd_call("range", {"key": key})["header"]["revision"])

    def compact(self):
        """Drops etcd's history. The API server's watch cache keeps its own until a restart."""
        self._etcd_call("compaction", {"revision": self.revision(), "physical": True})

    def store(self, resource, objects):
        """Writes custom resources straight into etcd, which is much faster than creating them."""

        def put(obj):
            place = "/".join(obj["metadata"][field] for field in ("namespace", "name"))
            key, value = f"/registry/{resource.group}/{resource.plural}/{place}", json.dumps(obj)
            encoded = (base64.b64encode(text.encode()).decode() for text in (key, value))
            return {"requestPut": dict(zip(("key", "value"), encoded, strict=True))}

        self._etcd_call("txn", {"success": [put(obj) for obj in objects]})

    def back_up_etcd(self):
        """Returns a copy of etcd's data, for restore_etcd()."""
        backup = self.sandbox.path("etcd-backup")
        self.etcd.popen.send_signal(signal.SIGSTOP)
        try:
            return shutil.copytree(self._etcd_data, backup)
        finally:
            self.etcd.popen.send_signal(signal.SIGCONT)

    def restore_etcd(self, backup):
        """Restarts the control plane on the backup, so that resourceVersions go back."""
        self.stop_apiserver(kill=True)
        self.etcd.kill()
        shutil.rmtree(self._etcd_data)
        shutil.move(backup, self._etcd_data)
        self._run_etcd()
        self.start_apiserver()

    def audit_log(self):
        """The audit log from now on."""
        return audit.AuditLog(self)

    def kubeconfig(self, user, rules=None, token=False, server=None, namespace=None):
        """Writes a kubeconfig for `user`, who has the RBAC `rules` or, without any, every right.

        It holds a client certificate or, with `token`, the token of a service account.
        `server` is another URL for this cluster, such as a Relay's.
        """
        if token:
            credentials = {"token": self.token(user, rules)}
        else:
            group = "system:masters" if rules is None else self._grant(unique("group"), rules)
            pair = self.authority.client(user, [group])
            credentials = {
                "client-certificate-data": inline(pair.certificate),
                "client-key-data": inline(pair.key),
            }
        cluster = {
            "server": server or self.url,
            "certificate-authority-data": inline(self.authority.certificate),
        }
        path = self.sandbox.path(f"{user}.kubeconfig")
        return write_kubeconfig(path, cluster, credentials, namespace)

    def token(self, user, rules=None):
        """The token of a new service account named `user`."""
        namespace = self.create_namespace("user")
        self.api.within(namespace).create(SERVICE_ACCOUNTS, user)
        self._grant(f"system:serviceaccounts:{namespace}", EVERYTHING if rules is None else rules)
        path = SERVICE_ACCOUNTS.path(namespace, user, "token")
        return self.api.call("POST", path, {"spec": {}})["status"]["token"]

    def create_namespace(self, prefix="test"):
        return self.api.create(NAMESPACES, unique(prefix))["metadata"]["name"]

    def create_crd(self, sandbox, kind="Widget", namespaced=True, group=None, **names):
        """Defines a kind that takes any field, in a group of its own, until `sandbox` closes."""
        group = group or f"{unique('g')}.example.com"
        resource = Resource(group, "v1", f"{kind.lower()}s", kind, namespaced)
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        version |= {"subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}}
        spec = {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": resource.plural} | names,
            "versions": [version],
        }
        self.api.create(CRDS, {"metadata": {"name": str(resource)}, "spec": spec})
        sandbox.callback(self._delete_crd, resource)
        self.wait_until_served(resource)
        return resource

    def wait_until_served(self, resource):
        """For a kind whose CRD has just been created."""
        wait_for(lambda: self.api.answers(resource.path()), f"{resource} to be established")
        # For 5 s after a kind is established, the API server delays each create by 2 s.
        conditions = self.api.get(CRDS, str(resource))["status"]["conditions"]
        aged = [each | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for each in conditions]
        self.api.patch(CRDS, str(resource), {"status": {"conditions": aged}}, "status")
        wait_for(lambda: self._serves(resource), f"{resource} to be served")

    def _delete_crd(self, resource):
        self.start_apiserver()
        self.api.request("DELETE", CRDS.path(name=str(resource)))

    def _serves(self, resource):
        """Whether the kind is there, in both the plain and the aggregated discovery."""
        aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        kind = f'"kind":"{resource.kind}"'.encode()
        groups = self.api.call("GET", "/apis", headers={"Accept": aggregated})["items"]
        return (
            any(
                g["metadata"]["name"] == resource.group and resource.plural in str(g)
                for g in groups
            )
            and resource.group.encode() in self.api.request("GET", "/apis").body
            and kind in self.api.request("GET", f"/apis/{resource.api_version}").body
            and self.api.answers(resource.path())
        )

    def _grant(self, group, rules):
        name = unique("rights")
        # Once the marker rule is in force, so are the others.
        marker = {"nonResourceURLs": [f"/{name}"], "verbs": ["get"]}
        self.api.create(CLUSTER_ROLES, {"metadata": {"name": name}, "rules": [*rules, marker]})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "Group", "name": group}],
        }
        self.api.create(CLUSTER_ROLE_BINDINGS, binding)
        review = {"groups": [group], "nonResourceAttributes": {"path": f"/{name}", "verb": "get"}}
        wait_for(
            lambda: self.api.create(ACCESS_REVIEWS, {"spec": review})["status"]["allowed"],
            f"the permissions of {group} to be in force",
        )
        return group

    def _prepare_etcd(self, program):
        data = self.sandbox.enter_context(tempfile.TemporaryDirectory(dir=self.sandbox.folder))
        clients = f"http://{LOOPBACK}:{self.etcd_port}"
        peers = f"http://{LOOPBACK}:{reserve_port()}"
        self._etcd_data = data
        return [
            program,
            f"--data-dir={data}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
        ]

    def _run_etcd(self):
        self.etcd = self.sandbox.start("etcd", self._etcd_command, ETCD_VARIABLES)
        self.etcd.wait_until(lambda: loopback_request(self.etcd_port, "/health")[0] == 200, "etcd")

    def _etcd_call(self, method, body):
        status, text = loopback_request(self.etcd_port, f"/v3/kv/{method}", json.dumps(body))
        assert status == 200 or "has been compacted" in text, f"etcd {method}: {status} {text}"
        return json.loads(text)

    def _prepare_apiserver(self):
        serving = self.authority.server(
            [f"IP:{LOOPBACK}", "DNS:localhost", "DNS:kubernetes.default.svc"]
        )
        self.signing_key = self.sandbox.path("service-accounts.key")
        openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", self.signing_key)
        policy = self.sandbox.path("audit-policy.json")
        policy.write_text(json.dumps(audit.POLICY))
        return [
            kubernetes_program("kube-apiserver"),
            f"--etcd-servers=http://{LOOPBACK}:{self.etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={reserve_network()}",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={self.authority.certificate}",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.signing_key}",
            f"--service-account-signing-key-file={self.signing_key}",
            # No controller makes each namespace's default service account.
            "--disable-admission-plugins=ServiceAccount",
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_path}",
            "--audit-log-mode=blocking",
            "--audit-log-maxsize=1000000",
            # Without these, an open watch holds up a stop for a minute.
            "--shutdown-send-retry-after=true",
            "--shutdown-watch-termination-grace-period=1s",
        ]
