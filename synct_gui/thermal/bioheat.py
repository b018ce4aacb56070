"""Pennes' bioheat equation, by finite volumes. The box's faces are insulated."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from synct_gui.core.parallel import parallel_map, thread_count
from synct_gui.core.progress import SILENT, Progress
from synct_gui.thermal import kernels
from synct_gui.thermal.protocol import Phase

BYTES_PER_CELL = 48
_FEWEST_STEPS = 60
_RECORD_EVERY, _ALWAYS_RECORDED = 3, 8
_INSULATING = 1e30
_CELLS_WORTH_A_THREAD = 300_000


@dataclass(frozen=True)
class Conductor:
    capacity_j_m3_k: float
    """Infinite where the temperature is held."""
    conductivity_w_m_k: float
    perfusion_w_m3_k: float = 0.0


@dataclass(frozen=True, eq=False)
class Course:
    """Rises are over the resting temperature."""

    times_s: np.ndarray
    highest_rise_c: np.ndarray
    """(times, watched labels)."""
    probe_rise_c: np.ndarray
    peak_rise_c: np.ndarray
    last_rise_c: np.ndarray
    cem43: np.ndarray


class Bioheat:
    """`labels` index `conductors`. The outermost layer of cells only closes the box."""

    def __init__(self, labels: np.ndarray, conductors: Sequence[Conductor], cell_mm: float) -> None:
        self._labels = np.ascontiguousarray(labels, np.uint8)
        capacity, conductivity, perfusion = np.array([list(vars(conductor).values()) for conductor in conductors]).T
        half_cell = np.minimum(_INSULATING, (1e-3 * cell_mm) ** 2 / 2 / (conductivity + 1e-100))
        resistance, gain, flow = (table.astype(np.float32)[labels] for table in (half_cell, 1 / capacity, perfusion))
        for axis in range(3):
            for values, closed in ((resistance, _INSULATING), (gain, 0)):
                np.moveaxis(values, axis, 0)[[0, -1]] = closed
        self._medium = resistance, gain, flow
        self.stable_s = float(0.95 / np.max((6 / (half_cell + half_cell.min()) + perfusion) / capacity))
        moving = gain > 0
        ends = np.stack([moving.argmax(axis=2), labels.shape[2] - moving[..., ::-1].argmax(axis=2)], axis=2)
        self._rows = ends * moving.any(axis=2, keepdims=True)
        work = np.cumsum(np.diff(self._rows).sum(axis=(1, 2)))
        parts = min(thread_count(), 1 + int(work[-1]) // _CELLS_WORTH_A_THREAD)
        cuts = np.searchsorted(work, work[-1] * np.arange(parts) / parts).tolist()
        self._slabs = list(zip(cuts, [*cuts[1:], len(labels)], strict=True))

    def _step(self, rise: np.ndarray, out: np.ndarray, heat_w_m3: np.ndarray, level: float, seconds: float) -> None:
        arguments = rise, out, (*self._medium, heat_w_m3), self._rows, np.float32(level), np.float32(seconds)
        parallel_map(lambda slab: kernels.step(*arguments, *slab), self._slabs)

    def settled(self, start_c: np.ndarray, seconds: float, progress: Progress = SILENT) -> np.ndarray:
        """The rise after this long with no heat, from one that held cells keep."""
        rise, spare, no_heat = start_c.astype(np.float32), start_c.astype(np.float32), np.zeros_like(self._medium[0])
        for index in range(count := math.ceil(seconds / self.stable_s)):
            progress.report(index / count)
            self._step(rise, spare, no_heat, 0, seconds / count)
            rise, spare = spare, rise
        return rise

    def steps(self, phases: Sequence[Phase]) -> Iterator[tuple[float, float, bool]]:
        """Each step's length and level, and whether it is recorded. They grow as the tissue cools."""
        heated_s = sum(seconds for seconds, level in phases if level)
        finest_s, cooling_s = heated_s / _FEWEST_STEPS, 0.0
        for left_s, level in phases:
            index = 0
            while left_s > 0:
                count = math.ceil(left_s / min(self.stable_s, max(finest_s, 0 if level else cooling_s / 10)))
                seconds, index = left_s / count, index + 1
                left_s, cooling_s = left_s - seconds, 0 if level else cooling_s + seconds
                yield seconds, level, count == 1 or index <= _ALWAYS_RECORDED or index % _RECORD_EVERY == 0

    def run(
        self,
        heat_w_m3: np.ndarray,
        phases: Sequence[Phase],
        resting_c: np.ndarray | float,
        watched: int = 1,
        probe: tuple[int, ...] = (0, 0, 0),
        progress: Progress = SILENT,
    ) -> Course:
        """`heat_w_m3` is that while the sound is on. The first `watched` labels and the `probe` cell get curves."""
        return self.run_in_turn([(heat_w_m3, phases)], resting_c, watched, probe, progress)

    def run_in_turn(
        self,
        sonications: Sequence[tuple[np.ndarray, Sequence[Phase]]],
        resting_c: np.ndarray | float,
        watched: int,
        probe: tuple[int, ...],
        progress: Progress = SILENT,
    ) -> Course:
        """Each starts from the heat that the last one left."""
        shape, heats = self._labels.shape, [np.ascontiguousarray(heat, np.float32) for heat, _ in sonications]
        resting = np.ascontiguousarray(resting_c if np.ndim(resting_c) else np.full((1, 1, shape[2]), resting_c), "f4")
        steps = [
            (*step, heat) for heat, (_, phases) in zip(heats, sonications, strict=True) for step in self.steps(phases)
        ]
        ends_s = np.cumsum([seconds for seconds, *_ in steps])
        times_s = np.r_[0, ends_s[[recorded for _, _, recorded, _ in steps]]]
        trapezoid_minutes = iter(np.convolve(np.diff(times_s), [0.5, 0.5]).astype(np.float32) / 60)
        rise, spare, peak, dose = (np.zeros(shape, np.float32) for _ in range(4))
        highest, at_probe = [], []

        def record() -> None:
            arguments = rise, resting, self._labels, self._rows, next(trapezoid_minutes), peak, dose, watched
            found = parallel_map(lambda slab: kernels.record(*arguments, *slab), self._slabs)
            highest.append(np.max(found, axis=(0, 2)))
            at_probe.append(rise[probe])

        record()
        for index, (seconds, level, recorded, heat_w_m3) in enumerate(steps):
            progress.report(index / len(steps), f"{ends_s[index]:.0f} of {ends_s[-1]:.0f} s")
            self._step(rise, spare, heat_w_m3, level, seconds)
            rise, spare = spare, rise
            if recorded:
                record()
        return Course(times_s, np.array(highest), np.array(at_probe), peak, rise, dose)
