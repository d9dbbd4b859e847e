"""A pod's status, from the state of its containers."""

import time


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def is_ready(obj):
    """For a Pod or a Node."""
    conditions = obj.get("status", {}).get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def pod_status(pod, previous):
    """Leaves alone the conditions of others, if it is sent as a strategic merge patch."""
    initialized = all(each.lets_next_start for each in pod.init_containers)
    facts = {
        "Initialized": initialized,
        "ContainersReady": pod.containers_ready,
        "Ready": pod.ready,
    }
    conditions = []
    for kind, holds in facts.items():
        condition = {"type": kind, "status": str(holds)}
        same = (old for old in previous.get("conditions", []) if condition.items() <= old.items())
        conditions.append(next(same, condition | {"lastTransitionTime": now()}))
    return {
        "phase": phase(pod),
        "conditions": conditions,
        "hostIP": pod.node.address,
        "podIP": pod.address,
        "podIPs": [{"ip": pod.address}],
        "startTime": previous.get("startTime") or now(),
        "initContainerStatuses": [each.status() for each in pod.init_containers],
        "containerStatuses": [each.status() for each in pod.containers],
    }


def phase(pod):
    if any(each.finished and each.exit_code for each in pod.init_containers):
        return "Failed"
    if all(each.finished for each in pod.containers):
        return "Failed" if any(each.exit_code for each in pod.containers) else "Succeeded"
    return "Running" if all(each.starts for each in pod.containers) else "Pending"
