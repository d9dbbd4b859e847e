"""An ordinary kopf operator that knows nothing of Baton.

For each Widget it keeps a ConfigMap, which the Widget owns, and a Secret, which a finalizer
removes.
"""

import base64
import os
import ssl

import aiohttp
import kopf

VERSION = "unreleased"  # Each build has its own.
WIDGETS = ("interop.example.com", "v1", "widgets")


@kopf.on.login()
def login(settings, **_):
    """By default kopf prefers a service account, which a pod that runs the tests would have."""
    return kopf.login_with_kubeconfig(settings=settings)


async def call(method, path, **options):
    """A request with the credentials that kopf itself has found."""
    access = login(kopf.OperatorSettings())
    tls = ssl.create_default_context(cadata=base64.b64decode(access.ca_data).decode())
    headers = {
        "Authorization": f"Bearer {access.token}",
        "Content-Type": "application/apply-patch+yaml",
    }
    url = f"{access.server}/api/v1/namespaces/{os.environ['WATCH_NAMESPACE']}/{path}"
    async with aiohttp.ClientSession(headers=headers) as session:
        await session.request(method, url, ssl=tls, raise_for_status=True, **options)


async def apply(plural, body):
    path = f"{plural}/{body['metadata']['name']}"
    await call("PATCH", path, json=body, params={"fieldManager": "widgets", "force": "true"})


@kopf.on.resume(*WIDGETS, backoff=1)
@kopf.on.create(*WIDGETS, backoff=1)
@kopf.on.update(*WIDGETS, backoff=1)
async def provide(name, spec, patch, **_):
    child = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    child["data"] = {"version": VERSION, "size": str(spec["size"])}
    kopf.adopt(child)  # This also copies the Widget's labels.
    await apply("configmaps", child)
    metadata = {"name": name, "labels": {"widget": name, "version": VERSION}}
    await apply("secrets", {"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    patch.status["version"] = VERSION


@kopf.on.delete(*WIDGETS, backoff=1)
async def finalize(name, **_):
    try:
        await call("DELETE", f"secrets/{name}")
    except aiohttp.ClientResponseError as error:
        if error.status != 404:
            raise
