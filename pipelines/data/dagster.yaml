# Dagster's instance settings. nightfold writes this file only when it is missing, so changes to it are kept.
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO  # or each step's process prints its start on the terminal
concurrency:
  runs:
    max_concurrent_runs: 4
retention:
  sensor:
    purge_after_days: 7
  schedule:
    purge_after_days: 90
