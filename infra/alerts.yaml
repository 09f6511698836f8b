# Example Prometheus rules. docs/runbook.md has the fix for each.
groups:
  - name: ebbtide
    rules:
      - alert: EbbtideNoWorker
        expr: absent(ebbtide_postgres_up == 1)
        for: 2m
        labels: {severity: page}
        annotations: {summary: No worker is running with a connection to Postgres.}
      - alert: EbbtideRetractionStuck
        expr: max(ebbtide_stuck_retractions) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: A retraction has hidden its memories but not erased them.}
      - alert: EbbtideOutboxLagging
        expr: max(ebbtide_outbox_oldest_age_seconds) > 300
        for: 5m
        labels: {severity: warn}
        annotations: {summary: Writes wait more than five minutes to be indexed.}
      - alert: EbbtideRowsSetAside
        expr: max(ebbtide_outbox_set_aside_rows) > 0
        labels: {severity: warn}
        annotations: {summary: Some outbox rows kept failing and were set aside.}
      - alert: EbbtideExtensionHangs
        expr: max(ebbtide_hung_extension_calls) > 0
        for: 5m
        labels: {severity: warn}
        annotations: {summary: A sink or a strategy passed its deadline and has not returned.}
      - alert: EbbtideNightFailed
        expr: max(ebbtide_nightly_failed_scopes) > 0
        labels: {severity: warn}
        annotations: {summary: The nightly run failed for some scopes.}
      - alert: EbbtideNightMissed
        expr: time() - max(ebbtide_nightly_started_timestamp_seconds) > 26 * 3600
        for: 2h
        labels: {severity: warn}
        annotations: {summary: No nightly run has started for more than a day.}
      - alert: EbbtideScrubOverdue
        expr: max(min_over_time(ebbtide_unscrubbed_erasures[2d])) > 0
        for: 2d
        labels: {severity: warn}
        annotations: {summary: Erased bytes have waited days for a scrub.}
      - alert: EbbtideIndexDrifting
        expr: sum(increase(ebbtide_items_total{what="drifted"}[1h])) > 100
        labels: {severity: warn}
        annotations: {summary: The sweep keeps finding differences between Postgres and Qdrant.}
