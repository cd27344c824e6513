"""The home, its engine and its ledger, as Dagster resources."""

import dagster as dg

from nightfold.engines import Engine, load_engine
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger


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
