name: percona-xtradb
evidence: source
versions: ["1.19.0"]
images: [percona/percona-xtradb-cluster-operator]
notes: >-
  spec.pause stops the database, and must never be used as a mark. Each operator process makes its
  own CA for a webhook that fails closed. Create the Secret pxc-webhook-ssl and restart the operator
  before you start a second version, so that both serve the same certificate.
kinds:
- resource: perconaxtradbclusters.pxc.percona.com
  ties:
  - label: percona.com/cluster
  - label: app.kubernetes.io/instance
  - name: secrets/internal-{name}
  - name: secrets/{name}-secrets
  healthy: [.status.state=ready]
  failed: [.status.state=error]
  busy: [.status.state=initializing, .status.state=stopping]
- resource: perconaxtradbclusterbackups.pxc.percona.com
  follows: .spec.pxcCluster
- resource: perconaxtradbclusterrestores.pxc.percona.com
  follows: .spec.pxcCluster
electionLeases: [08db1feb.percona.com]
shared: [services/percona-xtradb-cluster-operator=default]
