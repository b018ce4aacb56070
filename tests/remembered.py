"""Many tests need the same sCT, registration, masks or meshes. Each is made once in a run, or once by a worker.

That work, and a study's subjects, stay in the worker's process, since a child takes seconds to import torch or ANTs.
"""

import hashlib
import os
import pickle
from contextlib import nullcontext
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from synct_gui.core.child import run_in_child, started_early
from synct_gui.core.files import atomic_path, file_digest
from synct_gui.core.volume import Volume
from synct_gui.gui.views import skull_meshes
from synct_gui.imaging.masks import find_anatomy
from synct_gui.imaging.registration import _REPEATABLE
from synct_gui.study import scheduling

_KEPT = 8


def _identity(value):
    match value:
        case Volume():
            return value.digest
        case np.ndarray():
            return Volume(value, np.eye(4)).digest
        case Path():
            return file_digest(value)
        case list() | tuple():
            return [_identity(each) for each in value]
    return repr(value)


def _run_here(function, *arguments, progress, environment=None):
    module, name = function.split(":")
    return getattr(import_module(module), name)(*arguments, progress)


@pytest.fixture(scope="session", autouse=True)
def _remembering(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def remembered(function, *arguments, progress, **options):
        path = folder / hashlib.sha256(repr(_identity([function, *arguments])).encode()).hexdigest()
        if not path.exists():
            found = _run_here(function, *arguments, progress=progress, **options)
            with atomic_path(path) as partial:
                partial.write_bytes(pickle.dumps(found))
        return pickle.loads(path.read_bytes())

    anatomies = {}

    def anatomy_of(ct, progress):
        anatomies[ct.digest] = anatomies.pop(ct.digest, None) or find_anatomy(ct, progress)
        if len(anatomies) > _KEPT:
            del anatomies[next(iter(anatomies))]
        return anatomies[ct.digest]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("synct_gui.planner.cases.find_anatomy", anatomy_of)
        patch.setattr(skull_meshes, "_Meshes", lru_cache(_KEPT)(skull_meshes._Meshes))
        for name, value in _REPEATABLE.items():
            patch.setenv(name, value)
        _run_children_with(remembered, patch)
        patch.setattr(scheduling, "run_in_child", _run_here)
        patch.setattr(scheduling, "_MOST_WORKERS", 1)
        patch.setattr("synct_gui.sct.synthesis.started_early", lambda *_: nullcontext())
        yield


@pytest.fixture
def afresh(monkeypatch):
    """In a child, for a test of the work itself: that it repeats exactly, or can be cancelled."""
    _run_children_with(run_in_child, monkeypatch)
    monkeypatch.setattr(scheduling, "run_in_child", run_in_child)
    monkeypatch.setattr("synct_gui.sct.synthesis.started_early", started_early)


def _run_children_with(runner, patch):
    for module in ("synct_gui.sct.synthesis", "synct_gui.imaging.registration"):
        patch.setattr(f"{module}.run_in_child", runner)
