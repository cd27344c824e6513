"""Celery, for several machines. Only this module needs the `cluster` extra."""

import os
import socket
from typing import Any

import psycopg2
import redis
from dagster_celery import celery_executor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from nightfold.errors import InputError
from nightfold.settings import Settings

__all__ = ["celery_config", "celery_executor", "reach", "work"]


def reach(settings: Settings) -> None:
    """Dagster and Celery would try a wrong address for minutes, and end in a traceback."""
    try:
        psycopg2.connect(settings.postgres, connect_timeout=10).close()
    except psycopg2.Error as error:
        cause = str(error).strip() if isinstance(error, psycopg2.OperationalError) else "it is not a valid URL"
        raise InputError(f"cannot use the `postgres` setting: {cause}") from None
    try:
        if settings.broker:
            with redis.Redis.from_url(settings.broker, socket_connect_timeout=10, socket_timeout=10) as broker:
                broker.ping()
    except (redis.RedisError, ValueError) as error:
        cause = str(error) if isinstance(error, redis.RedisError) else "it is not a valid URL"
        raise InputError(f"cannot use the `broker` setting: {cause}") from None


def celery_config(settings: Settings) -> dict[str, Any]:
    """For runs and workers alike. A step is safe to repeat, so it stays with the broker until it has ended."""
    options = {
        "task_acks_late": True,
        "task_default_queue": "dagster",
        "worker_prefetch_multiplier": 1,
        "worker_enable_remote_control": False,
        "broker_transport_options": {"visibility_timeout": settings.step_seconds, "max_retries": 3},
        "broker_connection_max_retries": None,
    }
    return {"broker": settings.broker, "backend": settings.broker, "config_source": options}


def work(settings: Settings) -> int:
    """Takes steps until it is stopped. Returns an exit code."""
    app = make_app(celery_config(settings))
    create_task(app)
    name = f"nightfold-{os.getpid()}@{socket.gethostname()}"
    worker = app.Worker(hostname=name, concurrency=settings.processes, loglevel="WARNING", quiet=True)
    worker.start()
    return int(worker.exitcode or 0)
