name: mariadb
evidence: source
versions: ["26.6.0"]
images: [ghcr.io/mariadb-operator/mariadb-operator]
notes: >-
  Users, Grants and Databases ignore spec.suspend and run SQL before any write, so they are hidden
  with their MariaDB. An ExternalMariaDB stays visible, since a User that is deleted while its server
  is missing is never dropped. What refers to an ExternalMariaDB, or only to a MaxScale, changes
  owner when the old version stops. Three Deployments run this image: name the controller's with
  --workload.
kinds:
- resource: mariadbs.k8s.mariadb.com
  ties:
  - annotation: k8s.mariadb.com/mariadb
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=mariadb}
  healthy: [Ready=True]
- resource: externalmariadbs.k8s.mariadb.com
  view: visible
  healthy: [Ready=True]
- resource: users.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: grants.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: databases.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: connections.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: sqljobs.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: backups.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: physicalbackups.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: restores.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
- resource: maxscales.k8s.mariadb.com
  follows: .spec.mariaDbRef.name
  parentNamespace: .spec.mariaDbRef.namespace
  ties:
  - {label: app.kubernetes.io/instance, selector: app.kubernetes.io/name=maxscale}
- resource: pointintimerecoveries.k8s.mariadb.com
  follows: .spec.physicalBackupRef.name
  parent: physicalbackups.k8s.mariadb.com
electionLeases: [mariadb-operator.mariadb.com]
