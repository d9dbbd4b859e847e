"""Throw-away certificates, made with the openssl command."""

import secrets
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .ports import LOOPBACK


def openssl(*args):
    subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True)


@dataclass(frozen=True)
class KeyPair:
    certificate: Path
    key: Path

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context


class Authority:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._root = self._make("/CN=baton-test-ca", ["keyUsage=critical,keyCertSign"])
        self.certificate = self._root.certificate
        self.key = self._root.key

    def server(self, names=(f"IP:{LOOPBACK}", "DNS:localhost")):
        usage = ["extendedKeyUsage=serverAuth", f"subjectAltName={','.join(names)}"]
        return self._make("/CN=server", usage, self._root)

    def client(self, user, groups=()):
        subject = "".join(f"/O={group}" for group in groups) + f"/CN={user}"
        return self._make(subject, ["extendedKeyUsage=clientAuth"], self._root)

    def _make(self, subject, extensions, issuer=None):
        stem = self._folder / secrets.token_hex(6)
        pair = KeyPair(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        args = ["req", "-x509", "-config", "/dev/null", "-subj", subject, "-days", "2", "-nodes"]
        args += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        args += ["-keyout", pair.key, "-out", pair.certificate]
        if issuer:
            args += ["-CA", issuer.certificate, "-CAkey", issuer.key]
        for extension in [f"basicConstraints=critical,CA:{str(not issuer).upper()}", *extensions]:
            args += ["-addext", extension]
        openssl(*args)
        return pair
