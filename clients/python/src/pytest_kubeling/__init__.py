"""A clean Kubernetes cluster for each pytest test. This is a client of `kubeling serve --stdio`."""

from .client import Client
from .cluster import Checkpoint, Cluster, KubeObject, Operator, PodRule
from .connection import KubelingError

__all__ = ["Checkpoint", "Client", "Cluster", "KubeObject", "KubelingError", "Operator", "PodRule"]
