"""Keeps NumPy on one thread during a search. Its products are small, and waiting for a busy core costs far more."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy  # noqa: F401 - the controller finds only the libraries that are loaded
from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit is the whole process's, so it is set when the first search starts and lifted when the last one ends."""

    def __init__(self) -> None:
        self._blas, self._lock = ThreadpoolController().select(user_api="blas"), Lock()
        self._holders, self._limit = 0, ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(self._blas.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


single_threaded = _SharedLimit().hold
