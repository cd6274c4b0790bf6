# Example Prometheus rules. Every replica reports the same values, hence max.
groups:
  - name: cellwright
    rules:
      - alert: CellwrightPauseTooLong
        expr: max(cellwright_oldest_pause_seconds) > 30
        labels: { severity: page }
        annotations: { summary: A move has kept an organization read-only for over 30 seconds. }
      - alert: CellwrightNeedsDecision
        expr: max by (status) (cellwright_operations_needing_decision{status=~"escalated|failed"}) > 0
        labels: { severity: page }
        annotations: { summary: 'An operation is {{ $labels.status }} and waits for an operator.' }
      - alert: CellwrightJobsStranded
        expr: max(cellwright_jobs_in_transit) > 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: Carried jobs have not been enqueued again. }
      - alert: CellwrightCopyBehind
        expr: max by (organization_id) (cellwright_catch_up_lag_changes{status="awaiting_approval"}) > 1000
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: 'The copy of organization {{ $labels.organization_id }} is not keeping up.' }
      - alert: CellwrightDown
        expr: absent(cellwright_oldest_pause_seconds)
        for: 5m
        labels: { severity: page }
        annotations: { summary: No replica of the API gives metrics. }
