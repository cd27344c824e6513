"""What must be true of the files that a commit writes."""

from collections.abc import Iterator, Mapping

from nightfold.notes.checks import faults
from nightfold.redact import redact
from nightfold.storage import journal
from nightfold.storage.index import Index
from nightfold.storage.store import Store


def failed_checks(files: Mapping[str, str], store: Store, index: Index) -> Iterator[tuple[str, str]]:
    """Each check that a file fails, with its path."""
    yield from faults(files, lambda path: bool(index.owner_of(path)), index.repo_settings)
    for path in (path for path in files if path.startswith(journal.DAYS)):
        observations = index.observations_on(day := journal.day_of(path))
        said = {m.key: m.text for m in store.messages_by_key(s.key for o in observations for s in o.sources)}
        if not all(all(s.key in said for s in o.sources) and o.quote in said[o.sources[0].key] for o in observations):
            yield "evidence_resolves", path
        remarks = [remark.text for digest in index.digests(day) for remark in digest.remarks]
        if any(redact(text) != text for text in [*(t for o in observations for t in (o.text, o.amended)), *remarks]):
            yield "no_secrets", path  # every note is rendered from these texts
