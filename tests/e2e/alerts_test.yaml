# For `promtool test rules`; test_alerts.py runs it. A series has one sample a minute.
rule_files: [../../deploy/alerts/rules.yaml]
evaluation_interval: 1m
tests:
  - name: Degraded, through a new reason and a new leader, but not for a moment
    interval: 1m
    input_series:
      - series: baton_condition{pod="a", kind="NodeRollout", name="workers", type="Degraded", reason="NotReady"}
        values: 1x7 stale
      - series: baton_condition{pod="b", kind="NodeRollout", name="workers", type="Degraded", reason="RolledBack"}
        values: _x9 1x10 0x10
      - series: baton_condition{pod="a", kind="NodeRollout", name="brief", type="Degraded", reason="NotReady"}
        values: 1x5 0x25
      - series: baton_condition{pod="a", kind="NodeRollout", name="well", type="Available", reason="UpToDate"}
        values: 1x30
    alert_rule_test:
      - {alertname: BatonDegraded, eval_time: 14m}
      - alertname: BatonDegraded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: NodeRollout, name: workers}
            exp_annotations:
              summary: NodeRollout workers has been Degraded for 15 minutes.
              description: Run `baton why` on it, for the cause and the way out.
      - {alertname: BatonDegraded, eval_time: 25m}

  - name: Progressing, but not paused
    interval: 1m
    input_series:
      - series: baton_condition{kind="OperatorRollout", name="ops/pg", type="Progressing", reason="Soaking"}
        values: 1x370
      - series: baton_condition{kind="OperatorRollout", name="ops/kafka", type="Progressing", reason="Paused"}
        values: 0x370
    alert_rule_test:
      - {alertname: BatonProgressingTooLong, eval_time: 5h59m}
      - alertname: BatonProgressingTooLong
        eval_time: 6h1m
        exp_alerts:
          - exp_labels: {severity: warning, kind: OperatorRollout, name: ops/pg}
            exp_annotations:
              summary: OperatorRollout ops/pg has been Progressing for 6 hours.
              description: Run `baton why` on it, to see what it waits for.

  - name: a leader and a standby, then the standby alone, then nothing
    interval: 1m
    input_series:
      - {series: 'baton_controller_leader{pod="a"}', values: 1x19 stale}
      - {series: 'baton_controller_leader{pod="b"}', values: 0x39 stale}
    alert_rule_test:
      - {alertname: BatonNoLeader, eval_time: 29m}
      - alertname: BatonNoLeader
        eval_time: 31m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Baton controller has led for 10 minutes, or none is scraped.
              description: Nothing moves on or rolls back. Look at the Deployment baton and its log.
      - {alertname: BatonNoLeader, eval_time: 60m, exp_alerts: *no-leader}

  - name: a move that waits
    interval: 1m
    input_series:
      - {series: 'baton_sidecar_longest_wait_seconds{namespace="ops", pod="a"}', values: 0+60x35 0x5}
    alert_rule_test:
      - {alertname: BatonMoveWaiting, eval_time: 30m}
      - alertname: BatonMoveWaiting
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops, pod: a}
            exp_annotations:
              summary: A move has waited at ops/a for over 30 minutes.
              description: Run `baton status` to find the resource, then `baton why` on it.
      - {alertname: BatonMoveWaiting, eval_time: 37m}

  - name: a move that nobody claims, as its owner and a standby see it
    interval: 1m
    input_series:
      - {series: 'baton_sidecar_unclaimed_resources{namespace="ops", pod="a"}', values: 2x35 0x5}
      - {series: 'baton_sidecar_active{namespace="ops", pod="a"}', values: 1x40}
      - {series: 'baton_sidecar_unclaimed_resources{namespace="ops", pod="b"}', values: 2x40}
      - {series: 'baton_sidecar_active{namespace="ops", pod="b"}', values: 0x40}
    alert_rule_test:
      - {alertname: BatonMoveUnclaimed, eval_time: 29m}
      - alertname: BatonMoveUnclaimed
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops, pod: a}
            exp_annotations:
              summary: Resources of ops/a have been unclaimed for 30 minutes.
              description: Their desired owner is misspelt, down or not watching. Run `baton status`.
      - {alertname: BatonMoveUnclaimed, eval_time: 37m}

  - name: a sidecar without its Lease, but not a standby or one that has it back
    interval: 1m
    input_series:
      - {series: 'baton_sidecar_active{namespace="ops", pod="a"}', values: 0x30}
      - {series: 'baton_sidecar_refused_writes_total{namespace="ops", pod="a", cause="no_lease"}', values: 0+1x30}
      - {series: 'baton_sidecar_active{namespace="ops", pod="standby"}', values: 0x30}
      - {series: 'baton_sidecar_refused_writes_total{namespace="ops", pod="standby", cause="no_lease"}', values: 0 3x30}
      - {series: 'baton_sidecar_active{namespace="ops", pod="back"}', values: 0x11 1x20}
      - {series: 'baton_sidecar_refused_writes_total{namespace="ops", pod="back", cause="no_lease"}', values: 0+1x11 11x20}
    alert_rule_test:
      - {alertname: BatonSidecarCannotWrite, eval_time: 15m}
      - alertname: BatonSidecarCannotWrite
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ops, pod: a}
            exp_annotations:
              summary: The operator in ops/a has been unable to write for 15 minutes.
              description: Its sidecar does not hold the owner's Lease. The log of baton-sidecar says why.

  - name: a gate that does not shut, one that does not open, and one that failed once
    interval: 1m
    input_series:
      - {series: 'baton_gate_busy_keys{namespace="ops", pod="a"}', values: 1x20}
      - {series: 'baton_gate_shut{namespace="ops", pod="a"}', values: 0x20}
      - {series: 'baton_gate_failures_total{namespace="ops", pod="b"}', values: 0+2x20}
      - {series: 'baton_gate_busy_keys{namespace="ops", pod="once"}', values: 1x20}
      - {series: 'baton_gate_shut{namespace="ops", pod="once"}', values: 0 1x20}
      - {series: 'baton_gate_failures_total{namespace="ops", pod="once"}', values: 0 1x20}
    alert_rule_test:
      - {alertname: BatonGateFailing, eval_time: 9m}
      - alertname: BatonGateFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops, pod: a}
            exp_annotations:
              summary: ops/a has been unable to shut or open its gate for 10 minutes.
              description: Look at its log, and at OLM, which must echo the OperatorCondition.
          - exp_labels: {severity: warning, namespace: ops, pod: b}
            exp_annotations:
              summary: ops/b has been unable to shut or open its gate for 10 minutes.
              description: Look at its log, and at OLM, which must echo the OperatorCondition.

  - name: a gate that stays shut, but not one that opened in between
    interval: 1m
    input_series:
      - {series: 'baton_gate_shut{namespace="ops", pod="a"}', values: 1x730}
      - {series: 'baton_gate_shut{namespace="ops", pod="b"}', values: 1x300 0 1x430}
    alert_rule_test:
      - {alertname: BatonGateShutTooLong, eval_time: 11h59m}
      - alertname: BatonGateShutTooLong
        eval_time: 12h1m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops, pod: a}
            exp_annotations:
              summary: ops/a has held back its upgrade for 12 hours.
              description: The OperatorCondition's message names the busy keys.

  - name: resources that stay without an owner, but not those that are taken over
    interval: 1m
    input_series:
      - {series: 'baton_sidecar_orphaned_resources{namespace="ops", pod="a"}', values: 3x10}
      - {series: 'baton_sidecar_orphaned_resources{namespace="ops", pod="b"}', values: 3x10}
      - {series: 'baton_sidecar_orphaned_resources{namespace="healed", pod="c"}', values: 3x2 0x8}
    alert_rule_test:
      - {alertname: BatonResourcesOrphaned, eval_time: 4m}
      - alertname: BatonResourcesOrphaned
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ops}
            exp_annotations:
              summary: Resources of an operator in ops have had no living owner for 5 minutes.
              description: Nothing reconciles them. Run `baton doctor`, which says how to hand them off.

  - name: an operator without a sidecar, but not one that is being replaced
    interval: 1m
    input_series:
      - {series: 'baton_sidecar_operator_without_sidecar{namespace="ops", pod="a"}', values: 1x5}
      - {series: 'baton_sidecar_operator_without_sidecar{namespace="ops", pod="b"}', values: 1 0x4}
    alert_rule_test:
      - {alertname: BatonOperatorWithoutSidecar, eval_time: 1m}
      - alertname: BatonOperatorWithoutSidecar
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ops, pod: a}
            exp_annotations:
              summary: The operator of ops/a also runs without a sidecar.
              description: That instance writes every resource. Run `baton doctor` to find it, and stop it.

  - name: a restart that does not come, but not one that waited for a busy resource
    interval: 1m
    input_series:
      - {series: 'baton_sidecar_restart_pending_seconds{namespace="ops", pod="a"}', values: 0+60x35}
      - {series: 'baton_sidecar_restart_pending_seconds{namespace="ops", pod="b"}', values: 0+60x10 0x25}
    alert_rule_test:
      - {alertname: BatonRestartPending, eval_time: 30m}
      - alertname: BatonRestartPending
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops, pod: a}
            exp_annotations:
              summary: The operator in ops/a has needed a restart for over 30 minutes.
              description: Some of its writes stay refused until then. The log of baton-sidecar says why it waits.
