"""Stands in for the solver and the heat. Its numbers change with every input, and mean nothing."""

import numpy as np
import pytest

from synct_gui.acoustics import simulation
from synct_gui.acoustics.media.head_medium import HeadMedium
from synct_gui.acoustics.solvers.interface import Cost
from synct_gui.acoustics.sources.free_field import FreeField
from synct_gui.core.cache import digest_of
from synct_gui.core.volume import Volume
from synct_gui.planner import dosing, simulating
from synct_gui.thermal.deposition import Deposition
from synct_gui.thermal.heating import Heating


def _numbers(count, *inputs):
    return np.random.default_rng(int(digest_of(*inputs), 16)).uniform(1, 2, count)


class StubSolver:
    description = "stub"

    def __init__(self, problem):
        placement = problem.placement
        medium = problem.medium.body.world_from_voxel.round(6) + 0, round(problem.medium.mean_skull_speed_m_s, 3)
        self.problem, self.inputs = problem, (medium, placement.transducer, placement.pose, problem.settings)

    def cost(self):
        return Cost(1, 1, 1, 1)

    def transfers(self, _progress):
        return np.exp(6j * _numbers(len(self.problem.placement.elements), self.inputs))


@pytest.fixture
def solves(monkeypatch):
    """Stubs the physics, and lists the poses that it is asked to solve."""
    solved = []

    def solve(simulator, drive, target_mm, _progress):
        solved.append(simulator.problem.placement.pose)
        peak = 1 + abs(drive @ simulator.solver.transfers(None))
        focus = {"peak": peak, "peak_position_mm": target_mm, "at_aim": 0.9 * peak, "shift_mm": 0.1}
        amplitude = np.broadcast_to(np.float32(peak), simulator.problem.domain.grid.shape).copy()
        return focus | {"volume_mm3": 9, "size_mm": (2, 2, 4), "amplitude": amplitude, "periods": 1, "solver": "stub"}

    def deposit(_medium, field, *_):
        heat = Volume(np.full((4, 4, 4), field.focus.peak**2 * 1e-12, np.float32), field.amplitude_pa.world_from_voxel)
        return Deposition([heat], dict.fromkeys(HeadMedium.tissues, field.focus.peak))

    def heat(_medium, volume, sonications, *_):
        rise = sum(float(power.max()) * _numbers(1, protocol)[0] for power, protocol in sonications)
        volume = volume.with_data(np.full((4, 4, 4), rise, np.float32))
        curves = {name: np.array([0, rise]) for name in (*HeadMedium.tissues, "target")}
        highest = [dict.fromkeys(HeadMedium.tissues, value) for value in (rise, 37 + rise, rise, (0.0, 0.0, 0.0))]
        return Heating(volume, volume, np.array([0.0, 1.0]), curves, *highest)

    for module in (simulation, simulating):
        monkeypatch.setattr(module, "make_solver", StubSolver)
    monkeypatch.setattr(simulation.Simulator, "_solve", solve)
    monkeypatch.setattr(dosing, "deposition", deposit)
    monkeypatch.setattr(dosing, "heat_grid", lambda _, found, __: found[0].heat_w_m3[0].grid)
    monkeypatch.setattr(dosing, "heat_head", heat)
    monkeypatch.setattr(dosing, "free_field", lambda *_: FreeField(9.0, np.zeros(3), 60.0, (1, 1, 3), (2, 2, 4)))
    return solved
