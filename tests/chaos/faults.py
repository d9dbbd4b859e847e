"""The faults, and the injector that applies them while a round of work is under way."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

from harness.audit import WRITE_VERBS, Request
from harness.migration import is_housekeeping
from harness.relay import Relay
from harness.waiting import TIMEOUT, wait_for

LEASE_DURATION = 3
WRITE_TIMEOUT = 1
TIMINGS = {"lease_duration": f"{LEASE_DURATION}s", "write_timeout": f"{WRITE_TIMEOUT}s"}
TIMING_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in TIMINGS.items()]
# H1 is promised only while no write is held up for a third of the Lease on its way.
HOLD_UP = LEASE_DURATION / 6
# Some outages end before a successor may write, and some after.
LONGEST_OUTAGE = 1.5 * (LEASE_DURATION + WRITE_TIMEOUT)


class Target:
    """A process of Baton's, which comes back when it ends, and the relay to its API server."""

    def __init__(self, name, relay):
        self.name = name
        self.relay = relay
        self.afflicted = False

    @property
    def process(self):
        raise NotImplementedError

    def between_writes(self):
        """Meanwhile it has no write of an operator on the way."""
        return nullcontext()


class Daemon(Target):
    """One that runs in no pod. Set `process` once it runs."""

    process = None

    def __init__(self, name, sandbox, cluster):
        super().__init__(name, Relay(sandbox, cluster.port))
        self._sandbox = sandbox

    def restart_stopped(self):
        if not self.afflicted and not self.process.running:
            self.process.assert_no_crash()
            self.process = self._sandbox.start(self.name, self.process.argv, graceful=True)


# A fault lasts for as long as its context. `share` is a random number from 0 to 1.


@contextmanager
def kill(target, share):
    target.process.kill()
    yield share**2 * LONGEST_OUTAGE


@contextmanager
def terminate(target, share):
    target.process.popen.terminate()
    yield share


@contextmanager
def pause(target, share):
    with _stopped(target.process, nullcontext()):
        yield share * HOLD_UP


@contextmanager
def freeze(target, share):
    """A pause that may cost the Lease. It begins between two writes, so H1 must still hold."""
    with _stopped(target.process, target.between_writes()):
        yield (1 + share) / 2 * LONGEST_OUTAGE


@contextmanager
def cut(target, share):
    target.relay.cut()
    yield share**2 * LONGEST_OUTAGE
    target.relay.restore()


@contextmanager
def delay(target, share):
    # A write on a new connection waits for the handshake too.
    target.relay.delay(share * HOLD_UP / 4)
    yield LEASE_DURATION
    target.relay.restore()


@contextmanager
def half_close(target, share):
    target.relay.half_close(towards_client=share < 0.5)
    yield 0


@contextmanager
def lose_answers(target, share):
    target.relay.lose_answers()
    yield share * LEASE_DURATION
    target.relay.cut()
    target.relay.restore()


@contextmanager
def _stopped(process, moment):
    with suppress(ProcessLookupError), moment:
        process.pause()
    yield
    with suppress(ProcessLookupError):
        process.resume()


WEIGHTS = {
    kill: 20, terminate: 5, pause: 10, freeze: 10, cut: 15, delay: 10, half_close: 12,
    lose_answers: 12, "compact": 4, "restart_apiserver": 1,
}  # fmt: skip


class FaultInjector:
    """Whoever needs the API server to stay up holds `calm`. `dealt` counts the faults by kind."""

    def __init__(self, workload, random, log):
        self.calm = threading.Lock()
        self.injected = Counter()
        self._work, self._random, self._log = workload, random, log
        self._ending = threading.Event()
        self._drawn = None

    @contextmanager
    def injecting(self, most):
        """Yields a function that tells whether all is fixed and no fault is left to come."""
        self._ending.clear()
        with ThreadPoolExecutor(max_workers=1) as pool:
            dealing = pool.submit(self._deal, most)
            try:
                yield dealing.done
            finally:
                self._ending.set()
                dealing.result()  # Its failure may be the cause of the caller's.

    def _deal(self, most):
        with ThreadPoolExecutor(max_workers=most) as pool:
            under_way = []
            while len(under_way) < most:
                # A draw stands until it is dealt, so that the seed fixes the series of faults.
                self._drawn = self._drawn or (
                    *self._random.choices(list(self._work.weights), self._work.weights.values()),
                    *(self._random.random() for _ in range(4)),
                )
                fault, gap, writes, choice, share = self._drawn
                self._ending.wait(gap**2 * self._work.longest_gap)
                self._await_writes(int(writes * 6))
                if self._ending.is_set():
                    break
                if isinstance(fault, str):
                    self._note(fault, "the cluster")
                    under_way.append(pool.submit(self._disturb_cluster, fault, share))
                    under_way[-1].result()
                    self._drawn = None
                elif targets := [each for each in self._work.targets if not each.afflicted]:
                    target = targets[int(choice * len(targets))]
                    target.afflicted = True
                    under_way.append(pool.submit(self._afflict, target, fault, share))
                    self._drawn = None
            for each in under_way:
                each.result()

    def _await_writes(self, count):
        """Baton mostly waits. So a fault waits a little for it to be in the middle of something."""
        deadline = time.monotonic() + 0.5
        with self._work.cluster.audit_path.open("rb") as file:
            file.seek(0, 2)
            while count and time.monotonic() < deadline:
                line = file.readline()
                if not line:
                    time.sleep(0.002)
                elif b'"stage":"RequestReceived"' in line:
                    with suppress(ValueError):  # Half a line.
                        request = Request.from_event(json.loads(line))
                        if request.verb in WRITE_VERBS and not is_housekeeping(request):
                            count -= request.by_baton

    def _afflict(self, target, fault, share):
        with fault(target, share) as seconds:
            self._note(fault.__name__, f"{target.name} for {seconds:.2f} s")
            time.sleep(seconds)
        target.afflicted = False

    def _disturb_cluster(self, fault, share):
        cluster = self._work.cluster
        if fault == "compact":
            cluster.catch_up()
            cluster.compact()
            return
        with self.calm:
            if fault in ("restart_apiserver", "kill_apiserver"):
                self._restart_apiserver(kill=fault == "kill_apiserver")
            else:
                getattr(self._work, fault)(share)

    def _restart_apiserver(self, kill):
        cluster = self._work.cluster
        cluster.stop_apiserver(kill)
        cluster.start_apiserver(timeout=5 * TIMEOUT)  # It shares the cores with others.
        for kind in self._work.kinds:
            wait_for(lambda kind=kind: cluster.api.answers(kind.path()), f"{kind} again")

    def _note(self, kind, victim):
        self.injected[kind] += 1
        self._log(f"{kind}: {victim}")
