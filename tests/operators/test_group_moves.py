"""Traefik's and cert-manager's moves to a new API group, with their real CRDs. No operator runs.

After the set-up, each test changes only the file of GroupMigrations, as docs/migration.md says.
"""

import copy
import functools

import pytest
import yaml

from harness.cluster import Cluster
from harness.controller import Installation
from harness.migration import Move, owner_uids, uid
from harness.resources import CRDS, SECRETS, Resource, owner_reference
from harness.sandbox import Sandbox
from harness.waiting import wait_for
from operators.operator_base import BUILT

TRAEFIK = BUILT / "source-traefik-2.11.2/docs/content/reference/dynamic-configuration"
OLD_GROUP = "certmanager.k8s.io"


@pytest.fixture
def move(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        cluster = Cluster(sandbox)
        yield Move(sandbox, Installation(sandbox, cluster, "migration"), "default")


def documents(*paths):
    return [each for path in paths for each in yaml.safe_load_all(path.read_text()) if each]


def define(move, crds):
    """Returns the kinds by their names."""
    kinds = {}
    for crd in crds:
        spec = move.api.create(CRDS, crd)["spec"]
        names, version = spec["names"], spec["versions"][0]["name"]
        scoped = spec["scope"] == "Namespaced"
        kinds[names["kind"]] = Resource(
            spec["group"], version, names["plural"], names["kind"], scoped
        )
        move.cluster.wait_until_served(kinds[names["kind"]])
    return kinds


def migrate(move, verb, *flags, migrations=None, **options):
    if migrations:
        flags, options = (*flags, "-f-"), options | {"input": yaml.safe_dump_all(migrations)}
    return move.sandbox.baton("migrate", verb, *flags, kubeconfig=move.cluster.admin, **options)


def draft(move, old, new):
    printed = migrate(move, "plan", f"--from-group={old}", f"--to-group={new}").stdout
    drafts = [each for each in yaml.safe_load_all(printed) if each]
    for each in drafts:
        each["spec"]["newOperatorStopped"] = True
    return drafts


def run_and_retire(move, migrations, old_kinds):
    move.start_controller()
    audit = move.cluster.audit_log()
    for retire in ({}, {"retire": "Definition"}):
        for each in migrations:
            each["spec"] |= retire
        assert "No obstacles" in migrate(move, "plan", migrations=migrations).stdout
        migrate(move, "start", "--watch", migrations=migrations)
    wait_for(lambda: not any(move.api.find(CRDS, str(k)) for k in old_kinds), "the old CRDs to go")
    by_hand = {write.resource.partition(".")[0] for write in audit.writes(user="admin")}
    assert by_hand <= {"groupmigrations", "selfsubjectaccessreviews"}


def test_traefik(move):
    old = define(move, documents(*TRAEFIK.glob("traefik.containo.us_*.yaml")))
    new = define(move, documents(*TRAEFIK.glob("traefik.io_*.yaml")))
    specs = {
        "IngressRoute": {"routes": [{"kind": "Rule", "match": "Host(`a.test`)"}], "tls": {}},
        "IngressRouteTCP": {"routes": [{"match": "HostSNI(`*`)"}]},
        "IngressRouteUDP": {"routes": [{"services": [{"name": "dns", "port": 53}]}]},
        "Middleware": {"plugin": {"example": {"any": ["thing", 1]}}},
        "MiddlewareTCP": {"inFlightConn": {"amount": 10}},
        "ServersTransport": {"forwardingTimeouts": {"dialTimeout": "42s"}},
        "TLSOption": {"minVersion": "VersionTLS12"},
        "TLSStore": {"defaultCertificate": {"secretName": "default"}},
        "TraefikService": {"weighted": {"services": [{"name": "a", "port": "http", "weight": 3}]}},
    }
    assert specs.keys() == old.keys()
    for kind, spec in specs.items():
        move.create(old[kind], "one", spec=spec)

    run_and_retire(move, draft(move, "traefik.containo.us", "traefik.io"), old.values())

    assert {kind: move.api.get(new[kind], "one")["spec"] for kind in specs} == specs


def cert_manager_crds(release):
    """They are of apiextensions.k8s.io/v1beta1, which API servers no longer accept."""
    for crd in documents(BUILT / f"source-cert-manager-{release}/deploy/manifests/00-crds.yaml"):
        spec = crd["spec"]
        schema = spec["validation"]["openAPIV3Schema"]
        schema = with_types(schema | {"properties": schema["properties"] | {"metadata": {}}})
        version = spec["versions"][0] | {"schema": {"openAPIV3Schema": schema}}
        version["subresources"] = spec.get("subresources", {})
        kept = {key: spec[key] for key in ("group", "names", "scope")}
        approval = {"api-approved.kubernetes.io": "unapproved, from before that was asked"}
        metadata = {"name": crd["metadata"]["name"], "annotations": approval}
        yield {"metadata": metadata, "spec": kept | {"versions": [version]}}


def with_types(schema):
    """Version v1 wants a type on every field."""
    if "anyOf" in schema:
        return {"x-kubernetes-int-or-string": True}
    schema = {"type": "object"} | schema
    if "properties" in schema:
        schema["properties"] = {k: with_types(each) for k, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = with_types(schema["items"])
    return schema


def test_cert_manager(move):
    old, new = (define(move, cert_manager_crds(release)) for release in ("0.10.1", "0.11.0"))
    issuer = {"name": "acme", "kind": "Issuer", "group": OLD_GROUP}
    account = {"server": "https://acme.test", "privateKeySecretRef": {"name": "account"}}
    account["solvers"] = [{"http01": {"ingress": {"class": "nginx"}}}]
    solver = {"domains": ["a.test"], "http01": {"ingressClass": "nginx"}}
    challenge = {"authzURL": "u", "url": "u", "type": "http-01", "token": "t", "key": "k"}
    challenge |= {"dnsName": "a.test", "wildcard": False, "issuerRef": issuer}
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    order = {"csr": "Y3Ny", "issuerRef": issuer, "dnsNames": ["a.test"]}
    # The kind of its owner, its spec and its status. `removed` has the fields that 0.11 lacks.
    objects = {
        "Issuer": (None, {"acme": account}, ready),
        "ClusterIssuer": (None, {"acme": account}, ready),
        "Certificate": (None, {"secretName": "tls", "issuerRef": issuer}, ready),
        "CertificateRequest": ("Certificate", {"csr": "Y3Ny", "issuerRef": issuer}, ready),
        "Order": ("CertificateRequest", order, {"state": "pending"}),
        "Challenge": ("Order", challenge, {"presented": True, "processing": True, "reason": ""}),
    }
    removed = {
        "Issuer": {".spec.acme.http01": {}},
        "ClusterIssuer": {".spec.acme.dns01": {"providers": []}},
        "Certificate": {".spec.acme": {"config": [solver]}},
        "Order": {".spec.config": [solver], ".status.challenges": [challenge]},
        "Challenge": {".spec.config": {"http01": solver["http01"]}},
    }
    stored = {}
    for kind, (owner, spec, status) in objects.items():
        obj = copy.deepcopy({"metadata": {"name": "one"}, "spec": spec, "status": status})
        obj["metadata"]["ownerReferences"] = [owner_reference(stored[owner])] if owner else []
        obj["metadata"]["annotations"] = {f"{OLD_GROUP}/certificate-name": "one"}
        for path, value in removed.get(kind, {}).items():
            *parents, field = path[1:].split(".")
            functools.reduce(dict.get, parents, obj)[field] = value
        stored[kind] = move.api.create(old[kind], obj)
    secret = move.create(SECRETS, "tls", stored["Certificate"])

    migrations = draft(move, OLD_GROUP, "cert-manager.io")
    migrations += draft(move, OLD_GROUP, "acme.cert-manager.io")
    kinds = [each["spec"]["from"]["kind"] for each in migrations]
    assert kinds.index("Certificate") < kinds.index("CertificateRequest")
    assert kinds[-2:] == ["Order", "Challenge"]
    refusal = migrate(move, "plan", migrations=migrations, status=1).stdout
    for each, kind in zip(migrations, kinds, strict=True):
        assert all(path[1:] in refusal for path in list(removed.get(kind, {}))[:1]), refusal
        each["spec"]["fields"] = {"drop": list(removed.get(kind, {}))}
        if "issuerRef" in objects[kind][1]:
            each["spec"]["fields"]["rewriteGroup"] = [".spec.issuerRef.group"]
        each["spec"]["renameKeys"] = {f"{OLD_GROUP}/": "cert-manager.io/"}
    # An Order goes to acme.cert-manager.io, and the Issuer that it names does not.
    assert "groups: {" in migrate(move, "plan", migrations=migrations, status=1).stdout
    for each in migrations:
        each["spec"]["fields"]["groups"] = {OLD_GROUP: "cert-manager.io"}
    run_and_retire(move, migrations, old.values())

    copies = {kind: move.api.get(new[kind], "one") for kind in objects}
    for kind, (owner, spec, status) in objects.items():
        moved = {"issuerRef": issuer | {"group": "cert-manager.io"}} if "issuerRef" in spec else {}
        assert (copies[kind]["spec"], copies[kind]["status"]) == (spec | moved, status)
        assert owner_uids(copies[kind]) == ([uid(copies[owner])] if owner else [])
        assert copies[kind]["metadata"]["annotations"]["cert-manager.io/certificate-name"] == "one"
    after = move.api.get(SECRETS, "tls")
    assert (uid(after), owner_uids(after)) == (uid(secret), [uid(copies["Certificate"])])
