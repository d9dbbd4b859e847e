name: cloudnative-pg
evidence: run
versions: ["1.30.2", "1.31.0"]
images: [ghcr.io/cloudnative-pg/cloudnative-pg]
notes: >-
  A version restarts the instances of each Cluster that it gains, as they run its instance manager.
  That begins some seconds after the move, and happens again in a rollback.
  Only Clusters and Backups heed the pause mark. The operator acts on the other kinds through the
  API alone, so they stay visible. The run had Clusters, Poolers, Databases and ScheduledBackups,
  with faked instances.
kinds:
- resource: clusters.postgresql.cnpg.io
  view: paused
  pause: {annotation: cnpg.io/reconciliationLoop, value: disabled}
  ties:
  - label: cnpg.io/cluster
  healthy: [Ready=True, .status.phase=Cluster in healthy state]
  failed:
  - .status.phase=Cluster is unrecoverable and needs manual intervention
  - .status.phase=Invalid cluster definition
  busy:
  - .status.phase=Switchover in progress
  - .status.phase=Failing over
  - .status.phase=Upgrading Postgres major version
  - .status.phase=Online upgrade in progress
  - .status.phase=Promoting to primary cluster
- resource: backups.postgresql.cnpg.io
  view: paused
  pause: {annotation: cnpg.io/reconciliationLoop, value: disabled}
  follows: .spec.cluster.name
  busy: [.status.phase=started, .status.phase=running, .status.phase=finalizing]
- resource: scheduledbackups.postgresql.cnpg.io
  view: visible
  follows: .spec.cluster.name
- resource: poolers.postgresql.cnpg.io
  view: visible
  follows: .spec.cluster.name
- resource: databases.postgresql.cnpg.io
  view: visible
  follows: .spec.cluster.name
- resource: databaseroles.postgresql.cnpg.io
  view: visible
  follows: .spec.cluster.name
- resource: publications.postgresql.cnpg.io
  view: visible
  follows: .spec.cluster.name
- resource: subscriptions.postgresql.cnpg.io
  view: visible
  follows: .spec.cluster.name
electionLeases: [db9c8771.cnpg.io]
shared:
- secrets/cnpg-ca-secret=newest
- secrets/cnpg-webhook-cert=newest
- configmaps/cnpg-default-monitoring=default
configuration:
- configmaps/cnpg-controller-manager-config
- secrets/cnpg-controller-manager-config
# The operator reads each instance's status on port 8000. It would also use that port to replace an
# instance manager, to run a backup, and to archive the last WAL file of a demoted cluster.
preview:
  ports: [8000]
  settings: {ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES: "false"}
  pause:
  - resource: backups.postgresql.cnpg.io
  - resource: clusters.postgresql.cnpg.io
    when: ReplicaClusterDesignatedPrimaryTransition=True
