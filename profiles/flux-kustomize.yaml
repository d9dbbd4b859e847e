name: flux-kustomize
evidence: source
versions: ["1.9.4"]
images: [ghcr.io/fluxcd/kustomize-controller]
notes: >-
  Kustomizations are suspended and not hidden, so that dependsOn works across versions. Move one that
  applies other Kustomizations in the same wave as those. If Flux applies its own manifest, commit
  the injected one, or it removes the sidecar. Writes to another cluster (spec.kubeConfig) do not
  pass the sidecar. With --watch-label-selector the Lease has another name: give --election-lease.
kinds:
- resource: kustomizations.kustomize.toolkit.fluxcd.io
  view: paused
  pause: {field: .spec.suspend, value: true}
  wake: {annotation: reconcile.fluxcd.io/requestedAt}
  ties:
  - label: kustomize.toolkit.fluxcd.io/name
    namespaceLabel: kustomize.toolkit.fluxcd.io/namespace
  healthy: [Ready=True]
  failed: [Stalled=True]
  busy: [Ready=Unknown]
electionLeases: [kustomize-controller-leader-election]
