"""Results kept under a digest of all that they were computed from."""

import hashlib
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from synct_gui import __version__
from synct_gui.core.files import atomic_path

Arrays = dict[str, Any]


class ArrayCache:
    """In memory, dropping the least recently used; and, if given a folder, on disk too."""

    def __init__(self, folder: Path | None = None, memory_bytes: float = 600e6) -> None:
        self._folder, self._budget = folder, memory_bytes
        self._entries: OrderedDict[str, Arrays] = OrderedDict()

    def find(self, *inputs: object) -> Arrays | None:
        """`inputs` are told apart by their repr."""
        key = _key(inputs)
        if key not in self._entries and self._folder:
            # A missing or damaged file is only a result to compute again.
            with (
                suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
                np.load(self._folder / f"{key}.npz") as file,
            ):
                self._remember(key, dict(file))
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def get(self, compute: Callable[[], Arrays], *inputs: object) -> Arrays:
        if (found := self.find(*inputs)) is not None:
            return found
        arrays = {name: np.asarray(value) for name, value in compute().items()}
        self._remember(_key(inputs), arrays)
        if self._folder:
            with atomic_path(self._folder / f"{_key(inputs)}.npz") as partial:
                np.savez(partial, allow_pickle=False, **arrays)
        return arrays

    def _remember(self, key: str, arrays: Arrays) -> None:
        self._entries[key] = arrays
        while (
            len(self._entries) > 1
            and sum(a.nbytes for entry in self._entries.values() for a in entry.values()) > self._budget
        ):
            self._entries.popitem(last=False)


def _key(inputs: tuple) -> str:
    return hashlib.sha256(repr((__version__, inputs)).encode()).hexdigest()[:32]
