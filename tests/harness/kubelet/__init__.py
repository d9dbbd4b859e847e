"""A stand-in kubelet: it registers Nodes and runs their pods as local processes.

It has no liveness or exec probes, hooks, resource limits or security contexts. Unless asked, it
fills a pod's volumes only when the pod starts and after a reboot. A hosts file is its DNS. Pods
share this machine's loopback addresses, or have namespaces of their own in a Network.
"""

from .images import Image, Inert, baton_image, kubernetes_images
from .kubelet import Kubelet
from .network import GATEWAY, Network, ip
from .node import REBOOT_REQUEST
from .status import is_ready
from .volumes import HOST_ROOT

__all__ = [
    "GATEWAY",
    "HOST_ROOT",
    "REBOOT_REQUEST",
    "Image",
    "Inert",
    "Kubelet",
    "Network",
    "baton_image",
    "ip",
    "is_ready",
    "kubernetes_images",
]
