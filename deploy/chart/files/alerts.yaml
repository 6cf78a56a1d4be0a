# Prometheus rules for one cluster. docs/guides/runbook.md has a row for each alert.
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: absent(sluice_observing == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of Sluice can read the cluster, or none is scraped.
      - alert: SluiceNoTicks
        expr: time() - max(max_over_time(sluice_last_tick_timestamp_seconds[30m])) > 900
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Sluice has handled no tick for 15 minutes, so lost events are not made good.
      - alert: SluiceTimerOverdue
        expr: time() - max(sluice_wake_timestamp_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A resize or a drain has been waiting for a pass for over five minutes.
      - alert: SluicePassesFail
        expr: sum(rate(sluice_events_total{outcome="Unavailable"}[10m])) > sum(rate(sluice_events_total{outcome=~"Decided|NoChange"}[10m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Most passes fail.
      - alert: SluiceSendersDenied
        expr: sum(rate(sluice_events_total{outcome="Denied"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events keep being refused for their token.
      - alert: SluiceUnnamedRemoval
        expr: sum by (pool) (increase(sluice_warnings_total{reason="UnnamedRemoval"}[1h])) > 0 or max by (pool) (sluice_pool_trouble{reason="UnnamedRemoval"})
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} lost a machine that Sluice did not name.
      - alert: SluicePoolInTrouble
        expr: max by (pool, reason) (sluice_pool_trouble{reason!~"Paused|Settling|Rollout|NoScaleToZero|UnmappedGPU|VictimsIgnored|UnnamedRemoval"})
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} is held back by {{ $labels.reason }}.
      - alert: SluicePodsStuck
        expr: max(sluice_unserved_pods{state="stuck"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No pool can take {{ $value }} pending pods.
      - alert: SluiceNodesPinned
        expr: max by (pool) (sluice_pool_nodes{state="freeable"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} pays for {{ $value }} nodes that stay only because they are pinned.
      - alert: SluiceDrainsStall
        expr: sum by (pool) (increase(sluice_drains_called_off_total{reason="DrainStalled"}[2h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Drains in pool {{ $labels.pool }} keep stalling.
      - alert: SluiceNearCostCap
        expr: max by (poolgroup) (sluice_poolgroup_cost_per_hour) > 0.9 * max by (poolgroup) (sluice_poolgroup_max_cost_per_hour)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: PoolGroup {{ $labels.poolgroup }} uses over 90% of its maxPricePerHour.
      - alert: SluiceCostJumped
        expr: sum(max by (pool) (sluice_pool_cost_per_hour)) > 1.5 * max_over_time(sum(max by (pool) (sluice_pool_cost_per_hour))[7d:15m] offset 6h)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The nodes cost over half as much again as at last week's peak.
      - alert: SluicePaused
        expr: max(sluice_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Sluice has been paused for two hours.
      - alert: SluiceSinkFailing
        expr: time() - min(sluice_sink_oldest_event_timestamp_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: An event has waited 15 minutes for the sink.
