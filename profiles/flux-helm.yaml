name: flux-helm
evidence: source
versions: ["1.6.3"]
images: [ghcr.io/fluxcd/helm-controller]
notes: >-
  HelmReleases are suspended and not hidden, so that dependsOn works across versions. Helm's own
  Secrets are tied by the release's name, so they stay untied where spec.releaseName or
  spec.targetNamespace makes that differ from the HelmRelease's. Writes to another cluster
  (spec.kubeConfig) do not pass the sidecar. With --watch-label-selector the Lease has another name:
  give --election-lease.
kinds:
- resource: helmreleases.helm.toolkit.fluxcd.io
  view: paused
  pause: {field: .spec.suspend, value: true}
  wake: {annotation: reconcile.fluxcd.io/requestedAt}
  ties:
  - label: helm.toolkit.fluxcd.io/name
    namespaceLabel: helm.toolkit.fluxcd.io/namespace
  - {label: name, selector: owner=helm}
  - name: helmcharts.source.toolkit.fluxcd.io/*-{name}
  healthy: [Ready=True]
  failed: [Stalled=True]
  busy: [Ready=Unknown]
electionLeases: [helm-controller-leader-election]
