"""Shipped resources, validated data files, and writes that never leave half a file."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from synct_gui.core.errors import InputError

MAX_TEXT_BYTES = 5_000_000
CACHE_VARIABLE = "SYNCT_CACHE"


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


_adapter: Any = cache(TypeAdapter)


def validated[Checked](kind: type[Checked], values: dict[str, Any]) -> Checked:
    """As `Record.checked`, for a dataclass."""
    try:
        return _adapter(kind).validate_python(values)
    except ValidationError as error:
        raise InputError(_describe(error)) from None


def _describe(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    if first["type"] == "unexpected_keyword_argument":
        return f"There is no option called {place}."
    return ": ".join(filter(None, (place, first["msg"].removeprefix("Value error, "))))


def resource(*parts: str) -> Path:
    return Path(str(files("synct_gui.resources").joinpath(*parts)))


@cache
def cache_folder() -> Path:
    """The user's; or, where the home is read-only too, a private one among the temporary files."""
    from platformdirs import user_cache_path

    spare = Path(tempfile.gettempdir(), f"synct-cache-{hashlib.sha256(os.fsencode(Path.home())).hexdigest()[:12]}")
    for folder in (Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("synct")), spare):
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # Numba runs what it finds here, so another user's folder will not do.
            if os.access(folder, os.W_OK) and (os.name == "nt" or folder.stat().st_uid == os.getuid()):
                return folder
    return Path(tempfile.mkdtemp(prefix="synct-cache-"))


def make_private(folder: Path) -> None:
    """For a folder that lists the names of scans, which often identify a patient."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)


def catalogue(folder: str) -> list[str]:
    return sorted(path.stem for path in resource(folder).glob("*.json"))


def load_record[Loaded: Record](kind: type[Loaded], folder: str, name_or_path: str | Path) -> Loaded:
    """A record from the shipped catalogue in `folder`, or from the user's own JSON file."""
    name = str(name_or_path).lower()
    path = resource(folder, f"{name}.json") if name in catalogue(folder) else Path(name_or_path)
    if not path.is_file():
        raise InputError(f"{name_or_path}: not a file, nor one of the {folder}: {', '.join(catalogue(folder))}.")
    return parse_record(kind, read_text(path), path)


def parse_record[Loaded: Record](kind: type[Loaded], text: str | bytes, source: Path) -> Loaded:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{source}: {_describe(error)}") from None


def read_text(path: Path, limit_bytes: int = MAX_TEXT_BYTES) -> str:
    try:
        if path.stat().st_size > limit_bytes:
            raise InputError(f"{path}: larger than the limit of {limit_bytes // 10**6} MB for a text file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A name with the same ending to write to, which replaces `path` once the block succeeds."""
    partial = path.with_name(f".{uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if partial.is_file():
                with partial.open("r+b") as written:
                    os.fsync(written)
            partial.replace(path)
        finally:
            shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from None


def require_writable(folder: Path) -> None:
    """Refuse an output folder before the long work, not after it."""
    existing = next(parent for parent in (folder.absolute(), *folder.absolute().parents) if parent.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: is a file, where a folder is needed.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{existing}: this folder cannot be written to.")
