"""The stock kube-controller-manager and kube-scheduler."""

from .programs import kubernetes_program

_COMMON = ["--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000"]


def start_controller_manager(
    sandbox, kubeconfig, controllers, *flags, release="current", election_namespace=None
):
    """Runs the named controllers, with leader election if its Lease is given a namespace."""
    election = ["--leader-elect=false"]
    if election_namespace:
        election = [
            "--leader-elect=true",
            f"--leader-elect-resource-namespace={election_namespace}",
            # It exits when it cannot renew, so these outlast a restart of the API server.
            "--leader-elect-lease-duration=120s",
            "--leader-elect-renew-deadline=90s",
        ]
    command = [
        kubernetes_program("kube-controller-manager", release),
        f"--kubeconfig={kubeconfig}",
        f"--controllers={','.join(controllers)}",
    ]
    return sandbox.start(f"controller-manager-{release}", [*command, *_COMMON, *election, *flags])


def previewed_controller_manager(controllers):
    """The words after `baton preview --`. This program takes its kubeconfig only from a flag."""
    program = kubernetes_program("kube-controller-manager")
    flags = [f"--controllers={','.join(controllers)}", *_COMMON]
    return ["sh", "-c", 'exec "$0" --kubeconfig="$KUBECONFIG" "$@"', program, *flags]


def start_scheduler(sandbox, kubeconfig, *flags):
    command = [kubernetes_program("kube-scheduler"), f"--kubeconfig={kubeconfig}"]
    return sandbox.start("scheduler", [*command, *_COMMON, "--leader-elect=false", *flags])
