# A rule file for Prometheus, and the chart's PrometheusRule. docs/deploy.md explains each alert.
groups:
  - name: baton
    rules:
      # These two outlast a change of the reason, and the gap between two leaders.
      - alert: BatonDegraded
        expr: max by (namespace, kind, name) (max_over_time(baton_condition{type="Degraded"}[3m])) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has been Degraded for 15 minutes."
          description: Run `baton why` on it, for the cause and the way out.
      - alert: BatonProgressingTooLong
        expr: max by (namespace, kind, name) (max_over_time(baton_condition{type="Progressing"}[3m])) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has been Progressing for 6 hours."
          description: Run `baton why` on it, to see what it waits for.
      - alert: BatonNoLeader
        expr: absent(baton_controller_leader == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No Baton controller has led for 10 minutes, or none is scraped.
          description: Nothing moves on or rolls back. Look at the Deployment baton and its log.
      - alert: BatonMoveWaiting
        expr: baton_sidecar_longest_wait_seconds > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: A move has waited at {{ $labels.namespace }}/{{ $labels.pod }} for over 30 minutes.
          description: Run `baton status` to find the resource, then `baton why` on it.
      # A standby begins no move, so it counts claimed ones too.
      - alert: BatonMoveUnclaimed
        expr: baton_sidecar_unclaimed_resources > 0 and baton_sidecar_active == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Resources of {{ $labels.namespace }}/{{ $labels.pod }} have been unclaimed for 30 minutes.
          description: Their desired owner is misspelt, down or not watching. Run `baton status`.
      # A standby is not active either, but its operator does not try to write.
      - alert: BatonSidecarCannotWrite
        expr: >-
          baton_sidecar_active == 0 and ignoring (cause)
          rate(baton_sidecar_refused_writes_total{cause="no_lease"}[10m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The operator in {{ $labels.namespace }}/{{ $labels.pod }} has been unable to write for 15 minutes.
          description: Its sidecar does not hold the owner's Lease. The log of baton-sidecar says why.
      # Every sidecar of an operator counts the same resources.
      - alert: BatonResourcesOrphaned
        expr: max by (namespace) (baton_sidecar_orphaned_resources) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Resources of an operator in {{ $labels.namespace }} have had no living owner for 5 minutes.
          description: Nothing reconciles them. Run `baton doctor`, which says how to hand them off.
      - alert: BatonOperatorWithoutSidecar
        expr: baton_sidecar_operator_without_sidecar == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The operator of {{ $labels.namespace }}/{{ $labels.pod }} also runs without a sidecar.
          description: That instance writes every resource. Run `baton doctor` to find it, and stop it.
      # A restart may wait out --busy-timeout, which is 10 minutes by default.
      - alert: BatonRestartPending
        expr: baton_sidecar_restart_pending_seconds > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: The operator in {{ $labels.namespace }}/{{ $labels.pod }} has needed a restart for over 30 minutes.
          description: Some of its writes stay refused until then. The log of baton-sidecar says why it waits.
      - alert: BatonGateFailing
        expr: (baton_gate_busy_keys > 0 and baton_gate_shut == 0) or rate(baton_gate_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has been unable to shut or open its gate for 10 minutes."
          description: Look at its log, and at OLM, which must echo the OperatorCondition.
      - alert: BatonGateShutTooLong
        expr: baton_gate_shut == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has held back its upgrade for 12 hours."
          description: The OperatorCondition's message names the busy keys.
