"""Makes Dagster's SQLite event log quick enough for seven events a day over years of days."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import dagster as dg
import sqlalchemy


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    """For each event, Dagster opens two databases, compiles its statements, and syncs and deletes their WAL files.

    Here they stay open. A power cut can lose the last events but damages nothing, and an open page of the run in the
    UI gets the events at the end.
    """
    log: Any = instance.event_log_storage
    if not hasattr(log, "conn_string_for_shard") or "_connect" in vars(log):  # not SQLite, or open already
        yield
        return
    connect_once = log._connect

    @cache
    def engine(shard: str) -> sqlalchemy.Engine:
        with connect_once(shard):  # makes the tables
            made = sqlalchemy.create_engine(log.conn_string_for_shard(shard), connect_args={"timeout": 60})
        sqlalchemy.event.listen(made, "connect", lambda database, _: database.execute("PRAGMA synchronous = NORMAL"))
        engines.callback(made.dispose)
        return made

    with ExitStack() as engines:
        log._connect = lambda shard: engine(shard).begin()
        engines.callback(delattr, log, "_connect")
        yield
