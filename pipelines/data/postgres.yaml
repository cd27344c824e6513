# The address comes from nightfold's `postgres` setting, so that its password is written nowhere else.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL
