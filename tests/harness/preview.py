"""Runs `baton preview` on a scripted operator, and checks that the cluster stays as it was."""

import json

from . import scripted_operator
from .audit import WRITE_VERBS
from .cluster import unique
from .resources import PODS, STATEFUL_SETS


class Preview:
    def __init__(self, sandbox, cluster, namespace, kind, server=None):
        self.sandbox, self.kind, self.namespace = sandbox, kind, namespace
        self.api = cluster.api.within(namespace)
        self.user = unique("previewer")
        self.kubeconfig = cluster.kubeconfig(self.user, server=server, namespace=namespace)
        self.audit = cluster.audit_log()

    def widget(self, name, spec=None, **metadata):
        """Creates a resource that has been reconciled, and returns the metadata for a child."""
        body = {"metadata": {"name": name} | metadata, "spec": spec or {}}
        uid = self.api.create(self.kind, body)["metadata"]["uid"]
        self.api.patch(self.kind, name, {"status": {"seen": True}}, "status")
        owner = {"apiVersion": self.kind.api_version, "kind": self.kind.kind, "name": name}
        return {"name": name, "ownerReferences": [owner | {"uid": uid, "controller": True}]}

    def database(self, name, image="pg:16.3"):
        """A resource with a StatefulSet, which has the pod NAME-0."""
        template = {
            "metadata": {"labels": {"db": name}},
            "spec": {"containers": [{"name": "pg", "image": image}]},
        }
        spec = {"selector": {"matchLabels": {"db": name}}, "template": template}
        owned = self.widget(name)
        uid = self.api.create(STATEFUL_SETS, {"metadata": owned, "spec": spec})["metadata"]["uid"]
        owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": uid}
        metadata = template["metadata"] | {"name": f"{name}-0", "ownerReferences": [owner]}
        self.api.create(PODS, template | {"metadata": metadata})
        return owned

    def arguments(self, reconcile="pass", *flags, at_start="pass", program=None):
        program = program or scripted_operator.command(
            self.sandbox, self.kind, self.namespace, reconcile, at_start
        )
        return ["preview", f"--resource={self.kind}", "--quiet-period=1s", *flags, "--", *program]

    def run(self, *arguments, status=0, at_start="pass", program=None, **options):
        arguments = self.arguments(*arguments, at_start=at_start, program=program)
        result = self.sandbox.baton(
            *arguments, kubeconfig=self.kubeconfig, status=status, **options
        )
        assert self.real_writes() == []
        return result

    def result(self, reconcile="pass", *flags, **options):
        """The JSON result, with its resources by name."""
        result = json.loads(self.run(reconcile, "-ojson", *flags, **options).stdout)
        return result | {"resources": {each["name"]: each for each in result["resources"]}}

    def verdicts(self, *arguments, **options):
        resources = self.result(*arguments, **options)["resources"]
        return {name: each["verdict"] for name, each in resources.items()}

    def real_writes(self):
        """The writes that were sent as anything but a dry run, whatever became of them.

        The API server ignores the query of a delete that has a body.
        """
        return [
            request
            for request in self.audit.requests(user=self.user)
            if request.verb in WRITE_VERBS
            and not request.resource.endswith("reviews.authorization.k8s.io")
            and not (
                request.body.get("dryRun")
                if request.verb.startswith("delete") and request.body
                else request.query.get("dryRun") == "All"
            )
        ]

    @property
    def records(self):
        return scripted_operator.records(self.sandbox)
