# Without the operator, what stands under `spec` is a rule file for Prometheus as it is.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: belfry
  labels:
    app.kubernetes.io/name: belfry
spec:
  groups:
    - name: belfry
      rules:
        # Three minutes and one more to be sure: before the default --look-ahead runs out.
        - alert: BelfryCreatorSilent
          expr: time() - max by (namespace) (belfry_creator_last_run_timestamp_seconds) > 180
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: The creator has not finished a pass for over three minutes.
            description: Nothing new is being queued. Read the log of the creator's last run.

        - alert: BelfryMetricsMissing
          expr: absent(belfry_overdue_reminders)
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: No Belfry program reports the fleet's figures.
            description: None runs, none is scraped, or none reaches MongoDB. Run belfry check.

        - alert: BelfryRemindersOverdue
          expr: max by (namespace) (belfry_overdue_age_seconds) > 300
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: A reminder is over five minutes overdue.
            description: belfry status shows the backlog, and belfry why one reminder's story.

        - alert: BelfryPushesLate
          expr: >-
            histogram_quantile(0.99,
              sum by (namespace, le) (rate(belfry_push_lateness_seconds_bucket[5m]))) > 60
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Over 1% of pushes leave more than a minute late.
            description: Add executors, or raise --rate if the provider's quota allows it.

        # Dead jobs are kept for weeks, so this is about new ones.
        - alert: BelfryJobsDead
          expr: >-
            max by (namespace, kind) (belfry_jobs{status="dead"})
              > min by (namespace, kind) (min_over_time(belfry_jobs{status="dead"}[1h]))
          labels: { severity: warning }
          annotations:
            summary: A job of {{ $labels.kind }} was given up in the last hour.
            description: belfry jobs shows the reason, and belfry retry runs it again.

        - alert: BelfryCredentialsRefused
          expr: max by (namespace, provider) (belfry_provider_paused{cause="credentials"}) == 1
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: Credentials for {{ $labels.provider }} are missing or refused.
            description: Its pushes wait until --max-lateness. belfry check says what to mend.

        - alert: BelfryProviderPaused
          expr: >-
            max by (namespace, provider, cause) (belfry_provider_paused{cause!="credentials"}) == 1
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Sending to {{ $labels.provider }} is paused ({{ $labels.cause }}).
            description: Belfry resumes by itself. Pushes wait until --max-lateness.
