"""A watch misses nothing and replays nothing, whatever happens to the server or the network."""

import json
from itertools import pairwise

import pytest

from harness.cluster import Cluster
from harness.gateway import Gateway
from harness.probe import Probe
from harness.relay import Relay
from harness.resources import CONFIG_MAPS
from harness.waiting import wait_for

EXPIRED = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
TOO_LARGE = {"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}


def event(kind, body):
    return json.dumps({"type": kind, "object": body}).encode() + b"\n"


def named(name, version="1", **more):
    return {"metadata": {"name": name, "resourceVersion": version}} | more


@pytest.fixture
def gateway(sandbox, cluster):
    return Gateway(sandbox, cluster)


@pytest.fixture
def probe(sandbox, gateway, namespace):
    return Probe(sandbox, gateway.kubeconfig(), "-n", namespace)


def answer_watches(gateway, *answers):
    """The first watches get these answers, and later ones the real server's."""
    waiting = list(answers)
    gateway.answer = lambda it: (
        waiting.pop(0)(it) if waiting and "watch" in it.seen.query else it.forward()
    )


def nth_watch(gateway, count):
    return wait_for(lambda: gateway.watches()[count - 1 :], f"watch number {count}")[0]


def test_a_watch_passes_the_list_and_then_each_change(sandbox, api, kubeconfig, namespace):
    api.create(CONFIG_MAPS, {"metadata": {"name": "a", "labels": {"x": "1"}}, "data": {"k": "v"}})
    api.create(CONFIG_MAPS, "b")
    probe = Probe(sandbox, kubeconfig, "-n", namespace, "-l", "x in (1, 2)")
    assert probe.run("list", "cm") == "begin\nobject a with data\nend\n"

    watch = probe.start("--metadata", "watch", "cm")
    assert watch.until("end") == ["begin", "object a", "end"]
    api.patch(CONFIG_MAPS, "b", {"metadata": {"labels": {"x": "2"}}})
    last = api.patch(CONFIG_MAPS, "a", {"metadata": {"labels": None}})
    assert watch.until("gone") == ["object b", "gone a"]
    watch.send("state")
    assert watch.until("state") == [f"state current {last['metadata']['resourceVersion']}"]
    watch.send("relist")
    assert watch.until("end") == ["begin", "object b", "end"]


def small_pages(exchange):
    exchange.forward(exchange.seen.target.replace("limit=500", "limit=2"))


def test_a_list_is_one_snapshot_in_pages(api, gateway, probe):
    for name in "abcde":
        api.create(CONFIG_MAPS, name)

    def change_between_pages(exchange):
        if "continue" in exchange.seen.query and api.find(CONFIG_MAPS, "e"):
            api.delete(CONFIG_MAPS, "e")
        small_pages(exchange)

    gateway.answer = change_between_pages
    watch = probe.start("watch", "cm")
    assert watch.until("gone") == ["begin", *(f"object {n}" for n in "abcde"), "end", "gone e"]
    pages = [seen.query for seen in gateway.requests if "limit" in seen.query]
    assert [set(page) for page in pages] == [{"limit"}, *[{"limit", "continue"}] * 2]


def test_an_expired_page_token_starts_the_list_again(api, gateway, probe):
    for name in "abc":
        api.create(CONFIG_MAPS, name)
    inconsistent = EXPIRED | {"metadata": {"continue": "inconsistent"}}
    gateway.answer = lambda it: (
        it.reply(410, inconsistent) if "continue" in it.seen.query else small_pages(it)
    )
    assert probe.run("list", "cm").splitlines() == [
        *("begin", "object a", "object b"),
        *("begin", "object a", "object b", "object c", "end"),
    ]


def test_a_watch_resumes_from_the_list_and_not_from_its_last_item(api, gateway, probe):
    api.create(CONFIG_MAPS, "old")
    api.create(CONFIG_MAPS, "history")
    api.delete(CONFIG_MAPS, "history")
    watch = probe.start("--period", "500ms", "watch", "cm")
    nth_watch(gateway, 2)
    api.create(CONFIG_MAPS, "first")
    nth_watch(gateway, len(gateway.watches()) + 1)
    api.create(CONFIG_MAPS, "second")
    expected = ["begin", "object old", "end", "object first", "object second"]
    assert watch.until("object second") == expected


def test_a_bookmark_moves_the_position_unseen(gateway, probe):
    bookmark = event("BOOKMARK", {"metadata": {"resourceVersion": "987654321"}})
    answer_watches(gateway, lambda it: it.stream([bookmark]), lambda it: it.stay_silent())
    watch = probe.start("watch", "cm")
    query = nth_watch(gateway, 2).query
    assert (query["resourceVersion"], query["allowWatchBookmarks"]) == ("987654321", "true")
    assert 300 <= int(query["timeoutSeconds"]) <= 600
    assert watch.lines() == ["begin", "end"]


@pytest.mark.parametrize("status", [EXPIRED, TOO_LARGE], ids=["expired", "too-large"])
@pytest.mark.parametrize("form", ["status", "event"])
def test_a_lost_position_leads_to_a_new_list(api, gateway, probe, status, form):
    def lose(exchange):
        api.create(CONFIG_MAPS, "missed")
        if form == "status":
            exchange.reply(status["code"], status)
        else:
            exchange.stream([event("ERROR", status)])

    answer_watches(gateway, lose)
    watch = probe.start("watch", "cm")
    assert watch.until("object") + watch.until("end") == [
        *("begin", "end"),
        *("begin", "object missed", "end"),
    ]


def test_a_watch_recovers_from_a_restart_that_dropped_its_history(cluster, sandbox, api, namespace):
    relay = Relay(sandbox, cluster.port)
    api.create(CONFIG_MAPS, "deleted")
    probe = Probe(sandbox, cluster.kubeconfig("admin", server=relay.url), "-n", namespace)
    watch = probe.start("watch", "cm")
    watch.until("end")
    relay.cut()
    assert relay.url in watch.until("failed 0 cannot watch configmaps")[-1]
    watch.send("state")
    assert watch.until("state")[-1].startswith("state stale")

    api.delete(CONFIG_MAPS, "deleted")
    api.create(CONFIG_MAPS, "missed")
    cluster.compact()
    cluster.restart_apiserver(kill=True)
    relay.restore()
    assert watch.until("end")[-3:] == ["begin", "object missed", "end"]
    api.create(CONFIG_MAPS, "later")
    watch.until("object later")


def test_a_watch_lists_again_when_etcd_has_been_restored(sandbox):
    cluster = Cluster(sandbox)
    api = cluster.api.within(cluster.create_namespace())
    api.create(CONFIG_MAPS, "kept")
    backup = cluster.back_up_etcd()
    for count in range(300):
        api.apply(CONFIG_MAPS, {"metadata": {"name": "lost"}, "data": {"count": str(count)}})
    watch = Probe(sandbox, cluster.admin, "-n", api.namespace).start("--metadata", "watch", "cm")
    assert watch.until("end") == ["begin", "object kept", "object lost", "end"]

    cluster.restore_etcd(backup)

    assert watch.until("end")[-3:] == ["begin", "object kept", "end"]
    api.create(CONFIG_MAPS, "later")
    watch.until("object later")


def test_a_silently_dead_connection_is_replaced(cluster, sandbox, api, namespace):
    relay = Relay(sandbox, cluster.port)
    probe = Probe(sandbox, cluster.kubeconfig("admin", server=relay.url), "-n", namespace)
    watch = probe.start("--period", "500ms", "watch", "cm")
    watch.until("end")
    relay.strand()
    api.create(CONFIG_MAPS, "unheard")
    failure, change = watch.until("object")
    assert "did not finish answering" in failure
    assert change == "object unheard"


@pytest.mark.parametrize(
    "answer",
    [
        lambda it: it.reply(500),
        lambda it: it.stream([]),
        lambda it: it.stream([event("ERROR", EXPIRED)]),
    ],
    ids=["error", "empty", "always-expired"],
)
def test_failed_and_very_short_watches_back_off(gateway, probe, answer):
    def answer_and_close(exchange):
        answer(exchange)
        exchange.hang_up()

    answer_watches(gateway, *[answer_and_close] * 100)
    probe.start("watch", "cm")
    nth_watch(gateway, 5)
    # The first try may be repeated at once: a read on a reused connection, or a routine 410.
    gaps = [b.time - a.time for a, b in pairwise(gateway.watches()[1:5])]
    assert all(gap >= least for gap, least in zip(gaps, [0.19, 0.39, 0.79], strict=True)), gaps


def test_a_watch_that_is_cut_backs_off_and_checks_its_position_each_time(gateway, probe):
    def checks():
        return [seen for seen in gateway.requests if seen.query.get("limit") == "1"]

    answer_watches(gateway, *[lambda it: it.hang_up()] * 100)
    watch = probe.start("watch", "cm")
    wait_for(lambda: len(checks()) >= 3, "three checks")
    gaps = [b.time - a.time for a, b in pairwise(checks()[:3])]
    assert all(gap >= least for gap, least in zip(gaps, [0.39, 0.79], strict=True)), gaps
    assert watch.lines().count("begin") == 1


def test_odd_events_do_not_hold_up_the_rest(gateway, probe):
    odd = [
        b'{"type":"ADDED","object":{"metadata":{"name":"odd"},"n":1e999,"s":"\\u0000\xff}"}}',
        event("ADDED", named("huge", data="x" * 17 * 1024 * 1024)),
        event("SURPRISE", named("unknown")),
        event("ADDED", None),
        b"{}",
        *(bytes([byte]) for byte in event("MODIFIED", named("last", "77"))),
    ]
    answer_watches(gateway, lambda it: it.stream(odd), lambda it: it.stay_silent())
    watch = probe.start("watch", "cm")
    assert watch.until("object last") == ["begin", "end", "object odd", "object last"]
    assert nth_watch(gateway, 2).query["resourceVersion"] == "77"


@pytest.mark.parametrize("body", [b'{"metadata":{},"items":[{"metadata":{}}', b"<html>", b"{}"])
def test_what_is_not_a_whole_list_never_ends_one(gateway, probe, body):
    gateway.answer = lambda it: it.reply(200, body) if "limit" in it.seen.query else it.forward()
    assert "is not a whole list" in probe.refusal("list", "cm")


def test_a_missing_right_is_named(cluster, sandbox, namespace):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]
    probe = Probe(sandbox, cluster.kubeconfig("reader", rules), "-n", namespace)
    assert 'User "reader" cannot list resource "secrets"' in probe.refusal("list", "secrets")
    failure = probe.start("watch", "cm").until("failed")[-1]
    assert failure.startswith("failed 403 cannot watch configmaps: ")
    assert failure.endswith("ask for a role that grants this")
