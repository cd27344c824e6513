"""Import many rows from a PostgreSQL table or a Parquet file, and report the peak memory. Needs Linux.

    python benchmarks/sources.py [URL] [--rows 10000000] [--users 1000]

URL is that of a PostgreSQL database, in which a table is made and dropped. Without one, the rows are in a Parquet file.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import sqlalchemy as sa
from timing.bench import command

from nightfold.storage.home import Home

TABLE = "nightfold_benchmark"
# A row every three seconds, in conversations of twenty. PostgreSQL and DuckDB both take it.
ROWS = """SELECT n AS id, 'user-' || mod(talk, {users}) AS "user", 'c' || talk AS conversation,
    TIMESTAMPTZ '2025-01-01 00:00:00+00' + n * INTERVAL '3 seconds' AS "time",
    CASE mod(n, 2) WHEN 0 THEN 'user' ELSE 'assistant' END AS role,
    'Could you tell me where order ' || mod(n, 997) || ' is? It should have come by now, and I go away soon.' AS text
    FROM (SELECT n, floor(n / 20)::BIGINT AS talk FROM generate_series(0, {rows} - 1) AS series(n)) AS numbered"""


@contextmanager
def filled(url: str | None, rows: str, folder: Path) -> Iterator[list[str]]:
    """Yields the arguments of `nightfold import`."""
    if not url:
        duckdb.sql(rows).write_parquet(str(file := folder / "rows.parquet"))
        yield [f"file://{file}"]
        return
    engine = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg2"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE UNLOGGED TABLE {TABLE} AS {rows}")
        try:
            connection.exec_driver_sql(f'CREATE INDEX ON {TABLE} ("time"); ANALYZE {TABLE}')
            yield [url, "--table", TABLE]
        finally:
            connection.exec_driver_sql(f"DROP TABLE {TABLE}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", nargs="?")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--users", type=int, default=1000)
    options = parser.parse_args()
    rows = ROWS.format(rows=options.rows, users=options.users)
    with tempfile.TemporaryDirectory() as scratch, filled(options.url, rows, Path(scratch)) as arguments:
        home = Home(Path(scratch) / "home")
        print(f"{options.rows:,} rows: {command(home, 'import', *arguments)}", flush=True)
        print(f"again, with nothing new: {command(home, 'import', *arguments)}")
        stored = 0
        for user in home.users():
            with user.store() as store:
                stored += store.count_messages()
        print(f"stored: {stored:,} messages")


if __name__ == "__main__":
    main()
