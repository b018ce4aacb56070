"""Run a function in a process of its own: for libraries that hold the GIL, cannot be cancelled or keep their memory.

This is a plain subprocess, because multiprocessing would import the user's script again.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

import psutil

from synct_gui.core.errors import SynctError
from synct_gui.core.files import CACHE_VARIABLE, cache_folder
from synct_gui.core.progress import Progress

FROZEN_FLAG = "--child"
"""A standalone build has no Python of its own to call, so it starts itself with this."""
_POLL_S = 0.05


@dataclass(frozen=True)
class _Child:
    process: subprocess.Popen
    log: IO[bytes]


_EARLY: ContextVar[dict[str, _Child]] = ContextVar("early")


def _kill(process: subprocess.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for descendant in psutil.Process(process.pid).children(recursive=True):
            descendant.kill()
    process.kill()


@contextmanager
def _started(module: str, environment: Mapping[str, str]) -> Iterator[_Child]:
    """It imports the module, and waits for a call. Its temporary files go when it ends or is killed."""
    with tempfile.TemporaryDirectory(prefix="synct-") as folder, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, *([FROZEN_FLAG] if getattr(sys, "frozen", False) else ["-P", "-m", __name__])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, "TMPDIR": folder, CACHE_VARIABLE: str(cache_folder()), **environment},
        )
        try:
            assert process.stdin
            with suppress(BrokenPipeError):  # the call reports its death
                _send(process.stdin, module)
            yield _Child(process, log)
        finally:
            _kill(process)
            with suppress(BrokenPipeError), process:  # closes the pipes and reaps the process
                pass


@contextmanager
def started_early(module: str, environment: Mapping[str, str]) -> Iterator[None]:
    """The block's first call into this module finds it imported, which for torch takes seconds."""
    with _started(module, environment) as child:
        token = _EARLY.set({module: child})
        try:
            yield
        finally:
            _EARLY.reset(token)


def run_in_child(function: str, *arguments: Any, progress: Progress, environment: Mapping[str, str] = {}) -> Any:
    """Call `module:name` as name(*arguments, progress)."""
    module, name = function.split(":")
    early = _EARLY.get({}).pop(module, None)
    with nullcontext(early) if early else _started(module, environment) as child:
        messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        relay = Thread(target=_relay, args=(child.process, (name, arguments), messages))
        relay.start()
        try:
            return _outcome(messages, progress, child.log)
        finally:
            _kill(child.process)
            relay.join()


def _relay(child: subprocess.Popen, request: Any, messages: SimpleQueue) -> None:
    assert child.stdin and child.stdout
    try:
        _send(child.stdin, request)
        while True:
            messages.put(pickle.load(child.stdout))
    except (EOFError, OSError, pickle.UnpicklingError):
        messages.put(("died", None))


def _outcome(messages: SimpleQueue, progress: Progress, log: IO[bytes]) -> Any:
    while True:
        progress.check()
        try:
            kind, content = messages.get(timeout=_POLL_S)
        except Empty:
            continue
        if kind == "progress":
            progress.report(*content)
        elif kind == "result":
            return content
        elif kind == "error":
            raise content
        else:
            log.seek(0)
            lines = log.read().decode(errors="replace").strip().splitlines() or ["it may have run out of memory"]
            raise SynctError(f"{progress.label or 'A background step'} stopped unexpectedly: {lines[-1]}")


def _send(stream: IO[bytes], message: Any) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def serve() -> None:
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the channel
    module = import_module(pickle.load(sys.stdin.buffer))
    name, arguments = pickle.load(sys.stdin.buffer)
    Thread(target=_exit_with_parent, daemon=True).start()
    progress = Progress(lambda *report: _send(channel, ("progress", report)))
    try:
        _send(channel, ("result", getattr(module, name)(*arguments, progress)))
    except SynctError as error:
        _send(channel, ("error", error))


if __name__ == "__main__":
    serve()
