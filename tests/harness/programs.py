"""Where the programs under test are."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "baton"


def baton_program():
    path = Path(os.environ.get("BATON") or ROOT / "build/baton").absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: run make, or set BATON")
    return path


def kubernetes_program(name, release="current"):
    """A program of the "current" or "previous" Kubernetes release, installed on first use."""
    path = CACHE / release / name
    if not path.exists():
        subprocess.run([ROOT / "scripts/install-kubernetes.sh"], check=True)
    return path


def tool(name):
    """helm, prometheus or promtool, installed on first use."""
    path = CACHE / "tools" / name
    if not path.exists():
        subprocess.run([ROOT / "scripts/install-kubernetes.sh", "tools"], check=True)
    return path
