"""The files at a path, zipped or compressed ones too. Nothing is unpacked onto the disk, and nothing changed."""

import bz2
import gzip
import io
import lzma
import os
import sqlite3
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from nightfold.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD = 256 * 1024  # bytes by which a format is recognised, unless its first records are longer
LONGEST_RECORD = 64_000_000  # one line, or one conversation of an export
LARGEST_UNPACKED, HIGHEST_RATIO, DEEPEST_ZIP = 50_000_000_000, 300, 3
EXPORT_MARK = "<!-- nightfold export -->"
SIDECARS = "-wal", "-shm", "-journal"  # SQLite's

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
_DAMAGED = zlib.error, zstd.ZstdError, lzma.LZMAError
# What reading a damaged or locked file raises. zipfile has RuntimeError for a password and for unknown compression.
UNREADABLE = OSError, EOFError, UnicodeError, RuntimeError, zipfile.BadZipFile, sqlite3.Error, *_DAMAGED
_DOWNLOADING = ".part", ".partial", ".crdownload", ".download", ".tmp", "~"


@dataclass(eq=False)
class File:
    path: Path  # in a zip: the zip's path, then the name inside it
    size: int
    archive: zipfile.ZipFile | None = None
    member: str = ""
    position: int = 0  # bytes read, up to the end of the record at hand
    line: int | None = None  # where that record starts
    decompress: Callable[[IO[bytes]], IO[bytes]] | None = None
    head_size: int = HEAD
    opener: Callable[[], IO[bytes]] | None = None  # for one that is not read from its path

    @property
    def share(self) -> float:
        """How much of the file on disk has been read."""
        own = min(1, self.position / (self.size or 1))
        if not self.archive:
            return own
        member, last = self.archive.getinfo(self.member), self.archive.infolist()[-1]
        return (member.header_offset + own * member.compress_size) / (last.header_offset + last.compress_size or 1)

    @cached_property
    def name(self) -> str:
        return os.fsencode(self.path).decode(errors="replace")

    @property
    def plain_path(self) -> Path:
        """As it was before it was compressed."""
        compressed = self.decompress and self.path.suffix in (".zst", ".zstd", ".gz", ".xz", ".bz2")
        return self.path.with_suffix("") if compressed else self.path

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as opened:
            stream = opened.enter_context(self._open_packed())
            yield opened.enter_context(self.decompress(stream)) if self.decompress else stream

    def _open_packed(self) -> IO[bytes]:
        if self.archive:
            return self.archive.open(self.member)
        return self.opener() if self.opener else self.path.open("rb")

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        with self.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            yield text

    def lines(self) -> Iterator[str]:
        with self.text() as stream:
            while line := stream.readline(LONGEST_RECORD):
                if len(line) == LONGEST_RECORD:
                    raise InputError(f"a line is longer than {LONGEST_RECORD:,} characters")
                self.position += len(line)
                yield line
        self.position = 0

    @cached_property
    def head(self) -> str:
        with self.open() as stream:
            return stream.read(self.head_size).decode("utf-8-sig", errors="replace")

    def widen_head(self) -> bool:
        """Whether there was more to take."""
        if self.head_size >= min(self.size, LONGEST_RECORD):
            return False
        self.head_size *= 16
        del self.head
        return True

    def near(self, name: str) -> "File | None":
        """The file at a path relative to this one's folder."""
        path = Path(os.path.normpath(self.path.parent / name))
        if not self.archive:
            return File(path, path.stat().st_size) if path.is_file() else None
        member = Path(os.path.normpath(Path(self.member).parent / name)).as_posix()
        found = self.archive.NameToInfo.get(member)
        return File(path, found.file_size, self.archive, member) if found else None

    def names_under(self, folder: str) -> list[str]:
        """What is in a folder beside this file."""
        if not self.archive:
            return [path.name for path in (self.path.parent / folder).glob("*")]
        start = f"{(Path(self.member).parent / folder).as_posix()}/"
        return [name.removeprefix(start).split("/")[0] for name in self.archive.namelist() if name.startswith(start)]

    @property
    def is_zip(self) -> bool:
        return self.head.startswith("PK\x03\x04") and not self.path.name.endswith((".docx", ".xlsx", ".pptx"))

    @property
    def is_binary(self) -> bool:
        return self.head[:1000].count("\0") > 3

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith("PAR1")

    @property
    def is_database(self) -> bool:
        return self.head.startswith("SQLite format 3\0")

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        if self.archive or self.decompress:
            raise InputError("a database cannot be read while it is zipped or compressed; unpack it first")
        if self.opener:
            raise InputError("a database is read from its own file; save it, and import that")
        # Recent rows can be in the WAL alone. Without one, `immutable` keeps SQLite from making files beside it.
        path = self.path.resolve()
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as db:
            db.row_factory = sqlite3.Row
            yield db

    @cached_property
    def tables(self) -> set[str]:
        if not self.is_database:
            return set()
        with self.database() as db:
            return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}


def is_passed_over(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) or name.endswith(_DOWNLOADING + SIDECARS) or name == "node_modules"


def can_list(path: Path) -> bool:
    """A folder that is closed to us counts as a file, so that reading it fails in its own name and stops no other."""
    return path.is_dir() and os.access(path, os.R_OK | os.X_OK)


def on_disk(path: Path) -> Iterator[Path]:
    """The file itself, or those under a folder. Links to folders are not followed."""
    if not can_list(path):
        yield path
        return
    for inside in sorted(path.iterdir()):
        if not is_passed_over(inside.name) and (inside.is_file() or (inside.is_dir() and not inside.is_symlink())):
            yield from on_disk(inside)


def _check_unpacked(size: int, packed: File) -> None:
    if size > min(LARGEST_UNPACKED, max(LONGEST_RECORD, HIGHEST_RATIO * packed.size)):
        raise InputError(
            f"it unpacks to {size:,} bytes or more; the limit is {HIGHEST_RATIO} times its size, "
            f"and {LARGEST_UNPACKED:,} bytes. Unpack it yourself, and import that"
        )


def decompressed(file: File) -> File:
    """The file itself, or the text that it holds compressed."""
    with file.open() as stream:
        start = stream.read(8)
    decompress = next((opener for mark, opener in _DECOMPRESSORS.items() if start.startswith(mark)), None)
    if not decompress:
        return file
    inside = replace(file, decompress=decompress)
    if not inside.is_binary:
        inside.size = 0
        with inside.open() as stream:
            while chunk := stream.read(1 << 20):
                inside.size += len(chunk)
                _check_unpacked(inside.size, file)
    return inside


def zstd_record(packed: bytes) -> bytes:
    decompressor = zstd.ZstdDecompressor()
    with suppress(zstd.ZstdError):
        record = decompressor.decompress(packed, LONGEST_RECORD)
        if decompressor.eof:
            return record
    raise InputError(f"a compressed record is damaged, or unpacks to more than {LONGEST_RECORD:,} bytes")


def unpacked(file: File, depth: int = 1) -> Iterator[File]:
    """The file itself, or those in a zip, each to be read before the next is asked for."""
    if not file.is_zip:
        yield file
        return
    if depth > DEEPEST_ZIP:
        raise InputError(f"zips are nested more than {DEEPEST_ZIP} deep")
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        _check_unpacked(sum(member.file_size for member in archive.infolist()), file)
        for member in archive.infolist():
            name = member.filename.lstrip("/")
            if not member.is_dir() and not any(map(is_passed_over, Path(name).parts)):
                yield from unpacked(File(file.path / name, member.file_size, archive, member.filename), depth + 1)
