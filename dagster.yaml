# For `dagster dev` in this checkout, which makes a temporary instance. `nightfold ui` uses the home's own.
telemetry:
  enabled: false
nux:
  enabled: false
