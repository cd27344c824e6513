"""Sensors for new logs, pending work, the assets' status, failures and old runs."""
