# Dagster's instance settings. nightfold writes this file only when it is missing, so changes to it are kept.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 4
retention:
  sensor:
    purge_after_days: 7
  schedule:
    purge_after_days: 90
