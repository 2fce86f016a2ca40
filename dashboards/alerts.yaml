groups:
  - name: picket
    rules:
      - alert: PicketAgentDown
        expr: up{job="picket"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The agent on {{ $labels.instance }} is away, so selected pods cannot start there.
      - alert: PicketKilledAWorkload
        expr: increase(picket_sandboxes_ended_total{reason="rule"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A rule killed a workload on {{ $labels.instance }}.
      - alert: PicketIsLosingEvents
        expr: increase(picket_stage_events_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Trails on {{ $labels.instance }} lack events, lost at the stage {{ $labels.stage }}.
      - alert: PicketCannotSeeAContainer
        expr: picket_containers{coverage="unseen"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A selected container on {{ $labels.instance }} is not guarded.
      - alert: PicketPoliciesAreInvalid
        expr: picket_policy_errors > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} keeps its last valid policies. Its log has the error.
      - alert: PicketCannotReachKubernetes
        expr: picket_kubernetes_reachable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} does not hear of changes to pods.
      - alert: PicketWorkloadIsFrozen
        expr: picket_sandboxes_frozen > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A workload on {{ $labels.instance }} is frozen until someone resumes or kills it.
      - alert: PicketOutputIsLagging
        expr: picket_output_lag_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The output {{ $labels.output }} on {{ $labels.instance }} is over five minutes behind.
      - alert: PicketOutputLostRecords
        expr: >-
          increase(picket_output_lost_pieces_total[10m]) > 0
          or increase(picket_output_dropped_total{output!="kubernetes"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Records on {{ $labels.instance }} will never reach the output {{ $labels.output }}.
      - alert: PicketLostNri
        expr: picket_nri_connected == 0 and max_over_time(picket_nri_connected[1d]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The runtime on {{ $labels.instance }} starts containers without asking Picket.
      - alert: PicketMapIsFilling
        expr: picket_map_fill_ratio > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The map {{ $labels.map }} on {{ $labels.instance }} is nearly full.
