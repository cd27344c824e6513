"""Imports what is new in a source, and remembers how far it has read."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import IO

import msgspec

from nightfold.errors import InputError
from nightfold.ingest.formats.items import Answers, day_in
from nightfold.ingest.importer import Import, Report
from nightfold.ingest.sources.source import LogSource
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import Home

Versions = dict[str, str]  # of each day or object that is wholly stored


class SourceFailure(msgspec.Struct, frozen=True):
    key: str
    cause: str
    generic: str  # the cause without anybody's words
    whole: bool  # nothing could be read


def import_stream(home: Home, stream: IO[bytes], answers: Answers) -> Report:
    from nightfold.ingest.sources.streams import spooled

    home.create()
    with spooled(stream, home.path) as file:
        job = Import(home, file.path, answers)
        job.files = lambda: [replace(file)]
        job.read(file)
        return job.finish().report


def import_source(
    home: Home,
    source: LogSource,
    answers: Answers,
    first: date = date.min,
    last: date = date.max,
    *,
    again: bool = False,
    unattended: bool = False,
) -> Report:
    """A day or object with a bad record is reported, and is read again the next time. `again` reads them all.

    Raises InputError if the source as a whole cannot be read. Its message holds no password and nobody's words.
    """
    home.create()
    key = home.opaque(
        repr([source.name, source.query, sorted(source.columns.items()), answers.user, answers.me, answers.format])
    )
    record, versions = home.path / "sources" / key, Versions()
    with home.lock(f"source-{key}"):
        with suppress(FileNotFoundError):
            versions = msgspec.json.decode(record.read_bytes(), type=Versions)
        job = Import(home, Path(source.name), replace(answers, columns=source.columns), unattended=unattended)
        job.report.path = source.name
        try:
            read = _read_table if source.is_database else _read_objects
            versions |= read(job, source, {} if again else versions, first, last)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
        report = job.finish(resumed=True).report
        _save(record, versions)  # only now is all that was read stored
    return report


def import_followed(home: Home, source: LogSource, first: date = date.min, last: date = date.max) -> Report:
    """For the source that the home's runs follow. `status` and the checks show its failure for as long as it lasts."""
    try:
        report = import_source(home, source, Answers(), first, last, unattended=True)
        generic, whole = f"{report.failed} of its records cannot be read; the rest are stored", False
    except InputError as error:
        report, generic, whole = Report(source.name, failed=1, faults=[str(error)]), str(error), True
    if report.failed:
        _save(
            _failure_file(home), SourceFailure(home.opaque(source.name), "; ".join(report.faults[:5]), generic, whole)
        )
    elif (earlier := source_failure(home)) and (earlier.whole or (first, last) == (date.min, date.max)):
        _failure_file(home).unlink(missing_ok=True)
    return report


def source_failure(home: Home) -> SourceFailure | None:
    with suppress(FileNotFoundError):
        return msgspec.json.decode(_failure_file(home).read_bytes(), type=SourceFailure)
    return None


def _failure_file(home: Home) -> Path:
    return home.path / "sources" / "failure"


def _save(file: Path, record: object) -> None:
    file.parent.mkdir(exist_ok=True)
    write_atomically(file, msgspec.json.encode(record))


def _read_table(job: Import, source: LogSource, versions: Versions, first: date, last: date) -> Versions:
    from nightfold.ingest.sources.database import open_table

    job.report.formats.append("table")
    faulty = set()
    with open_table(source) as table:
        if not (table.names_users or job.answers.user):
            raise InputError("it does not say whose memory it is for; pass --user, or --column user=NAME")
        groups = table.groups(first, last)
        for where in table.changed(groups, versions):
            for key, item in table.items(where, job.answers):
                if not job.take(job.owned(item, None), source.name):
                    faulty.add(key)
    return {group.key: group.version for group in groups if group.key not in faulty}


def _read_objects(job: Import, source: LogSource, versions: Versions, first: date, last: date) -> Versions:
    from nightfold.ingest.sources.streams import list_objects

    objects, read = list_objects(source), Versions()
    if not objects and not versions:
        raise InputError("there are no files in it")
    job.files = lambda: map(replace, objects)
    for file in objects:
        key, day = job.home.opaque(file.url), day_in(file.url.removeprefix(source.url))
        if versions.get(key) != file.version and (not day or first <= day <= last):
            failed = job.report.failed
            job.read(replace(file))
            if job.report.failed == failed:
                read[key] = file.version
    return read
