"""Enforces the egress rules of NetworkPolicies, as routing rules in each pod's namespace.

Only podSelector.matchLabels, an empty namespaceSelector and TCP port numbers are understood.
"""


def _selects(selector, pod):
    labels = pod.object["metadata"].get("labels", {})
    return selector.get("matchLabels", {}).items() <= labels.items()


def allowed_egress(pod, policies, pods):
    """The (address or None, port) pairs that the pod may connect to, or None for all."""
    rules = [
        policy["spec"].get("egress", [])
        for policy in policies
        if policy["metadata"]["namespace"] == pod.namespace
        and "Egress" in policy["spec"]["policyTypes"]
        and _selects(policy["spec"]["podSelector"], pod)
    ]
    if not rules:
        return None

    def addresses(peer):
        if "namespaceSelector" in peer:
            return [None]
        near = (each for each in pods if each.namespace == pod.namespace)
        return [each.address for each in near if _selects(peer["podSelector"], each)]

    return {
        (address, port["port"])
        for egress in rules
        for rule in egress
        for peer in rule["to"]
        for address in addresses(peer)
        for port in rule["ports"]
    }
