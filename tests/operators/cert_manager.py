"""cert-manager, with its real webhook and CA injector. It has no pods of its own."""

from harness.kubelet import Image
from harness.resources import SECRETS, Resource
from operators.operator_base import Operator, holds, replace_once, status

_GROUP = "cert-manager.io"
CERTIFICATES = Resource(_GROUP, "v1", "certificates", "Certificate")
ISSUERS = Resource(_GROUP, "v1", "issuers", "Issuer")

_IMAGES = "quay.io/jetstack/cert-manager"


class CertManager(Operator):
    name, old, new = "cert-manager", "1.20.3", "1.21.1"
    namespace, deployment = "cert-manager", "cert-manager"
    repository, program = f"{_IMAGES}-controller", "controller"
    kinds = (CERTIFICATES, ISSUERS)
    is_go_module = False
    preview_blocks_it = True

    def manifest(self, release):
        """With a shorter election: by default a killed controller is replaced after a minute."""
        anchor = "          - --cluster-resource-namespace=$(POD_NAMESPACE)\n"
        timings = ("lease-duration=15s", "renew-deadline=10s", "retry-period=2s")
        flags = "".join(f"          - --leader-election-{each}\n" for each in timings)
        return replace_once(super().manifest(release), anchor, anchor + flags)

    def images(self):
        return {
            f"{_IMAGES}-{program}:v{release}": Image(self.folder(release), (program,))
            for release in (self.old, self.new)
            for program in ("controller", "webhook", "cainjector")
        }

    def objects(self, name, revision):
        certificate = {
            "secretName": f"tls-of-{name}",
            "commonName": name,
            "dnsNames": [_host(name, revision)],
            "privateKey": {"algorithm": "ECDSA"},
            "issuerRef": {"name": name},
        }
        return [
            (ISSUERS, {"metadata": {"name": name}, "spec": {"selfSigned": {}}}),
            (CERTIFICATES, {"metadata": {"name": name}, "spec": certificate}),
        ]

    def missing(self, api, name, revision, release):
        certificate = api.get(CERTIFICATES, name)
        if not holds(certificate, "Ready") or holds(certificate, "Issuing"):
            yield f"the status is {status(certificate)}"
        if (issued := status(certificate).get("revision")) != revision:
            yield f"it was issued {issued} times, not {revision}"
        secret = api.find(SECRETS, f"tls-of-{name}") or {"metadata": {}}
        if (hosts := _annotation(secret, "alt-names")) != _host(name, revision):
            yield f"the Secret is for {hosts}"

    def tie(self, kind, obj):
        is_its_secret = kind == CERTIFICATES and obj.get("kind") == SECRETS.kind
        return _annotation(obj, "certificate-name") if is_its_secret else None


def _annotation(obj, key):
    return obj["metadata"].get("annotations", {}).get(f"{_GROUP}/{key}")


def _host(name, revision):
    return f"{name}-{revision}.example.com"
