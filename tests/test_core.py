import threading
import time

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from synct_gui.core import morphology, transforms
from synct_gui.core.cache import ArrayCache
from synct_gui.core.child import run_in_child
from synct_gui.core.errors import Cancelled, InputError, SynctError
from synct_gui.core.files import atomic_path
from synct_gui.core.parallel import THREADS_VARIABLE, parallel_map, spans
from synct_gui.core.progress import Progress
from synct_gui.core.sampling import CUBIC, LINEAR, resample
from synct_gui.core.volume import Grid, Volume


@given(st.integers(0, 1000), st.tuples(*[st.floats(0.4, 3)] * 3))
def test_distances_equal_scipys_up_to_the_limit(seed, spacing):
    mask = np.random.default_rng(seed).random((13, 9, 17)) < 0.01
    mask[0, 0, 0] = True
    expected = np.minimum(ndimage.distance_transform_edt(~mask, spacing), 7.0)
    np.testing.assert_allclose(morphology.distance_to(mask, spacing, 7.0), expected, atol=1e-4)


@pytest.mark.parametrize("order", [LINEAR, CUBIC])
def test_resampling_equals_scipys(order):
    data = np.random.default_rng(0).normal(size=(20, 22, 24)).astype(np.float32)
    grid = Grid((8, 8, 8), transforms.affine([[0.7, 0.2, 0], [-0.2, 0.7, 0.1], [0, 0, 1.1]], (5.2, 7.3, 6.1)))
    expected = ndimage.map_coordinates(data, np.moveaxis(grid.points_mm(), -1, 0), order=order, mode="nearest")
    np.testing.assert_allclose(resample(Volume(data, np.eye(4)), grid, order).data, expected, atol=2e-3)


@given(st.integers(0, 500), st.integers(1, 100))
def test_spans_cover_a_range_once(length, longest):
    parts = spans(length, longest)
    assert [n for part in parts for n in range(part.start, part.stop)] == list(range(length))
    assert all(part.stop - part.start <= longest for part in parts)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "plan.txt"
    path.write_text("old")
    with pytest.raises(InputError, match="No space"), atomic_path(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_cache_computes_once_and_survives_a_damaged_file(tmp_path):
    calls = []

    def compute():
        calls.append(1)
        return {"value": np.arange(3)}

    for _ in range(2):
        assert ArrayCache(tmp_path).get(compute, "a", 1.5)["value"].tolist() == [0, 1, 2]
    assert len(calls) == 1
    next(tmp_path.iterdir()).write_bytes(b"PK broken")
    ArrayCache(tmp_path).get(compute, "a", 1.5)
    ArrayCache(tmp_path).get(compute, "a", 1.6)
    assert len(calls) == 3


def sleep_after_reporting(progress):
    progress.report(0.5, "asleep")
    time.sleep(600)


def die(_progress):
    raise RuntimeError("no luck")


def test_a_cancelled_child_is_killed():
    cancelled, before = threading.Event(), psutil.Process().children()
    with pytest.raises(Cancelled):
        run_in_child(
            "tests.test_core:sleep_after_reporting",
            progress=Progress(lambda *_: cancelled.set(), cancelled),
            environment={"PYTHONPATH": "."},
        )
    assert psutil.Process().children() == before


def test_a_child_that_dies_says_why():
    with pytest.raises(SynctError, match="no luck"):
        run_in_child("tests.test_core:die", progress=Progress(), environment={"PYTHONPATH": "."})


@given(st.integers(0, 10_000))
def test_dilation_and_components_are_scipys(seed):
    random = np.random.default_rng(seed)
    shape, spacing, radius = random.integers(1, (12, 12, 150)), random.uniform(0.5, 2, 3), random.uniform(0, 8)
    sparse, dense = random.random(shape) < 0.01, random.random(shape) < random.uniform(0, 0.7)
    near = ndimage.distance_transform_edt(~sparse, spacing) <= radius + 1e-3 if sparse.any() else sparse
    np.testing.assert_array_equal(morphology.dilated(sparse, spacing, radius), near)
    labels, _ = ndimage.label(dense)
    largest = dense & (labels == np.bincount(labels[dense], minlength=1).argmax())
    np.testing.assert_array_equal(morphology.largest_component(dense), largest)
    np.testing.assert_array_equal(morphology.components_meeting(dense, sparse), dense & np.isin(labels, labels[sparse]))
    filled = np.stack([ndimage.binary_fill_holes(dense[..., k]) for k in range(shape[2])], axis=-1)
    np.testing.assert_array_equal(morphology.filled_slices(dense), filled)


def test_parallel_work_keeps_its_order_raises_the_first_error_and_stops_when_cancelled(monkeypatch):
    monkeypatch.setenv(THREADS_VARIABLE, "3")
    together, stop, done = threading.Barrier(3, timeout=20), threading.Event(), []
    assert sorted(parallel_map(lambda _: together.wait(), range(3))) == [0, 1, 2]
    assert parallel_map(lambda n: parallel_map(abs, [-n, n]), range(40)) == [[n, n] for n in range(40)]

    def fail(index):
        together.wait()
        raise ValueError(index)

    with pytest.raises(ValueError, match="0"):
        parallel_map(fail, range(9))

    def cancel(index):
        stop.set()
        time.sleep(0.01)
        done.append(index)

    with pytest.raises(Cancelled):
        parallel_map(cancel, range(1000), Progress(None, stop))
    assert len(done) < 500
