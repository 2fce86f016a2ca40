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
      - alert: PicketMapIsFilling
        expr: picket_map_fill_ratio > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The map {{ $labels.map }} on {{ $labels.instance }} is nearly full.
