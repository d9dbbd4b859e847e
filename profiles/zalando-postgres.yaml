name: zalando-postgres
evidence: run
versions: ["1.15.1", "2.0.1"]
images:
- ghcr.io/zalando/postgres-operator
- registry.opensource.zalan.do/acid/postgres-operator
notes: >-
  The operator takes up a cluster only when it starts, and works on one that it has lost until it
  stops. So both versions are restarted for each wave. Unless enable_finalizers is set, a cluster
  that is deleted during a restart leaves its StatefulSet, volumes and Secrets behind.
  The status stays Running while a new version replaces a cluster's pods.
  A preview blocks the operator's calls to Patroni, so it never says Unchanged.
  The run had the ConfigMap as its configuration, a faked Patroni and no database access.
kinds:
- resource: postgresqls.acid.zalan.do
  view: paused
  pause: {annotation: acid.zalan.do/controller, value: another-version}
  wake: restart
  restartAfterLoss: true
  ties:
  - label: cluster-name
  healthy: [.status.PostgresClusterStatus=Running]
  failed:
  - .status.PostgresClusterStatus=CreateFailed
  - .status.PostgresClusterStatus=UpdateFailed
  - .status.PostgresClusterStatus=SyncFailed
  - .status.PostgresClusterStatus=Invalid
  busy:
  - .status.PostgresClusterStatus=Creating
  - .status.PostgresClusterStatus=Updating
configuration:
- configmaps/postgres-operator
- operatorconfigurations.acid.zalan.do/postgres-operator
- operatorconfigurations.acid.zalan.do/postgresql-operator-default-configuration
