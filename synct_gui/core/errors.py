"""Errors whose message is meant for the user."""


class SynctError(Exception):
    """A failure with a known cause, shown as one message and no traceback."""


class InputError(SynctError):
    """A file or a setting cannot be used."""


class SimulationError(SynctError):
    """A wave solve gave no result that can be trusted."""


class Cancelled(SynctError):
    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)
