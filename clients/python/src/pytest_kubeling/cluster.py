"""The handles of a leased cluster and of its operators."""

import builtins
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NewType, TypeAlias, cast

from .connection import Connection
from .values import convert_keywords

__tracebackhide__ = True

KubeObject: TypeAlias = dict[str, Any]
#: `KIND/NAME`, or an object with apiVersion, kind and metadata.
ObjectRef: TypeAlias = str | Mapping[str, object]
#: A path, YAML text, an object, or a list of those.
Manifests: TypeAlias = str | os.PathLike[str] | Mapping[str, object] | Sequence["Manifests"]
#: Names, or `{"labelSelector": ...}`.
NodeSelection: TypeAlias = list[str] | Mapping[str, object]
Checkpoint = NewType("Checkpoint", int)
PodRule = NewType("PodRule", int)


class Cluster:
    """A leased cluster.

    Keyword options are those of the library's method of the same name, in snake case. A duration is a `timedelta`
    or a string such as `"10s"`. Each method raises `KubelingError` if it fails.
    """

    def __init__(self, connection: Connection, lease: Mapping[str, Any]) -> None:
        self._connection = connection
        self._lease: int = lease["lease"]
        #: The value of `--name` in kubeling's commands.
        self.name: str = lease["name"]
        #: The path of an admin kubeconfig for this cluster alone.
        self.kubeconfig: str = lease["kubeconfig"]
        self.kube_version: str = lease["kubeVersion"]
        #: The environment variables that direct a client to this cluster. None unsets one.
        self.variables: dict[str, str | None] = lease["variables"]

    def __repr__(self) -> str:
        return f"<kubeling cluster {self.name}>"

    def call(self, method: str, /, **params: object) -> Any:
        """Calls any method of the protocol on this lease."""
        return self._connection.call(method, {"lease": self._lease, **convert_keywords(params)})

    def apply(self, manifests: Manifests, **options: object) -> builtins.list[KubeObject]:
        """Applies manifests, and returns the objects as stored."""
        return cast(list[KubeObject], self.call("apply", manifests=manifests, options=convert_keywords(options)))

    def get(self, ref: ObjectRef, **options: object) -> KubeObject:
        """Returns one object, such as `deployment/web`."""
        return cast(KubeObject, self.call("get", ref=ref, options=convert_keywords(options)))

    def list(self, kind: str, **options: object) -> builtins.list[KubeObject]:
        """Returns the objects of a kind, such as `pods`."""
        return cast(list[KubeObject], self.call("list", kind=kind, options=convert_keywords(options)))

    def patch(self, ref: ObjectRef, changes: Mapping[str, object] | Sequence[object], **options: object) -> KubeObject:
        """Applies a merge patch, or a list of JSON Patch operations."""
        return cast(KubeObject, self.call("patch", ref=ref, changes=changes, options=convert_keywords(options)))

    def remove(self, ref: ObjectRef, **options: object) -> bool:
        """Deletes an object, and returns whether there was one."""
        return cast(bool, self.call("remove", ref=ref, options=convert_keywords(options)))

    def wait_for(self, ref: ObjectRef, **options: object) -> KubeObject:
        """Waits until an object exists."""
        return cast(KubeObject, self.call("waitFor", ref=ref, options=convert_keywords(options)))

    def wait_for_rollout(self, ref: ObjectRef, **options: object) -> KubeObject:
        """Waits until a Deployment, StatefulSet or DaemonSet runs its current spec."""
        return cast(KubeObject, self.call("waitForRollout", ref=ref, options=convert_keywords(options)))

    def wait_for_condition(self, ref: ObjectRef, condition_type: str, **options: object) -> KubeObject:
        """Waits until a condition, such as `Ready`, is true for the current generation of an object."""
        return cast(
            KubeObject, self.call("waitForCondition", ref=ref, type=condition_type, options=convert_keywords(options))
        )

    def wait_for_deletion(self, ref: ObjectRef, **options: object) -> None:
        """Waits until an object is deleted."""
        self.call("waitForDeletion", ref=ref, options=convert_keywords(options))

    def wait_for_idle(self, **options: object) -> None:
        """Waits until the controllers, the scheduler and the simulator have no work left."""
        self.call("waitForIdle", options=convert_keywords(options))

    def reset(self) -> None:
        """Returns the cluster to the state in which it was leased."""
        self.call("reset")

    def checkpoint(self) -> Checkpoint:
        """Saves the current state, for `restore`."""
        return Checkpoint(self.call("checkpoint"))

    def restore(self, checkpoint: Checkpoint) -> None:
        """Returns the cluster to a checkpoint."""
        self.call("restore", checkpoint=checkpoint)

    def simulate(self, **rule: object) -> PodRule:
        """Scripts how the pods that match `rule` behave. A rule that never matches a pod fails the test."""
        return PodRule(self.call("simulate", rule=convert_keywords(rule)))

    def remove_pod_rule(self, rule: PodRule) -> None:
        """Removes a rule of `simulate`."""
        self.call("removePodRule", rule=rule)

    def fail_nodes(self, nodes: NodeSelection, **options: object) -> builtins.list[str]:
        """Fails nodes, and returns their names."""
        return cast(list[str], self.call("failNodes", nodes=nodes, options=convert_keywords(options)))

    def recover_nodes(self, nodes: NodeSelection) -> builtins.list[str]:
        """Makes failed nodes Ready again, and returns their names."""
        return cast(list[str], self.call("recoverNodes", nodes=nodes))

    def load_image(self, source: str | Mapping[str, str | Path]) -> builtins.list[dict[str, Any]]:
        """Loads an image into every real node: a name, `{"archive": ...}` or `{"binary": ..., "image": ...}`."""
        return cast(list[dict[str, Any]], self.call("loadImage", source=source))

    def kubeconfig_for(self, **identity: object) -> str:
        """Returns the path of a kubeconfig with only the rights of `service_account`, or of `user` and `groups`."""
        return cast(str, self.call("kubeconfigFor", identity=convert_keywords(identity)))

    def spawn(self, command: str | Sequence[str | Path], **options: object) -> "Operator":
        """Starts `command` with KUBECONFIG set. Without `allow_exit`, its exit fails the test."""
        return Operator(
            self, self.call("spawn", command=command, options=convert_keywords(options), environment=os.environ)
        )

    def diagnose(self) -> str:
        """Returns the report that is added to a failure."""
        return cast(str, self.call("diagnose"))


class Operator:
    """A program that runs against a cluster until the next reset, or the end of the lease."""

    def __init__(self, cluster: Cluster, handle: int) -> None:
        self._cluster = cluster
        self._handle = handle

    def get_output(self) -> str:
        """Returns its stdout and stderr since it last started."""
        return cast(str, self._cluster.call("getOutput", operator=self._handle))

    def wait_for_output(self, pattern: str | re.Pattern[str], **options: object) -> None:
        """Waits for a further match of `pattern`."""
        self._cluster.call("waitForOutput", operator=self._handle, pattern=pattern, options=convert_keywords(options))

    def wait_for_exit(self) -> int:
        """Declares its exit expected, waits for it, and returns the exit code."""
        return cast(int, self._cluster.call("waitForExit", operator=self._handle))

    def stop(self) -> int:
        """Terminates it and its children, and returns the exit code."""
        return cast(int, self._cluster.call("stopOperator", operator=self._handle))
