"""Faults in the cluster's own objects. `share` is a random number from 0 to 1."""

import time

from harness.api import ApiError
from harness.ports import LOOPBACK, reserve_port
from harness.resources import CRDS, VALIDATING_WEBHOOKS, Resource
from harness.waiting import wait_for

from .faults import LONGEST_OUTAGE

_FLOW_CONTROL = "flowcontrol.apiserver.k8s.io", "v1"
FLOW_SCHEMAS = Resource(*_FLOW_CONTROL, "flowschemas", "FlowSchema", False)
PRIORITY_LEVELS = Resource(
    *_FLOW_CONTROL, "prioritylevelconfigurations", "PriorityLevelConfiguration", False
)


def throttle(cluster, users, share):
    """The API server answers these users with 429."""
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0}
    limited["limitResponse"] = {"type": "Reject"}
    level = {"metadata": {"name": "none"}, "spec": {"type": "Limited", "limited": limited}}
    everything = dict.fromkeys(("verbs", "apiGroups", "resources", "namespaces"), ("*",))
    rule = {
        "subjects": [{"kind": "User", "user": {"name": user}} for user in users],
        "resourceRules": [everything | {"clusterScope": True}],
    }
    spec = {"priorityLevelConfiguration": {"name": "none"}, "matchingPrecedence": 2}
    cluster.api.apply(PRIORITY_LEVELS, level)
    cluster.api.create(
        FLOW_SCHEMAS, {"metadata": {"name": "none"}, "spec": spec | {"rules": [rule]}}
    )
    time.sleep(share**2 * LONGEST_OUTAGE)
    cluster.api.delete(FLOW_SCHEMAS, "none")


def _nowhere():
    return {"url": f"https://{LOOPBACK}:{reserve_port()}"}


def break_webhook(cluster, kind, share):
    """Every write of that kind fails, because nothing listens for its webhook."""
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": ["*"],
        "resources": ["*"],
        "operations": ["*"],
    }
    webhook = {
        "name": "dead.example.com",
        "clientConfig": _nowhere(),
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    trial = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "trial"}}

    def is_accepted():
        return cluster.api.request("POST", kind.path("default"), trial, dryRun="All").status == 201

    cluster.api.create(VALIDATING_WEBHOOKS, {"metadata": {"name": "dead"}, "webhooks": [webhook]})
    wait_for(lambda: not is_accepted(), "the webhook to be called")
    time.sleep(share**2 * LONGEST_OUTAGE)
    cluster.api.delete(VALIDATING_WEBHOOKS, "dead")
    wait_for(is_accepted, "the webhook to be forgotten")


def change_crd(cluster, kind, _, convertible=True):
    """Adds a preferred version, or takes it away again. That ends every watch of the kind.

    Unless it is `convertible`, nothing listens for the webhook that converts to that version.
    """
    stored, *others = cluster.api.get(CRDS, str(kind))["spec"]["versions"]
    versions = [stored] if others else [stored, stored | {"name": "v2", "storage": False}]
    conversion = {"strategy": "None", "webhook": None}
    if not others and not convertible:
        webhook = {"clientConfig": _nowhere(), "conversionReviewVersions": ["v1"]}
        conversion = {"strategy": "Webhook", "webhook": webhook}
    cluster.api.patch(CRDS, str(kind), {"spec": {"versions": versions, "conversion": conversion}})
    wait_for(lambda: cluster.api.answers(f"/apis/{kind.group}/v2") != bool(others), "discovery")
    wait_for(lambda: cluster.api.answers(kind.path()), f"{kind} again")


def delete_one(api, kind, share):
    if objects := api.list(kind):
        name = objects[int(share * len(objects))]["metadata"]["name"]
        api.request("DELETE", kind.path(api.namespace, name))


def replace(api, kind, obj):
    def is_replaced():
        version = api.get(kind, obj["metadata"]["name"])["metadata"]["resourceVersion"]
        try:
            return api.put(kind, obj | {"metadata": obj["metadata"] | {"resourceVersion": version}})
        except ApiError as error:
            if error.status != 409:
                raise
            return None

    wait_for(is_replaced, "the replacement")
