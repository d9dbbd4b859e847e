"""`python confine.py ROOT UID:GID PROGRAM...` runs a program as that user, inside ROOT."""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    root, user, *argv = sys.argv[1:]
    uid, gid = map(int, user.split(":"))
    if os.geteuid():
        mapping = [f"--map-user={uid}", f"--map-group={gid}"]
        os.execvp("unshare", ["unshare", *mapping, f"--root={root}", "--wd=/", *argv])
    prctl = ctypes.CDLL(None).prctl
    os.chroot(root)
    os.chdir("/")
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)
    # A change of user has cleared it.
    prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    os.execv(argv[0], argv)
