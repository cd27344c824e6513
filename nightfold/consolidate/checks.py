"""What must be true of the files that a commit writes."""

from collections.abc import Collection, Iterator, Mapping

from nightfold.consolidate.steps import Step
from nightfold.errors import CheckError
from nightfold.notes.checks import faults
from nightfold.redact import redact
from nightfold.storage import journal
from nightfold.storage.index import Index
from nightfold.storage.store import Store


def failed_checks(
    files: Mapping[str, str], store: Store, index: Index, among: Collection[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Each check that a file fails, with its path. `among` has the ids of the only observations to check."""
    yield from faults(files, index.has_files, index.repo_settings)
    for path in (path for path in files if path.startswith(journal.DAYS)):
        day = journal.day_of(path)
        observations = [o for o in index.observations_on(day) if among is None or o.id in among]
        said = {m.key: m.text for m in store.messages_by_key(s.key for o in observations for s in o.sources)}
        if not all(all(s.key in said for s in o.sources) and o.quote in said[o.sources[0].key] for o in observations):
            yield "evidence_resolves", path
        remarks = [remark.text for digest in index.digests(day) for remark in digest.remarks] if among is None else []
        if any(redact(text) != text for text in [*(t for o in observations for t in (o.text, o.amended)), *remarks]):
            yield "no_secrets", path  # every note is rendered from these texts


def fault_of(step: Step, store: Store, index: Index) -> CheckError | None:
    """Why a commit may not land. What git holds already is left to `doctor`, so that it never blocks its own cure."""
    written = {path: text for path, text in step.commit.files.items() if text}
    if not (failed := list(failed_checks(written, store, index, step.arrived))):
        return None
    listed = ", ".join(f"{path} fails the check {check}" for check, path in failed[:5])
    return CheckError(f"{step.commit.day} was not committed: {listed}", sorted({check for check, _ in failed}))
