"""Stands in for the workload controllers and the kubelets. The image says how the pods behave."""

GOOD = "example.com/db:1"
CRASHING = "example.com/db:crashing"
ROLLING = "example.com/db:rolling"
RESTARTING = "example.com/db:restarting"

START_TIME = 3  # Of a pod that a scaling adds.
RESTART_TIME = 8  # Of all pods at once.
ROLL_TIME, ROLL_PAUSE = 10, 2  # Of each pod in turn, and between two.


def run_pods(reconciler, workload):
    """A step that writes the status of a Deployment or a StatefulSet."""
    metadata, spec, before = workload["metadata"], workload["spec"], workload.get("status", {})
    image, wanted = spec["template"]["spec"]["containers"][0]["image"], spec["replicas"]
    age = reconciler.age(workload, metadata["generation"])
    ready, updated, again = wanted, wanted, None
    if image == CRASHING:
        ready = 0
    elif image == RESTARTING and age < RESTART_TIME:
        ready, again = 0, RESTART_TIME - age
    elif image == ROLLING and age < wanted * (ROLL_TIME + ROLL_PAUSE):
        done, into = divmod(age, ROLL_TIME + ROLL_PAUSE)
        ready, updated, again = wanted - (into < ROLL_TIME), int(done) + 1, 0.5
    elif 0 < before.get("readyReplicas", 0) < wanted and age < START_TIME:
        ready, again = before["readyReplicas"], START_TIME - age
    status = {"observedGeneration": metadata["generation"], "replicas": wanted}
    status |= {"updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready}
    if any(before.get(field, 0) != value for field, value in status.items()):
        api = reconciler.api.within(metadata["namespace"])
        api.patch(reconciler.resource, metadata["name"], {"status": status}, "status")
    return again
