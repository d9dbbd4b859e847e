name: altinity-clickhouse
evidence: source
versions: ["0.25.6"]
images: [altinity/clickhouse-operator]
notes: >-
  spec.suspend is not used as a mark, since removing it starts no reconcile. Both versions read all
  templates and operator configurations, so those are not handed off. The operator elects no
  leader. Its pod has two containers, so inject it with --container clickhouse-operator.
kinds:
- resource: clickhouseinstallations.clickhouse.altinity.com
  ties:
  - label: clickhouse.altinity.com/chi
  healthy: [.status.status=Completed]
  failed: [.status.status=Aborted]
  busy: [.status.status=InProgress, .status.status=Terminating]
- resource: clickhousekeeperinstallations.clickhouse-keeper.altinity.com
  ties:
  - label: clickhouse-keeper.altinity.com/chk
  healthy: [.status.status=Completed]
  failed: [.status.status=Aborted]
  busy: [.status.status=InProgress, .status.status=Terminating]
