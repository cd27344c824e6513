"""The operator's API: what concerns a whole home."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Unpack

from nightfold.errors import InputError, UnknownUserError
from nightfold.storage.home import Home

if TYPE_CHECKING:
    from nightfold.admin.doctor import Finding
    from nightfold.admin.rebuild import Rebuild
    from nightfold.admin.run import Launcher, RunResult
    from nightfold.admin.status import Status, UserStatus
    from nightfold.admin.users import Changes
    from nightfold.api.memory import Memory
    from nightfold.api.metrics import Metrics
    from nightfold.api.tokens import AccessTokens
    from nightfold.consolidate.estimate import Forecast
    from nightfold.consolidate.scope import Scope
    from nightfold.ingest.importer import Report
    from nightfold.model import Progress
    from nightfold.settings import DateOrder, Settings, UserSettings


class Admin:
    """One home. `consolidate`, `forecast`, `status` and `doctor` take a user's key as well as their id."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self.home = Home(home)

    @classmethod
    def demo(cls, folder: Path) -> Admin:
        """A home of its own, in which a bundled, model-written fortnight is pending."""
        from nightfold.admin.demo import prepare

        return cls(prepare(folder).path)

    @property
    def path(self) -> Path:
        return self.home.path

    @property
    def inbox(self) -> Path:
        return self.home.inbox

    @property
    def settings(self) -> Settings:
        return self.home.settings

    @cached_property
    def tokens(self) -> AccessTokens:
        from nightfold.api.tokens import AccessTokens

        return AccessTokens(self.home)

    @cached_property
    def metrics(self) -> Metrics:
        from nightfold.api.metrics import Metrics

        return Metrics(self.home)

    def create(self) -> None:
        """Makes the home, unless it is there. So does the first write."""
        self.home.create()

    # Users

    def users(self, matching: str = "") -> list[str]:
        """Their ids: all, or of those who have `matching` as their key, or within their id, name or email."""
        from nightfold.admin.users import matches

        return sorted(user.id for user in self.home.users() if matches(user, matching))

    def memory(self, user: str, *, create: bool = False) -> Memory:
        from nightfold.api.memory import Memory

        return Memory(user, self.home, create=create)

    def key_of(self, user: str) -> str:
        """What stands for a user in links, in the ledger and in Dagster."""
        return self.home.opaque(user)

    def user_of(self, key: str) -> str:
        if not (key.isascii() and key.isalnum() and len(key) < 100 and (user := self.home.by_key(key)).exists()):
            raise UnknownUserError("there is no such user")
        return user.id

    def configure(self, user: str, **changes: Unpack[Changes]) -> UserSettings:
        """As `Memory.configure`, and it creates the user if need be."""
        from nightfold.admin.users import configure

        return configure(self.home, user, **changes)

    def configure_from_csv(self, file: Path) -> list[str | None]:
        """None for each row that was applied, and the fault of each that was not."""
        from nightfold.admin.users import configure_from_csv

        return list(configure_from_csv(self.home, file))

    # Logs

    @staticmethod
    def formats() -> list[str]:
        from nightfold.ingest.formats.catalogue import FORMATS

        return FORMATS

    @staticmethod
    def project_root(folder: str | os.PathLike[str], started_in: str | None = None) -> str | None:
        """The `project` that import gives to what a coding agent was told in that folder."""
        from nightfold.ingest.projects import project_root

        return project_root(os.fspath(folder), [started_in] if started_in else [])

    def import_logs(
        self,
        path: str | os.PathLike[str] | IO[bytes] | None = None,
        *,
        user: str | None = None,
        format: str | None = None,
        me: Sequence[str] = (),
        timezone: str | None = None,
        date_order: DateOrder | None = None,
        day: date | None = None,
        columns: Mapping[str, str] | None = None,
        table: str | None = None,
        query: str | None = None,
        first: date | None = None,
        last: date | None = None,
        again: bool = False,
        progress: Progress = lambda done, total: None,
    ) -> list[Report]:
        """Reads a file, folder, zip, stream or URL, or else the inbox. Bad input is reported, and the rest is stored.

        Of a URL it takes what is new in the days from `first` to `last`, or all of them `again`.
        """
        from nightfold.ingest import inbox
        from nightfold.ingest.formats.files import on_disk
        from nightfold.ingest.formats.items import Answers
        from nightfold.ingest.formats.native import check_mapping
        from nightfold.ingest.importer import Report, import_path
        from nightfold.ingest.sources.incremental import import_source, import_stream
        from nightfold.ingest.sources.source import LogSource
        from nightfold.settings import checked_zone

        if format and format not in self.formats():
            raise InputError(f"the format must be one of {', '.join(self.formats())}")
        check_mapping(columns := columns or {})
        zone = timezone and checked_zone(timezone)
        answers = Answers(user and user.strip(), format, tuple(me), zone, date_order, day, columns)
        _check_days(first, last)
        if isinstance(path, str) and "://" in path:
            source = LogSource(path, table, query, columns)
            return [import_source(self.home, source, answers, first or date.min, last or date.max, again=again)]
        if table or query or first or last or again:
            raise InputError("a table, a query, a range of days and reading again are for a URL only")
        if not isinstance(path, str | os.PathLike | None):
            return [import_stream(self.home, path, answers)]
        size = sum(file.stat().st_size for file in on_disk(Path(path or self.inbox)) if file.is_file())
        if path:
            return [import_path(self.home, Path(path), answers, lambda done: progress(done, size)).report]
        fresh = {o.report.path: o.report for o in inbox.take_all(self.home, answers, lambda done: progress(done, size))}
        standing = ((file, cause) for file, cause in inbox.failures(self.home) if file not in fresh)
        return [*fresh.values(), *(Report(file, failed=1, faults=[f"{file}: {cause}"]) for file, cause in standing)]

    def prune_inbox(self) -> list[Path]:
        """Deletes the inbox files that are wholly stored."""
        from nightfold.ingest import inbox

        return inbox.prune(self.home)

    # Runs

    def consolidate(
        self,
        first: date | None = None,
        last: date | None = None,
        user: str | None = None,
        *,
        launch: Launcher | None = None,
        progress: Progress | None = None,
    ) -> RunResult:
        """Imports the inbox and consolidates what is pending, in this process unless `launch` starts it elsewhere.

        One user's failure stops nobody else, and is listed among the result's problems.
        """
        from nightfold.admin.run import import_inbox, import_source, in_process, run

        problems = [*import_inbox(self.home), *import_source(self.home)]
        result = run(self.home, self._scope(first, last, user), launch or in_process, progress)
        return replace(result, problems=[*problems, *result.problems])

    def forecast(self, first: date | None = None, last: date | None = None, user: str | None = None) -> Forecast:
        """What `consolidate` would do and cost, apart from the files that wait in the inbox. No model is called."""
        from nightfold.consolidate.batches import estimates
        from nightfold.consolidate.estimate import Forecast

        work = self._scope(first, last, user).work(self.home)
        return Forecast.of(self.settings, estimates(self.home, work).values())

    def inbox_waiting(self) -> int:
        from nightfold.ingest import inbox

        return len(inbox.waiting(self.home))

    def _scope(self, first: date | None, last: date | None, user: str | None) -> Scope:
        from nightfold.consolidate.scope import Scope

        _check_days(first, last)
        return Scope(first or date.min, last or date.max, self.home.find(user).key if user else None)

    def rebuild(
        self, user: str | None = None, *, sample: int | None = None, engine: str | None = None, model: str | None = None
    ) -> Rebuild:
        """Plans to read one user's messages again, a sample's or everybody's. Nothing happens until it is run."""
        from nightfold.admin.rebuild import Rebuild

        chosen = {"engine": engine or self.settings.engine, "model": model or self.settings.model}
        settings = self.settings.model_copy(update=chosen)
        if model and not settings.paid:
            raise InputError("the embedded engine takes no --model; add --engine openai")
        users = list(self.home.users())[:sample] if user is None else [self.home.user(user)]  # keys are in no order
        return Rebuild(self.home, settings, users, f"{user} {sample}")

    # Health

    def status(self, user: str | None = None) -> Status:
        """What is pending or failed, and why."""
        from nightfold.admin.status import status

        return status(self.home, self.home.find(user) if user else None)

    def user_statuses(self, users: Iterable[str]) -> list[UserStatus]:
        """A part of `status`, for a page of users."""
        from nightfold.admin.status import user_status

        return [user_status(user, self.home.pending.days_of(user.key)) for user in map(self.home.user, users)]

    def doctor(self, user: str | None = None, *, rewrite: bool = False) -> list[Finding]:
        """Checks stores, repos, indexes and the ledger against each other, and makes again whatever is derived."""
        from nightfold.admin.doctor import examine

        return list(examine(self.home, self.home.find(user) if user else None, rewrite=rewrite))


def _check_days(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise InputError(f"the first day, {first}, is after the last, {last}")
