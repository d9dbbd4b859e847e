"""A sidecar notices a pod that runs its operator without one."""

from harness.handoff_env import HandoffEnv
from harness.resources import EVENTS, PODS
from harness.waiting import wait_for

GAUGE = "baton_sidecar_operator_without_sidecar"


def test_a_plain_pod_gives_an_event_and_a_gauge_until_it_goes(
    sandbox, cluster, api, namespace, widgets
):
    def create(name, container, **spec):
        spec |= {"serviceAccountName": "pg", "containers": [container]}
        api.create(PODS, {"metadata": {"name": name}, "spec": spec})

    operator = {"name": "manager", "image": "example.com/pg:1"}
    behind = operator | {"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"}]}
    create("injected", behind, initContainers=[{"name": "baton-sidecar", "image": "baton"}])
    create("plain", operator | {"image": "example.com/pg:2"})
    env = HandoffEnv(sandbox, cluster, namespace, widgets)
    own = api.get(PODS, "injected")["metadata"]
    variables = {"BATON_POD_NAME": own["name"], "BATON_POD_UID": own["uid"]}
    blue = env.sidecar("blue", env=variables, lease_duration="6s", write_timeout="3s")

    [event] = wait_for(
        lambda: api.list(EVENTS, fieldSelector="reason=OperatorWithoutSidecar"), "the Event"
    )
    assert (event["type"], event["involvedObject"]["uid"]) == ("Warning", own["uid"])
    assert "The pod plain " in event["message"]
    assert blue.metrics()[GAUGE] == 1

    api.delete(PODS, "plain")
    wait_for(lambda: blue.metrics()[GAUGE] == 0, "the gauge to fall")
