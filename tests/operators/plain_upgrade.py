"""The upgrade without Baton, with the same changes and the same way back."""

from collections import Counter
from dataclasses import dataclass

from operators.fleet import Fleet
from operators.inventory import inventory
from operators.record import Record


@dataclass
class Outcome:
    deletes: set
    inventory: Counter


def upgrade_plainly(env):
    old, new = env.operator.old, env.operator.new
    fleet = Fleet(env)

    def install(release):
        env.say(f"apply {release}")
        env.apply(env.operator.manifest(release))
        env.await_deployments()
        fleet.settle(release)

    if not env.operator.has_profile:
        fleet.smoke_test()
    env.say("create and change")
    fleet.create("foxtrot")
    fleet.change("charlie")
    fleet.settle(old)
    install(new)
    fleet.change("alpha")
    fleet.settle(new)
    fleet.delete("bravo")
    install(old)
    fleet.delete("delta")
    install(new)
    env.say("change all")
    fleet.change(*fleet.revisions)
    fleet.settle(new)
    fleet.change("echo")
    fleet.settle(new)
    env.say("done")
    return Outcome(Record(env).deletes(), inventory(env))
