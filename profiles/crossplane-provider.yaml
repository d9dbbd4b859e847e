name: crossplane-provider
evidence: source
versions: ["2.3.4"]
notes: >-
  For any provider that is built on this release of crossplane-runtime. Name every kind of managed
  resource that is in use with --resource, as both versions would act on the others, and the
  provider's Lease with --election-lease. A move waits until a resource is ready, since one that
  changes owner while it is being created is halted. Crossplane's package manager makes its providers'
  Deployments itself, so this is for a provider that you deploy yourself.
otherKinds:
  view: paused
  pause: {annotation: crossplane.io/paused, value: "true"}
  healthy: [Ready=True, Synced=True]
  busy: [Ready!=True]
