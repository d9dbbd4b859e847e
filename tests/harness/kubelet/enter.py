"""Runs one container: `unshare -m --pid python enter.py PLAN_FILE`.

The container is PID 1 of its own namespace, so it can reach no other process, and all that it
starts ends with it. Its root is a tmpfs that shows this machine's files read-only, so mount
points leave no trace. This process stays outside, passes signals on and ends as the container did.
"""

import ctypes
import json
import os
import signal
import sys

MS_RDONLY, MS_BIND, MS_REC = 0x1, 0x1000, 0x4000
AT_FDCWD, AT_RECURSIVE, SYS_MOUNT_SETATTR = -100, 0x8000, 442
PR_SET_PDEATHSIG, CLONE_NEWUTS = 1, 0x4000000
KILL_REQUEST = signal.SIGUSR1
SIGNALS = {signal.SIGCHLD, signal.SIGTERM, KILL_REQUEST}
OWN_FOLDERS = ("/run", "/proc")

libc = ctypes.CDLL(None, use_errno=True)


def check(result, path):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)


def mount(source, target, kind="", flags=0):
    arguments = map(os.fsencode, (source, target, kind))
    check(libc.mount(*arguments, ctypes.c_ulong(flags), None), target)


def bind(source, target):
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.close(os.open(target, os.O_CREAT))
    mount(source, target, flags=MS_BIND | MS_REC)


def protect(path):
    attributes = (ctypes.c_uint64 * 4)(MS_RDONLY)
    call = (SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), AT_RECURSIVE, attributes)
    check(libc.syscall(*call, ctypes.c_size_t(ctypes.sizeof(attributes))), path)


def show(folder, root, targets):
    """Binds the folder's entries, but rebuilds those in which a mount point is needed."""
    os.makedirs(root + folder, exist_ok=True)
    for entry in os.scandir(folder):
        if entry.path in OWN_FOLDERS or entry.path in targets:
            continue
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), root + entry.path)
        elif any(target.startswith(entry.path + "/") for target in targets):
            show(entry.path, root, targets)
        else:
            bind(entry.path, root + entry.path)
            protect(root + entry.path)


def canonical(path):
    """A link that is followed before the chroot would lead out of the new root."""
    path = os.path.normpath(path)
    if (path + "/").startswith(("/run/", "/var/run/")):
        return path.removeprefix("/var")
    return os.path.realpath(path)


def run_container(plan):
    root = plan["root"]
    mounts = sorted((canonical(target), *rest) for target, *rest in plan["mounts"])
    mount("tmpfs", root, "tmpfs")
    show("/", root, {target for target, *_ in mounts})
    for folder in OWN_FOLDERS:
        os.mkdir(root + folder)
    mount("proc", root + "/proc", "proc", MS_RDONLY)
    for target, source, _ in mounts:
        if os.path.realpath(root + target) != root + target:
            sys.exit(f"the mount point {target} leads through a link")
        bind(source, root + target)
    for target, _, read_only in mounts:
        if read_only:
            protect(root + target)
    host_name = plan["env"]["HOSTNAME"].encode()[:63]
    check(libc.unshare(CLONE_NEWUTS), "a UTS namespace")
    check(libc.sethostname(host_name, ctypes.c_size_t(len(host_name))), host_name)
    os.chroot(root)
    os.chdir(plan["directory"])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(plan["argv"][0], plan["argv"], plan["env"])


def expects_sigterm(pid):
    with open(f"/proc/{pid}/status") as status:
        masks = [line.split()[1] for line in status if line[:6] in ("SigCgt", "SigIgn", "SigBlk")]
    return any(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)


def supervise(pid):
    while True:
        received = signal.sigwait(SIGNALS)
        if received != signal.SIGCHLD:
            # The kernel drops a SIGTERM that PID 1 has no handler for yet.
            gentle = received == signal.SIGTERM and expects_sigterm(pid)
            os.kill(pid, signal.SIGTERM if gentle else signal.SIGKILL)
        elif (ended := os.waitpid(pid, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            if code < 0:
                os.kill(os.getpid(), -code)
            sys.exit(code if code >= 0 else 128 - code)


def main():
    with open(sys.argv[1]) as file:
        plan = json.load(file)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    if pid := os.fork():
        supervise(pid)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getpid() != 1:
        sys.exit("run this under unshare -m --pid")
    run_container(plan)


if __name__ == "__main__":
    main()
