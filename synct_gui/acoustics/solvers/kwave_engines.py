"""The only module that imports k-wave-python: its NumPy solver and its C++ program, each as a stepper.

Import it in a child process only, because k-wave-python loads OpenCV, which breaks Qt's plug-in path.
"""

import logging
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np

from synct_gui.acoustics.solvers.kwave_solver import PML_CELLS, SIGNAL_PERIODS
from synct_gui.acoustics.solvers.settling import RAMP_PERIODS, source_phasors
from synct_gui.core.errors import SimulationError
from synct_gui.core.parallel import thread_count

# The import downloads programs into site-packages, and carries on only after a time-out.
logging.disable(logging.WARNING)
with patch("urllib.request.urlretrieve", side_effect=TimeoutError), patch("os.makedirs"), patch("os.remove"):
    import kwave  # noqa: F401
from kwave.data import Vector  # noqa: E402
from kwave.kgrid import kWaveGrid  # noqa: E402
from kwave.kmedium import kWaveMedium  # noqa: E402
from kwave.ksensor import kSensor  # noqa: E402
from kwave.ksource import kSource  # noqa: E402
from kwave.solvers.cpp_simulation import CppSimulation  # noqa: E402
from kwave.solvers.kspace_solver import Simulation  # noqa: E402
from kwave.utils.mapgen import make_bowl  # noqa: E402

_PML = {"pml_size": (PML_CELLS,) * 3, "pml_alpha": (2.0,) * 3}


@dataclass(frozen=True, eq=False)
class Setup:
    cell_m: float
    step_s: float
    steps_per_period: int
    speed_m_s: np.ndarray
    density_kg_m3: np.ndarray
    staggered_density_kg_m3: list[np.ndarray] | None
    """None leaves it to k-Wave, which averages neighbours."""
    absorption_db_cm_mhz2: np.ndarray
    """With exponent 2 there is no dispersion, and at one frequency the exponent is free."""
    nodes: np.ndarray
    strengths: np.ndarray

    def inputs(self, strengths: np.ndarray, spare_steps: int = 0) -> tuple:
        shape, steps = self.speed_m_s.shape, SIGNAL_PERIODS * self.steps_per_period
        grid = kWaveGrid(Vector(shape), Vector([self.cell_m] * 3))
        grid.setTime(steps + spare_steps, self.step_s)
        medium = kWaveMedium(
            self.speed_m_s, density=self.density_kg_m3, alpha_coeff=self.absorption_db_cm_mhz2, alpha_power=2.0
        )
        source = kSource()
        source.p_mask = np.zeros(shape, bool)
        source.p_mask.ravel()[self.nodes] = True
        # A mass source acts half a step after the level that it starts from.
        phasors = source_phasors((np.arange(steps) + 0.5) / self.steps_per_period).astype(np.complex64)
        strengths = strengths.astype(np.complex64)
        source.p = np.stack([strengths.real, -strengths.imag], axis=1) @ np.stack([phasors.real, phasors.imag])
        source.p_mode = "additive"
        one_point = np.zeros(shape, bool)
        one_point[0, 0, 0] = True
        return grid, medium, source, kSensor(one_point, record=["p_final"])

    def rewound(self, step: int) -> int:
        """The earliest step of the signal that continues it alike. A signal for the whole run would fill the memory."""
        ramp = RAMP_PERIODS * self.steps_per_period
        return step if step < ramp else ramp + (step - ramp) % self.steps_per_period


class NumpyEngine:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._simulation = Simulation(*setup.inputs(setup.strengths), quiet=True, dtype=np.float32, **_PML).setup()
        if setup.staggered_density_kg_m3:
            self._simulation.dt_over_rho0 = [np.float32(setup.step_s) / rho for rho in setup.staggered_density_kg_m3]

    def advance(self, phasors: np.ndarray) -> None:
        for _ in phasors:
            self._simulation.t = self._setup.rewound(self._simulation.t)
            self._simulation.step()

    def read(self, nodes: np.ndarray) -> np.ndarray:
        return self.read_all().ravel()[nodes]

    def read_all(self) -> np.ndarray:
        return self._simulation.p


class BinaryEngine:
    """Runs the program from checkpoint to checkpoint, and reads the pressure from those."""

    def __init__(self, setup: Setup, binary: Path) -> None:
        self._setup, self._binary = setup, binary
        self._folder = Path(tempfile.mkdtemp())  # within the child's own folder, which its parent removes
        self._checkpoint = self._folder / "checkpoint.h5"
        self._step = self._pending = 0
        # The writer leaves out the scaling of an additive source, and the program wants its rows in Fortran order.
        shape = setup.speed_m_s.shape
        scaled = setup.strengths * 2 * setup.step_s / (3 * setup.speed_m_s.ravel()[setup.nodes] * setup.cell_m)
        order = np.argsort(np.ravel_multi_index(np.unravel_index(setup.nodes, shape), shape, order="F"))
        self.input_file, self._output = CppSimulation(*setup.inputs(scaled[order], spare_steps=2), **_PML).prepare(
            str(self._folder)
        )
        with h5py.File(self.input_file, "r+") as file:
            for axis, density in zip("xyz", setup.staggered_density_kg_m3 or (), strict=False):
                file[f"rho0_sg{axis}"][...] = density.T

    def advance(self, phasors: np.ndarray) -> None:
        if self._step + self._pending + len(phasors) > SIGNAL_PERIODS * self._setup.steps_per_period:
            self._catch_up()
        self._pending += len(phasors)

    def run(self, *options: str) -> str:
        command = [
            str(self._binary),
            "-i",
            self.input_file,
            "-o",
            self._output,
            "-t",
            str(thread_count()),
            "--p_final",
            *options,
        ]
        # Spinning threads make it many times slower beside any other work.
        finished = subprocess.run(command, capture_output=True, env={**os.environ, "OMP_WAIT_POLICY": "passive"})
        if finished.returncode:
            said = " ".join(finished.stderr.decode("ascii", "ignore").split())
            raise SimulationError(f"{self._binary} failed with status {finished.returncode}: {said}")
        return finished.stdout.decode(errors="replace")

    def _catch_up(self) -> None:
        if self._pending:
            self.run("--checkpoint_file", str(self._checkpoint), "--checkpoint_timesteps", str(self._pending))
            self._step, self._pending = self._setup.rewound(self._step + self._pending), 0
            with h5py.File(self._checkpoint, "r+") as file:
                file["t_index"][...] = self._step

    def read(self, nodes: np.ndarray) -> np.ndarray:
        return self.read_all()[np.unravel_index(nodes, self._setup.speed_m_s.shape)]

    def read_all(self) -> np.ndarray:
        self._catch_up()
        with h5py.File(self._checkpoint) as file:
            return file["p"][...].T


def staircased_bowl(diameter_cells: float, radius_cells: float, axis: np.ndarray) -> np.ndarray:
    """Offsets from the apex of the voxels that k-Wave's make_multi_bowl gives to one bowl."""
    diameter = 2 * int(diameter_cells / 2) + 1
    middle = np.full(3, diameter + 2)
    radius = np.inf if radius_cells > 1e5 else float(radius_cells)
    focus = middle + np.rint(min(radius, 1e3) * axis).astype(int)
    mask = make_bowl(
        Vector(2 * middle + 1), Vector(middle + 1), radius, float(diameter), Vector(focus + 1), binary=True
    )
    return np.argwhere(mask) - middle
