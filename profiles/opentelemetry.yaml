name: opentelemetry
evidence: source
versions: ["0.158.0"]
images: [ghcr.io/open-telemetry/opentelemetry-operator/opentelemetry-operator]
notes: >-
  Nothing is hidden, since the pod webhook of either version must find every collector and
  Instrumentation. The operator upgrades Instrumentations only when it starts. A new version rewrites
  the spec of a collector that it gains, which a rollback does not undo. Only collectors report their
  health, so give a rollout of the other kinds its own.
kinds:
- resource: opentelemetrycollectors.opentelemetry.io
  view: paused
  pause: {field: .spec.managementState, value: unmanaged}
  ties:
  - name: clusterroles.rbac.authorization.k8s.io/{name}-*-cluster-role
    selector: app.kubernetes.io/managed-by=opentelemetry-operator
  - name: clusterrolebindings.rbac.authorization.k8s.io/{name}-*-collector
    selector: app.kubernetes.io/managed-by=opentelemetry-operator
  healthy: [Ready=True]
- resource: targetallocators.opentelemetry.io
  view: paused
  pause: {field: .spec.managementState, value: unmanaged}
- resource: instrumentations.opentelemetry.io
  view: visible
  wake: restart
- resource: opampbridges.opentelemetry.io
  view: visible
electionLeases: [9f7554c3.opentelemetry.io]
