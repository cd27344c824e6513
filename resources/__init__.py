"""The home, its engine and its ledger, as Dagster resources."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from nightfold.engines import Engine, load_engine
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger


def _locks(home: Home) -> Path:
    return home.path / "locks" / "runs"


@contextmanager
def working_on(home: Home, run_id: str) -> Iterator[None]:
    """Around work that may be silent for long. The lock is freed when this process dies, on whichever machine."""
    home.create()
    with FileLock(file := _locks(home) / f"{run_id}.{uuid.uuid4().hex}"):
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def is_worked_on(home: Home, run_id: str) -> bool:
    """Whether any process of the run lives. It clears away the locks of those that were killed."""
    for file in _locks(home).glob(f"{run_id}.*"):
        with suppress(Timeout), FileLock(file, timeout=0):
            file.unlink(missing_ok=True)
    return any(_locks(home).glob(f"{run_id}.*"))


class HomeResource(dg.ConfigurableResource[Home]):
    """The folder that holds all state. Its nightfold.toml chooses the engine."""

    path: str

    def open(self) -> Home:
        return Home(self.path)


class EngineResource(dg.ConfigurableResource[Engine]):
    """Observes messages and reconciles them with what is known."""

    home: HomeResource

    def load(self, unattended: bool = False) -> Engine:
        return load_engine(self.home.open().settings, unattended)


class LedgerResource(dg.ConfigurableResource[Ledger]):
    """Lineage and metrics, as DuckDB views over Parquet."""

    home: HomeResource

    def open(self) -> Ledger:
        return Ledger(self.home.open())
