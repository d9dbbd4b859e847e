name: kuberay
evidence: source
versions: ["1.7.0"]
images: [quay.io/kuberay/operator]
notes: >-
  spec.suspend deletes a cluster's pods, and must never be used as a mark. A version submits the Serve
  configuration of each RayService that it gains once more. Move a RayJob that picks a cluster with
  spec.clusterSelector in the same wave as that cluster. A RayCronJob reports no health.
kinds:
- resource: rayclusters.ray.io
  ties:
  - label: ray.io/cluster
  healthy: [HeadPodReady=True, RayClusterProvisioned=True]
  failed: [ReplicaFailure=True]
- resource: rayservices.ray.io
  ties:
  - {label: ray.io/originated-from-cr-name, selector: ray.io/originated-from-crd=RayService}
  healthy: [Ready=True]
  busy: [UpgradeInProgress=True, RollbackInProgress=True]
- resource: rayjobs.ray.io
  ties:
  - {label: ray.io/originated-from-cr-name, selector: ray.io/originated-from-crd=RayJob}
  healthy: [.status.jobDeploymentStatus!=Failed]
  failed: [.status.jobDeploymentStatus=ValidationFailed]
  busy: [.status.jobDeploymentStatus=Initializing, .status.jobDeploymentStatus=Retrying]
- resource: raycronjobs.ray.io
electionLeases: [ray-operator-leader]
