rule_files: [../../dashboards/alerts.yaml]
tests:
  - interval: 1m
    input_series: [{series: 'up{job="picket", instance="n1"}', values: 1x5 0x20}]
    alert_rule_test:
      - {alertname: PicketAgentDown, eval_time: 10m, exp_alerts: []}
      - alertname: PicketAgentDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: picket, instance: n1, severity: critical}
            exp_annotations: {summary: "The agent on n1 is away, so selected pods cannot start there."}
  - interval: 1m
    input_series: [{series: 'picket_sandboxes_ended_total{reason="rule", instance="n1"}', values: 0x12 1x10}]
    alert_rule_test:
      - {alertname: PicketKilledAWorkload, eval_time: 5m, exp_alerts: []}
      - alertname: PicketKilledAWorkload
        eval_time: 15m
        exp_alerts:
          - exp_labels: {reason: rule, instance: n1, severity: warning}
            exp_annotations: {summary: "A rule killed a workload on n1."}
  - interval: 1m
    input_series: [{series: 'picket_stage_events_lost_total{stage="ring", instance="n1"}', values: 0x12 40x10}]
    alert_rule_test:
      - {alertname: PicketIsLosingEvents, eval_time: 5m, exp_alerts: []}
      - alertname: PicketIsLosingEvents
        eval_time: 15m
        exp_alerts:
          - exp_labels: {stage: ring, instance: n1, severity: warning}
            exp_annotations: {summary: "Trails on n1 lack events, lost at the stage ring."}
  - interval: 1m
    input_series: [{series: 'picket_containers{coverage="unseen", instance="n1"}', values: 0x5 1x20}]
    alert_rule_test:
      - {alertname: PicketCannotSeeAContainer, eval_time: 5m, exp_alerts: []}
      - alertname: PicketCannotSeeAContainer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {coverage: unseen, instance: n1, severity: critical}
            exp_annotations: {summary: "A selected container on n1 is not guarded."}
  - interval: 1m
    input_series: [{series: 'picket_policy_errors{instance="n1"}', values: 0x5 1x20}]
    alert_rule_test:
      - {alertname: PicketPoliciesAreInvalid, eval_time: 5m, exp_alerts: []}
      - alertname: PicketPoliciesAreInvalid
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: n1, severity: warning}
            exp_annotations: {summary: "The agent on n1 keeps its last valid policies. Its log has the error."}
  - interval: 1m
    input_series: [{series: 'picket_kubernetes_reachable{instance="n1"}', values: 1x5 0x20}]
    alert_rule_test:
      - {alertname: PicketCannotReachKubernetes, eval_time: 10m, exp_alerts: []}
      - alertname: PicketCannotReachKubernetes
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: n1, severity: warning}
            exp_annotations: {summary: "The agent on n1 does not hear of changes to pods."}
  - interval: 1m
    input_series: [{series: 'picket_map_fill_ratio{map="processes", instance="n1"}', values: 0.5x5 0.9x20}]
    alert_rule_test:
      - {alertname: PicketMapIsFilling, eval_time: 10m, exp_alerts: []}
      - alertname: PicketMapIsFilling
        eval_time: 15m
        exp_alerts:
          - exp_labels: {map: processes, instance: n1, severity: warning}
            exp_annotations: {summary: "The map processes on n1 is nearly full."}
  - interval: 1m
    input_series: [{series: 'picket_sandboxes_frozen{tier="pod", instance="n1"}', values: 0x12 1x10}]
    alert_rule_test:
      - {alertname: PicketWorkloadIsFrozen, eval_time: 5m, exp_alerts: []}
      - alertname: PicketWorkloadIsFrozen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {tier: pod, instance: n1, severity: warning}
            exp_annotations: {summary: "A workload on n1 is frozen until someone resumes or kills it."}
  - interval: 1m
    input_series: [{series: 'picket_output_lag_seconds{output="otlp", instance="n1"}', values: 0+30x22}]
    alert_rule_test:
      - {alertname: PicketOutputIsLagging, eval_time: 5m, exp_alerts: []}
      - alertname: PicketOutputIsLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {output: otlp, instance: n1, severity: warning}
            exp_annotations: {summary: "The output otlp on n1 is over five minutes behind."}
  - interval: 1m
    input_series: [{series: 'picket_output_lost_pieces_total{output="otlp", instance="n1"}', values: 0x12 1x10}]
    alert_rule_test:
      - {alertname: PicketOutputLostRecords, eval_time: 5m, exp_alerts: []}
      - alertname: PicketOutputLostRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {output: otlp, instance: n1, severity: warning}
            exp_annotations: {summary: "Records on n1 will never reach the output otlp."}
  - interval: 1m
    input_series: [{series: 'picket_nri_connected{instance="n1"}', values: 1x12 0x10}]
    alert_rule_test:
      - {alertname: PicketLostNri, eval_time: 5m, exp_alerts: []}
      - alertname: PicketLostNri
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: n1, severity: critical}
            exp_annotations: {summary: "The runtime on n1 starts containers without asking Picket."}
