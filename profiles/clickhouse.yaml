name: clickhouse
evidence: source
versions: ["0.0.2"]
images: [ghcr.io/clickhouse/clickhouse-operator]
notes: >-
  The operator has no pause mark, and runs DDL on every cluster that it sees. It cannot reconcile a
  cluster without its KeeperCluster, so a KeeperCluster moves with all the clusters that use it.
kinds:
- resource: keeperclusters.clickhouse.com
  healthy: [Ready=True, Healthy=True, ConfigurationInSync=True]
  failed: [SpecValid=False]
  busy: [ConfigurationInSync=False, ClusterSizeAligned=False]
- resource: clickhouseclusters.clickhouse.com
  follows: .spec.keeperClusterRef.name
  healthy: [Ready=True, Healthy=True, ConfigurationInSync=True]
  failed: [SpecValid=False]
  busy: [ConfigurationInSync=False, ClusterSizeAligned=False]
electionLeases: [d4ceba06.clickhouse.com]
