name: strimzi
evidence: source
versions: ["8541da1e33"]
images: [quay.io/strimzi/operator]
notes: >-
  Nothing is hidden, since the operator removes a running connector over REST when its
  KafkaConnector disappears. A parent's mark does not pause its connectors or rebalances, so every
  kind has the mark. The other version keeps trying to write a paused status, which is refused.
  KafkaTopics and KafkaUsers are reconciled by each cluster's own pods, and are not handed off.
kinds:
- resource: kafkas.kafka.strimzi.io
  view: paused
  pause: &paused {annotation: strimzi.io/pause-reconciliation, value: "true"}
  ties:
  - {label: strimzi.io/cluster, selector: strimzi.io/kind=Kafka}
  healthy: [Ready=True]
- resource: kafkaconnects.kafka.strimzi.io
  view: paused
  pause: *paused
  ties:
  - {label: strimzi.io/cluster, selector: strimzi.io/kind=KafkaConnect}
  healthy: [Ready=True]
- resource: kafkamirrormaker2s.kafka.strimzi.io
  view: paused
  pause: *paused
  ties:
  - {label: strimzi.io/cluster, selector: strimzi.io/kind=KafkaMirrorMaker2}
  healthy: [Ready=True]
- resource: kafkabridges.kafka.strimzi.io
  view: paused
  pause: *paused
  ties:
  - {label: strimzi.io/cluster, selector: strimzi.io/kind=KafkaBridge}
  healthy: [Ready=True]
- resource: kafkanodepools.kafka.strimzi.io
  view: paused
  pause: *paused
  follows: .metadata.labels['strimzi.io/cluster']
- resource: kafkarebalances.kafka.strimzi.io
  view: paused
  pause: *paused
  follows: .metadata.labels['strimzi.io/cluster']
- resource: kafkaconnectors.kafka.strimzi.io
  view: paused
  pause: *paused
  follows: .metadata.labels['strimzi.io/cluster']
  parent: kafkaconnects.kafka.strimzi.io
electionLeases: [strimzi-cluster-operator]
