"""Errors whose message is meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class SynctError(Exception):
    """A failure with a known cause, shown as one message and no traceback."""


class InputError(SynctError):
    """A file or a setting cannot be used."""


class SimulationError(SynctError):
    """A wave solve gave no result that can be trusted."""


class Cancelled(SynctError):
    def __init__(self, message: str = "Cancelled. Nothing was changed.") -> None:
        super().__init__(message)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file or subject at fault before any message from the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {str(error).removeprefix(f'{source}: ')}") from None
