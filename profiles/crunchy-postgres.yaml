name: crunchy-postgres
evidence: source
versions: ["6.0.3"]
images: [registry.developers.crunchydata.com/crunchydata/postgres-operator]
notes: >-
  Clusters are paused and not hidden, since a PGAdmin lists only the servers that its operator sees.
  No field of a cluster's status says that it is healthy, so give a rollout its own health, such as
  a check of your metrics. If you set PGO_CONTROLLER_LEASE_NAME, pass it with --election-lease.
kinds:
- resource: postgresclusters.postgres-operator.crunchydata.com
  view: paused
  pause: {field: .spec.paused, value: true}
  ties:
  - label: postgres-operator.crunchydata.com/cluster
- resource: pgupgrades.postgres-operator.crunchydata.com
  follows: .spec.postgresClusterName
- resource: pgadmins.postgres-operator.crunchydata.com
- resource: crunchybridgeclusters.postgres-operator.crunchydata.com
electionLeases: [cpk-leader-election-lease]
