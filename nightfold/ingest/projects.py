"""Finds the top of the project that holds a working folder, so that an agent's logs and its hooks agree on it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

_HOME = re.compile(r"(?:[A-Za-z]:)?/(?:(?:home|Users)/[^/]+|root)?")


def project_root(folder: str | Path | None, roots: Iterable[str] = ()) -> str | None:
    """The path of the git repo that holds the folder, else the folder's own. A home folder is no project.

    `roots` are folders that a log shows to be the top of a project. They serve where the repo is not on this machine.
    """
    if not folder:
        return None
    with suppress(OSError, ValueError):
        if Path(folder).is_absolute() and (repo := _repo_root(Path(os.path.realpath(folder)))):
            return repo.as_posix()
    path = PureWindowsPath(folder)  # takes either kind of slash
    above = (root for root in map(PureWindowsPath, roots) if path.is_relative_to(root) and not _is_home(root))
    top = next(above, path)
    return top.as_posix() if top.name and not _is_home(top) else None


def _is_home(folder: Path | PureWindowsPath) -> bool:
    return bool(_HOME.fullmatch(folder.as_posix())) or folder.as_posix() == Path.home().as_posix()


def _repo_root(folder: Path) -> Path | None:
    top = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)
    if not top or _is_home(top):  # a repo of dotfiles does not hold every folder under it
        return None
    if (top / ".git").is_file():
        link = (top / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        git_folder = Path(os.path.realpath(top / link))
        if git_folder.parent.name == "worktrees":  # a linked work tree belongs to the repo that it was added to
            common = git_folder.parent.parent
            return common.parent if common.name.startswith(".") else common.with_name(common.name.removesuffix(".git"))
    return top
