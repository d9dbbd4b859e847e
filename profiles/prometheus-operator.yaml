name: prometheus-operator
evidence: run
versions: ["0.92.1", "0.93.0"]
images: [quay.io/prometheus-operator/prometheus-operator]
notes: >-
  A version replaces the pods of each resource that it gains, as they run its config reloader.
  The mark is not spec.paused, under which the operator still writes the status.
  Reconciled=False is not final, because the operator sets it for any error, and tries again.
  Both versions read all monitors, probes and rules. The run had all four kinds, with faked pods,
  and without the feature gate StatusForConfigurationResources.
kinds:
- resource: prometheuses.monitoring.coreos.com
  view: paused
  pause: {annotation: operator.prometheus.io/controller-id, value: another-version}
  healthy: [Available=True, Reconciled=True]
- resource: prometheusagents.monitoring.coreos.com
  view: paused
  pause: {annotation: operator.prometheus.io/controller-id, value: another-version}
  healthy: [Available=True, Reconciled=True]
- resource: alertmanagers.monitoring.coreos.com
  view: paused
  pause: {annotation: operator.prometheus.io/controller-id, value: another-version}
  healthy: [Available=True, Reconciled=True]
- resource: thanosrulers.monitoring.coreos.com
  view: paused
  pause: {annotation: operator.prometheus.io/controller-id, value: another-version}
  healthy: [Available=True, Reconciled=True]
shared:
- services/prometheus-operated=newest
- services/prometheus-agent-operated=newest
- services/alertmanager-operated=newest
- services/thanos-ruler-operated=newest
- services/*kubelet=default
- endpoints/*kubelet=default
- endpointslices.discovery.k8s.io/*kubelet-*=default
