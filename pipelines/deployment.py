"""How one home's pipeline sits in a Dagster deployment."""

from dataclasses import dataclass
from datetime import date

import dagster as dg

from nightfold.ingest.sources.source import LogSource
from nightfold.storage.home import Home

COMMITTED = ["knowledge", "digests", "timeline", "workstreams", "profile"]  # each after those that it depends on
ASSETS = ["conversations", "observations", *COMMITTED]
STEP_OUTPUTS = "nightfold_io_manager"


@dataclass(frozen=True)
class Deployment:
    home: Home
    days: dg.DailyPartitionsDefinition
    prefix: tuple[str, ...] = ()
    source: LogSource | None = None
    upstream: dg.AssetDep | None = None
    standalone: bool = False  # it has a code location and an executor to itself

    @property
    def first_day(self) -> date:
        return self.days.start.date()

    @property
    def keys(self) -> set[dg.AssetKey]:
        return set(map(self.key, ASSETS))

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def name(self, name: str) -> str:
        """Of a job, sensor or group, which must differ from everybody else's."""
        return "_".join([*self.prefix, name]).replace("-", "_").replace(".", "_")
