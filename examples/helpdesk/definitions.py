"""A helpdesk's own Dagster project, with nightfold downstream of its table. The tickets are model-written.

    cd examples/helpdesk && dagster dev -f definitions.py

Materialize `conversations` for some days, and nightfold's sensors take it from there.
"""

import csv
import os
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import dagster as dg

from nightfold import Admin
from nightfold.pipelines.building import LogSource, nightfold_definitions

HERE = Path(__file__).parent
DATA = Path(os.environ.get("HELPDESK_DATA", HERE / "data")).absolute()
WAREHOUSE, MEMORY = DATA / "warehouse.db", DATA / "memory"


@dg.asset(partitions_def=dg.DailyPartitionsDefinition("2026-09-01", "2026-09-04"), kinds={"sqlite"})
def conversations(context: dg.AssetExecutionContext) -> None:
    """One row for each message of a ticket."""
    with (HERE / "tickets.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.reader(file) if row[0].startswith(context.partition_key)]
    DATA.mkdir(exist_ok=True)
    with closing(sqlite3.connect(WAREHOUSE)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS conversations (sent_at, ticket, customer, author, body)")
        db.execute("DELETE FROM conversations WHERE date(sent_at) = ?", [context.partition_key])
        db.executemany("INSERT INTO conversations VALUES (?, ?, ?, ?, ?)", rows)


@dg.asset(deps=[dg.AssetKey(["memory", "profile"])], kinds={"markdown"})
def briefings() -> None:
    """What an agent should know of each customer."""
    admin = Admin(MEMORY)
    pages = [f"# {customer}\n\n{admin.memory(customer).context(budget=500)}" for customer in admin.users()]
    (DATA / "briefings.md").write_text("\n\n".join(pages), encoding="utf-8")


defs = dg.Definitions.merge(
    dg.Definitions(
        assets=[conversations, briefings],
        executor=dg.multiprocess_executor.configured({"max_concurrent": 2}),
    ),
    nightfold_definitions(
        MEMORY,
        key_prefix="memory",
        upstream=conversations,
        start=date(2026, 9, 1),
        source=LogSource(
            f"sqlite:///{WAREHOUSE}",
            query="SELECT *, iif(author = 'customer', 'user', 'assistant') AS role FROM conversations",
            columns={"time": "sent_at", "conversation": "ticket", "user": "customer", "text": "body"},
        ),
    ),
)
