"""One container: started, probed and restarted."""

import time

from .images import CLIENTS, Inert
from .launch import ContainerProcess, require_flags
from .probes import passes
from .status import now
from .values import Missing, environment, expand

_FIRST_BACKOFF = 0.1
_READY_PROBE_PERIOD = 0.5


class Container:
    """`policy` is its restart policy."""

    def __init__(self, pod, spec, policy):
        self.spec = spec
        self.name = spec["name"]
        self.image = None
        self.process = None
        self.running = self.started = self.ready = self.finished = False
        self.starts = 0
        self.exit_code = None
        self._pod = pod
        self._policy = policy
        self._waiting = {"reason": "ContainerCreating"}
        self._started_at = self._last_end = None
        self._backoff = _FIRST_BACKOFF
        self._due = self._launched = 0.0

    @property
    def lets_next_start(self):
        """For an init container. One that always restarts is a sidecar."""
        return self.started if self._policy == "Always" else self.finished and not self.exit_code

    def step(self):
        self.reap()
        if self.finished or time.monotonic() < self._due:
            return
        if not self.running:
            self._try_to_start()
        if self.running:
            self._probe()

    def reap(self):
        if self.running and self.process and not self.process.running:
            code = self.process.wait()
            self._ended(code if code >= 0 else 128 - code)

    def terminate(self):
        if self.running and self.process:
            self.process.popen.terminate()
        elif self.running:
            self._ended(0)

    def kill(self):
        if self.running and self.process:
            self.process.kill()
            self.reap()
        elif self.running:
            self._ended(137)

    def status(self):
        if self.running:
            state = {"running": {"startedAt": self._started_at}}
        else:
            state = self._last_end if self.finished else {"waiting": self._waiting}
        return {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": self.spec["image"],
            "ready": self.ready,
            "started": self.started,
            "restartCount": max(self.starts - 1, 0),
            "state": state,
            "lastState": {} if self.finished else self._last_end or {},
        }

    def _try_to_start(self):
        self.image = self._pod.fake or self._pod.kubelet.images.get(self.spec["image"])
        if not self.image:
            self._waiting = {"reason": "ErrImagePull", "message": "the test has no such image"}
            return
        try:
            self.process = None if isinstance(self.image, Inert) else self._launch()
        except Missing as missing:
            self._waiting = {"reason": "CreateContainerConfigError", "message": str(missing)}
            self._due = time.monotonic() + _FIRST_BACKOFF
            return
        self.running, self._started_at = True, now()
        self._launched = time.monotonic()
        self.starts += 1
        runs_once = self in self._pod.init_containers and self._policy != "Always"
        if not self.process and (runs_once or self.image.completes):
            self._ended(0)

    def _launch(self):
        pod, spec = self._pod, self.spec
        mounts, env = pod.volumes().mounts(spec) + pod.names.mounts(), environment(pod, spec)
        mounts += [(target, source, True) for target, source in self.image.files]
        overrides = pod.kubelet.variables.get(self.name, {})
        words = [*(spec.get("command") or self.image.entrypoint), *spec.get("args", [])]
        program, *args = (expand(str(word), env) for word in words)
        if not pod.network and program not in CLIENTS:
            require_flags(args, self.image.listen_flags)
        return ContainerProcess(
            pod.kubelet.sandbox,
            f"{pod.name}.{self.name}",
            [self.image.locate(program), *args],
            {"PATH": self.image.search_path, "HOSTNAME": pod.name} | env | overrides,
            mounts,
            spec.get("workingDir", "/"),
            pod.network,
        )

    def _probe(self):
        if not self.process:
            self.started, self.ready = True, self.image.ready
            return
        spec, address = self.spec, self._pod.address
        self.started = self.started or passes(spec.get("startupProbe"), address, spec)
        delay = spec.get("readinessProbe", {}).get("initialDelaySeconds", 0)
        waited = not self._pod.kubelet.delays_probes or time.monotonic() >= self._launched + delay
        self.ready = self.started and waited and passes(spec.get("readinessProbe"), address, spec)
        if self.ready:
            self._due = time.monotonic() + _READY_PROBE_PERIOD

    def _ended(self, code):
        self.running = self.started = self.ready = False
        self.exit_code = code
        self.finished = self._policy == "Never" or (self._policy == "OnFailure" and code == 0)
        end = {"exitCode": code, "reason": "Error" if code else "Completed"}
        if code and self.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            end["message"] = self.process.output()[-2048:] if self.process else ""
        self._last_end = {"terminated": end | {"startedAt": self._started_at, "finishedAt": now()}}
        self._waiting = {"reason": "CrashLoopBackOff"}
        self._due = time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff, self._pod.kubelet.longest_backoff)
