"""Dagster definitions: partitions, jobs, the schedule, and ways to launch them."""
