"""Files that are not read from a path: a bucket's objects, and standard input."""

import io
import os
import posixpath
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import fsspec

from nightfold.errors import InputError
from nightfold.ingest.formats.files import File, is_passed_over
from nightfold.ingest.sources.source import LogSource

STANDARD_INPUT = Path("standard input")
BLOCK = 1 << 20  # bytes fetched at once


@dataclass(eq=False, kw_only=True)
class StoredObject(File):
    url: str
    version: str  # changes whenever the content does
    beside: Mapping[str, "StoredObject"] = field(repr=False)  # all of the source's objects, by path

    @cached_property
    def name(self) -> str:
        return self.url

    def near(self, name: str) -> File | None:
        return self.beside.get(posixpath.normpath(self.path.parent / name))

    def names_under(self, folder: str) -> list[str]:
        start = f"{self.path.parent / folder}/"
        return [path.removeprefix(start).split("/")[0] for path in self.beside if path.startswith(start)]


def list_objects(source: LogSource) -> list[StoredObject]:
    """The object that the URL names, or those under it. Credentials and endpoint come from the AWS_* variables."""
    scheme = "s3://" if source.scheme == "s3" else ""
    try:
        system, root = fsspec.url_to_fs(source.url, use_listings_cache=False, skip_instance_cache=True)
        listing = system.find(root, detail=True)
        if not listing and not system.exists(root.split("/")[0] if scheme else root):
            raise InputError("there is no such bucket" if scheme else "there is no such file or folder")
    except ImportError:
        raise InputError("s3:// needs the extra: pip install 'nightfold[s3]'") from None
    except InputError:
        raise
    except Exception as error:  # s3fs passes on botocore's and aiohttp's own errors
        raise InputError(f"it cannot be listed: {error}") from None

    def opener(key: str) -> IO[bytes]:
        return io.BufferedReader(_Ranges(partial(_fetch, system, key), listing[key]["size"]), BLOCK)

    found: dict[str, StoredObject] = {}
    for key, details in sorted(listing.items()):
        if not key.endswith("/") and not any(map(is_passed_over, key.removeprefix(root).split("/"))):
            path, version = Path(scheme + key), f"{details['size']} {details.get('ETag') or details.get('mtime')}"
            found[str(path)] = StoredObject(
                path, details["size"], opener=partial(opener, key), url=scheme + key, version=version, beside=found
            )
    return list(found.values())


def _fetch(system: Any, key: str, start: int, end: int) -> bytes:
    try:
        return bytes(system.cat_file(key, start=start, end=end))
    except Exception as error:
        raise OSError(error) from None


class _Ranges(io.RawIOBase):
    """A stream with a position of its own, so that a log can be open several times at once."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._position = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._size, self._position + len(buffer))
        chunk = self._fetch(self._position, end) if self._position < end else b""
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)


@contextmanager
def spooled(stream: IO[bytes], folder: Path) -> Iterator[File]:
    """A log is read more than once. Its copy has no name on disk, so it is gone even if the process is killed."""
    with TemporaryFile(dir=folder) as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        size = copy.tell()

        def fetch(start: int, end: int) -> bytes:
            return os.pread(copy.fileno(), end - start, start)

        yield File(STANDARD_INPUT, size, opener=lambda: io.BufferedReader(_Ranges(fetch, size), BLOCK))
