"""Gives each of a user's repos a name of its own, though their folders may have the same one."""

from pathlib import PureWindowsPath

from nightfold.model import short_hash
from nightfold.storage.store import Store


def project_name(store: Store, project: str, *, claim: bool = False) -> str:
    """A name stays as it is. An absolute path gives its shortest ending that no other folder has: shop, work/shop.

    Whoever writes under the name must `claim` it, inside a transaction.
    """
    path = PureWindowsPath(project)  # takes either kind of slash
    if not (path.root and path.name):
        return project
    folder, owners = short_hash(path.as_posix()), store.project_owners
    endings = ("/".join(path.parts[n:]) for n in range(len(path.parts) - 1, 0, -1))
    name = next((name for name in endings if owners.get(short_hash(name), folder) == folder), path.as_posix())
    if claim and short_hash(name) not in owners:
        store.project_owners = owners | {short_hash(name): folder}
    return name
