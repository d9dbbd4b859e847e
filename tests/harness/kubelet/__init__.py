"""A stand-in kubelet: it registers Nodes and runs their pods as local processes.

It has no liveness or exec probes, hooks, resource limits or security contexts, and it
fills a pod's volumes only when the pod starts and after a reboot. A hosts file is its DNS.
"""

from .images import Image, Inert, baton_image, kubernetes_images
from .kubelet import Kubelet
from .node import REBOOT_REQUEST
from .status import is_ready
from .volumes import HOST_ROOT

__all__ = [
    "HOST_ROOT",
    "REBOOT_REQUEST",
    "Image",
    "Inert",
    "Kubelet",
    "baton_image",
    "is_ready",
    "kubernetes_images",
]
