"""A child process that logs to a file and cannot outlive this one."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from .waiting import TIMEOUT, wait_for

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")
_CRASHES = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}

# The parent-death signal fires when the *thread* that forked ends, so one lasting thread forks all.
_forker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="forker")


class Process:
    """Output goes to the file `log`, unless `popen` (arguments of Popen) redirects it."""

    def __init__(self, name, argv, log, env, **popen):
        self.name = name
        self.argv = argv
        self.log = log
        self._paused = False
        command = ["setpriv", "--pdeathsig", "KILL", "--", *map(str, argv)]
        with ExitStack() as files:
            output = files.enter_context(log.open("ab"))
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            # Its own session keeps Ctrl-C from it: the parent decides the order of stopping.
            self.popen = _forker.submit(
                subprocess.Popen, command, env=env, start_new_session=True, **streams | popen
            ).result()

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def tail(self, lines=40):
        return "\n".join(self.output().splitlines()[-lines:])

    def wait(self, timeout=TIMEOUT):
        """Returns the exit status, or minus the signal that ended the process."""
        return self.popen.wait(timeout)

    def wait_until(self, condition, why, timeout=TIMEOUT):
        """Like wait_for, but fails at once if the process ends."""

        def check():
            running, value = self.running, condition()
            if not value and not running:
                raise AssertionError(
                    f"{self.name} ended with status {self.popen.returncode} "
                    f"during the wait for {why}:\n{self.tail()}"
                )
            return value

        return wait_for(check, why, timeout)

    def pause(self):
        self.popen.send_signal(signal.SIGSTOP)
        self._paused = True

    def resume(self):
        self.popen.send_signal(signal.SIGCONT)
        self._paused = False

    def kill(self):
        self.popen.kill()
        return self.wait()

    def stop(self, timeout=TIMEOUT):
        """Sends SIGTERM and returns the exit status. A process that stays is killed, and fails."""
        self.popen.terminate()
        if self._paused:
            self.resume()
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.name} still ran {timeout} s after SIGTERM") from None
        finally:
            self.kill()

    def assert_no_crash(self):
        """Fails if the process has crashed or a sanitizer has reported on it."""
        output = self.output()
        if report := _SANITIZER_REPORT.search(output):
            start = output.rfind("\n", 0, report.start()) + 1
            raise AssertionError(f"sanitizer report from {self.name}:\n{output[start:][:8000]}")
        if not self.running and -self.popen.returncode in _CRASHES:
            cause = signal.Signals(-self.popen.returncode).name
            raise AssertionError(f"{self.name} crashed with {cause}:\n{self.tail()}")
