"""A user's git repo. Commits are streamed to a staging ref first, so that nothing shows until all of them exist."""

import os
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

import git

MAIN, STAGING = "refs/heads/main", "refs/nightfold/staging"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
AUTHOR, ADDRESS = "nightfold", "nightfold@localhost"
MOST_PACKS = 30
_CONFIG = {
    "core.fsync": "committed,reference",
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,  # git looks for these two under ~/.config even without a global config
    "core.attributesFile": os.devnull,
    "core.fileMode": "false",
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "core.logAllRefUpdates": "false",
    "core.compression": "1",
    "fastimport.unpackLimit": "0",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgSign": "false",
    "log.showSignature": "false",
}


@dataclass(frozen=True)
class Commit:
    day: date
    message: str
    files: Mapping[str, str | None]  # None deletes


@dataclass(frozen=True)
class Revision:
    """A commit as the log shows it."""

    commit: str
    day: date | None  # None for a person's commit
    run: str | None
    subject: str


@dataclass(frozen=True)
class WorkTreeStatus:
    head: str | None
    branch: str
    changed: list[str]  # tracked, and not as committed
    untracked: list[str]


class Repo:
    def __init__(self, path: Path, git_dir: Path | None = None) -> None:
        self.path, self.git_dir = path, git_dir or path / ".git"
        self._git = git.Git(path)
        # The operator's own git settings, and a git command that may have started us, must not reach this repo.
        self._environment = {
            "GIT_DIR": str(self.git_dir),
            "GIT_COMMON_DIR": str(self.git_dir),
            "GIT_WORK_TREE": str(path),
            "GIT_INDEX_FILE": str(self.git_dir / "index"),
            "GIT_OBJECT_DIRECTORY": str(self.git_dir / "objects"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_PARAMETERS": "",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            # Without it, glibc hands zlib's buffers back to the kernel after each object, which doubles a long import.
            "MALLOC_TOP_PAD_": str(16 << 20),
            "GIT_CONFIG_COUNT": str(len(_CONFIG)),
            **{
                f"GIT_{who}_{what}": v
                for who in ("AUTHOR", "COMMITTER")
                for what, v in (("NAME", AUTHOR), ("EMAIL", ADDRESS))
            },
            **{f"GIT_CONFIG_KEY_{n}": key for n, key in enumerate(_CONFIG)},
            **{f"GIT_CONFIG_VALUE_{n}": value for n, value in enumerate(_CONFIG.values())},
        }

    def raw(self, *arguments: str, feed: Iterable[bytes] | None = None) -> bytes:
        # The file has no name, and lies in the user's folder: what is fed to git is their words.
        with tempfile.TemporaryFile(dir=self.path.parent) as stdin:
            stdin.writelines(feed or ())
            stdin.seek(0)
            options = {"istream": stdin, "stdout_as_string": False, "strip_newline_in_stdout": False}
            output: bytes = self._git.execute(["git", *arguments], env=self._environment, **options)  # type: ignore[call-overload]
        return output

    def run(self, *arguments: str) -> str:
        return self.raw(*arguments).decode(errors="replace").removesuffix("\n")

    def exists(self) -> bool:
        return (self.git_dir / "HEAD").exists()

    def create(self) -> None:
        """The least that git takes for a repo, without naming this machine's paths in it, as `git init` would here."""
        self.path.mkdir(exist_ok=True)
        for folder in ("objects/pack", "refs/heads"):
            (self.git_dir / folder).mkdir(parents=True, exist_ok=True)
        (self.git_dir / "config").write_text(
            "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tautocrlf = false\n"
        )
        (self.git_dir / "HEAD.new").write_text(f"ref: {MAIN}\n")
        (self.git_dir / "HEAD.new").replace(self.git_dir / "HEAD")

    def status(self) -> WorkTreeStatus:
        entries = self.run("status", "--porcelain=v2", "-z", "--branch", "--no-renames", "--untracked-files=all").split(
            "\0"
        )
        headers = dict(entry[2:].split(" ", 1) for entry in entries if entry.startswith("# "))
        return WorkTreeStatus(
            head=None if headers["branch.oid"] == "(initial)" else headers["branch.oid"],
            branch=headers["branch.head"],
            changed=[
                entry.split(" ", 8 if entry[0] == "1" else 10)[-1] for entry in entries if entry[:2] in ("1 ", "u ")
            ],
            untracked=[entry[2:] for entry in entries if entry.startswith("? ")],
        )

    def stage(self, parent: str | None, commits: Sequence[Commit]) -> list[str]:
        """Writes the commits, and returns their ids. `main` and the work tree stay as they are."""

        def data(text: str) -> bytes:
            content = text.encode()
            return b"data %d\n%s\n" % (len(content), content)

        def stream() -> Iterable[bytes]:
            yield f"reset {STAGING}\n{f'from {parent}' if parent else ''}\n".encode()
            for n, commit in enumerate(commits, 1):
                noon, who = (commit.day - date(1970, 1, 1)).days * 86400 + 43200, f"{AUTHOR} <{ADDRESS}>"
                yield f"commit {STAGING}\nmark :{n}\n".encode()
                yield f"author {who} {noon} +0000\ncommitter {who} {int(time.time())} +0000\n".encode()
                yield data(commit.message)
                for path, text in commit.files.items():
                    yield f"D {path}\n".encode() if text is None else f"M 100644 inline {path}\n".encode() + data(text)
                yield f"\nget-mark :{n}\n".encode()
            yield b"done\n"

        (self.git_dir / f"{STAGING}.lock").unlink(missing_ok=True)
        return self.raw("fast-import", "--done", "--force", "--quiet", feed=stream()).decode().split()

    def read(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """The files that exist at the commit."""
        found = self._blobs([f"{commit}:{path}" for path in paths if "\n" not in path])
        return {name.partition(":")[2]: content for name, content in found.items()}

    def read_all(self, commit: str, pattern: str) -> dict[str, bytes]:
        """The files whose paths match. For many it is faster than `read`, which has git walk a folder for each."""
        listed = (entry.split("\t", 1) for entry in self.run("ls-tree", "-r", "-z", commit).split("\0")[:-1])
        names = {path: details.split()[-1] for details, path in listed if fnmatchcase(path, pattern)}
        blobs = self._blobs(list(names.values()))
        return {path: blobs[name] for path, name in names.items() if name in blobs}

    def versions(self, commit: str, path: str, count: int) -> list[str]:
        """The texts that a file has had up to the commit, newest first."""
        commits = self.run("rev-list", f"--max-count={count}", commit, "--", path).split()
        return [blob.decode(errors="replace") for blob in self._blobs([f"{at}:{path}" for at in commits]).values()]

    def _blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        output, found, at = self.raw("cat-file", "--batch", feed=(f"{name}\n".encode() for name in names)), {}, 0
        for name in names:
            end = output.index(b"\n", at)
            header, at = output[at:end].split(), end + 1
            if header[-1].isdigit():
                if header[-2] == b"blob":
                    found[name] = output[at : at + int(header[-1])]
                at += int(header[-1]) + 1
        return found

    def paths(self, commit: str) -> list[str]:
        return self.run("ls-tree", "-r", "-z", "--name-only", commit).split("\0")[:-1]

    def differing(self, *commits: str) -> list[str]:
        """Between two commits, or between one and the work tree."""
        return self.run("diff", "--name-only", "-z", "--no-renames", *commits, "--").split("\0")[:-1]

    def descends(self, commit: str, ancestor: str) -> bool:
        try:
            return self.run("merge-base", commit, ancestor) == ancestor
        except git.GitCommandError:
            return False

    def log(self, commit: str, *arguments: str) -> list[Revision]:
        trailers = "%x1f".join(f"%(trailers:key={key},valueonly,separator=)" for key in ("Day", "Run"))
        found = self.run("log", "-z", f"--format=%H%x1f%ae%x1f{trailers}%x1f%s", commit, *arguments).split("\0")[:-1]
        return [
            Revision(name, date.fromisoformat(day) if day and author == ADDRESS else None, run or None, subject)
            for name, author, day, run, subject in (entry.split("\x1f", 4) for entry in found)
        ]

    def remotes(self) -> list[str]:
        return self.run("remote").split() if self.exists() else []

    def prune(self) -> None:
        """Deletes every object that no branch, tag or stash holds."""
        for log in ("HEAD", MAIN):
            (self.git_dir / "logs" / log).unlink(missing_ok=True)
        self.run("repack", "-a", "-d", "-q", "-n")
        self.run("prune")

    def unlock(self) -> None:
        """Only for after a crash of ours: removes the locks and half-written packs that it left."""
        for pattern in (
            "*.lock",
            "refs/*/*.lock",
            "objects/pack/tmp_*",
            "objects/pack/.tmp-*",
            "objects/pack/*.keep",
            "fast_import_crash_*",
        ):
            for left in self.git_dir.glob(pattern):
                left.unlink()

    def tidy(self) -> None:
        """Each `stage` leaves a pack. Merging them geometrically never rewrites the large old one for a small gain."""
        if sum(1 for _ in (self.git_dir / "objects" / "pack").glob("*.pack")) > MOST_PACKS:
            self.run("repack", "-d", "-q", "-n", "--geometric=2")
