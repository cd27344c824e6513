"""What the commands, the HTTP API and the Dagster folders do to a home."""
