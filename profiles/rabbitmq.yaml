name: rabbitmq
evidence: source
versions: ["2.22.3"]
images: [ghcr.io/rabbitmq/cluster-operator, rabbitmqoperator/cluster-operator]
notes: >-
  The operator does nothing when a cluster disappears. Its pause label is not used, as it writes an
  Event and a status at every pass.
kinds:
- resource: rabbitmqclusters.rabbitmq.com
  ties:
  - {label: app.kubernetes.io/name, selector: app.kubernetes.io/part-of=rabbitmq}
  healthy: [ReconcileSuccess=True, AllReplicasReady=True, ClusterAvailable=True]
electionLeases: [rabbitmq-cluster-operator-leader-election]
