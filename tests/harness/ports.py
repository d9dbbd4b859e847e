"""Loopback ports and addresses that nothing else takes before their user binds them."""

import random
import socket
from ipaddress import ip_network
from pathlib import Path

LOOPBACK = "127.0.0.1"

_reservations = []


def reserve_port():
    """Returns a free port, which is this process's until it exits.

    The port lies outside the ephemeral range, so no outgoing connection gets it. An abstract
    socket named after it keeps other test processes off, and needs no clean-up.
    """
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    candidates = [*range(12000, low), *range(high + 1, 65536)]
    for port in random.sample(candidates, min(len(candidates), 500)):
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0baton-test-port-{port}")
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port
    raise RuntimeError(f"no free port outside the ephemeral range {low}-{high}")


def reserve_network():
    """Returns 4096 loopback addresses, which are this process's until it exits."""
    for network in ip_network("127.128.0.0/9").subnets(new_prefix=20):
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0baton-test-network-{network}")
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return network
    raise RuntimeError("no free range of loopback addresses")
