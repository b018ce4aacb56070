"""Shipped resources, validated data files, and writes that never leave half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, ValidationError

from synct_gui.core.errors import InputError

MAX_RECORD_BYTES = 5_000_000


class Record(BaseModel):
    """Frozen, checked values that compare by content."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build from a user's values, with a message that names the one at fault."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(_describe(error)) from None

    def changed(self, **values: Any) -> Self:
        return self.checked(**{**dict(self), **values})


Loaded = TypeVar("Loaded", bound=Record)


def _describe(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return ": ".join(filter(None, (place, first["msg"].removeprefix("Value error, "))))


def resource(*parts: str) -> Path:
    return Path(str(files("synct_gui.resources").joinpath(*parts)))


def catalogue(folder: str) -> list[str]:
    return sorted(path.stem for path in resource(folder).glob("*.json"))


def load_record(kind: type[Loaded], folder: str, name_or_path: str | Path) -> Loaded:
    """A record from the shipped catalogue in `folder`, or from the user's own JSON file."""
    name = str(name_or_path).lower()
    path = resource(folder, f"{name}.json") if name in catalogue(folder) else Path(name_or_path)
    if not path.is_file():
        raise InputError(f"{name_or_path}: not a file, nor one of the {folder}: {', '.join(catalogue(folder))}.")
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_RECORD_BYTES // 10**6} MB.")
    try:
        return kind.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        raise InputError(f"{path}: {_describe(error)}") from None
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 text ({error}).") from None


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A name with the same ending to write to, which replaces `path` once the block succeeds."""
    partial = path.with_name(f".{uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from None


def require_writable(folder: Path) -> None:
    """Refuse an output folder before the long work, not after it."""
    existing = next(parent for parent in (folder.absolute(), *folder.absolute().parents) if parent.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: is a file, where a folder is needed.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{existing}: this folder cannot be written to.")
