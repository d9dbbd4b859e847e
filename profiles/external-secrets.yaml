name: external-secrets
evidence: source
versions: ["2.9.0"]
images: [ghcr.io/external-secrets/external-secrets]
notes: >-
  The operator has no pause mark, and pushes and generates secrets before any write. Stores stay
  visible, as both versions read them. A store's owner may drop its finalizer while the other version
  has PushSecrets that use it, so delete no store in mid-rollout. A target Secret is tied by its
  ownerReference, or else only if it has the ExternalSecret's name. Three Deployments run this image:
  name the controller's with --workload.
kinds:
- resource: externalsecrets.external-secrets.io
  ties:
  - name: secrets/{name}
  healthy: [Ready=True]
- resource: pushsecrets.external-secrets.io
  healthy: [Ready=True]
- resource: clusterexternalsecrets.external-secrets.io
  scope: Cluster
  healthy: [Ready=True]
- resource: clusterpushsecrets.external-secrets.io
  scope: Cluster
  healthy: [Ready=True]
- resource: secretstores.external-secrets.io
  view: visible
  healthy: [Ready=True]
- resource: clustersecretstores.external-secrets.io
  scope: Cluster
  view: visible
  healthy: [Ready=True]
electionLeases: [external-secrets-controller]
