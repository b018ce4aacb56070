"""The native solver: finite differences in time, run to the steady state."""

import ctypes.util
from dataclasses import dataclass
from functools import cache
from time import perf_counter

import numpy as np

from synct_gui.acoustics import assembly_kernels
from synct_gui.acoustics.assembly import Assembly, assemble, border_depth, solver_grid
from synct_gui.acoustics.cpu_stepper import CpuStepper, aligned_zeros
from synct_gui.acoustics.problem import Problem
from synct_gui.acoustics.radiation import Coupling
from synct_gui.acoustics.settings import Device
from synct_gui.acoustics.settling import RAMP_PERIODS, USUAL_SETTLING_PERIODS, Oscillation
from synct_gui.acoustics.solver import Cost, Field, relative_change
from synct_gui.acoustics.stencil import Coefficients, Stepper, scheme_for
from synct_gui.acoustics.update_kernels import REACH
from synct_gui.core import transforms
from synct_gui.core.errors import InputError, SimulationError
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.progress import Progress
from synct_gui.core.volume import Volume

_BYTES_PER_VOXEL = 38
_SETUP_STEPS = 500
"""Building the medium and the source costs about as much as this many steps on a CPU."""


def resolve_device(device: Device) -> Device:
    """Torch takes seconds to import, so it is asked only where there is an NVIDIA driver."""
    if device is not Device.CPU and (ctypes.util.find_library("cuda") or ctypes.util.find_library("nvcuda")):
        import torch

        if torch.cuda.is_available():
            return Device.CUDA
    if device is Device.CUDA:
        raise InputError("No CUDA GPU is available to torch on this machine. Choose the CPU instead.")
    return Device.CPU


@dataclass(frozen=True, eq=False)
class _Prepared:
    assembly: Assembly
    coupling: Coupling
    travel_periods: float


class NativeSolver:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.device = resolve_device(problem.settings.device)
        self._prepared: _Prepared | None = None

    @property
    def description(self) -> str:
        return f"native, {self.device}"

    def make_stepper(self, coefficients: Coefficients, nodes: np.ndarray, strengths: np.ndarray) -> Stepper:
        if self.device is Device.CPU:
            return CpuStepper(coefficients, nodes, strengths)
        import torch

        from synct_gui.acoustics.torch_stepper import TorchStepper

        if 8 * coefficients.own.nbytes > torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved():
            raise InputError("This grid does not fit in the GPU's memory. Choose a coarser grid, or the CPU.")
        return TorchStepper(coefficients, nodes, strengths, "cuda")

    def cost(self) -> Cost:
        problem = self.problem
        grid, _ = solver_grid(problem)
        moving = grid.size * np.mean(border_depth(problem, grid.respaced(4.0)) < 1)
        periods = self._travel_periods() + RAMP_PERIODS + USUAL_SETTLING_PERIODS
        steps = int(periods * scheme_for(problem.settings.ppw).steps_per_period)
        on_cpu = _SETUP_STEPS + (steps if self.device is Device.CPU else 0)
        return Cost(grid.size, steps, grid.size * _BYTES_PER_VOXEL, float(moving * on_cpu * _seconds_per_node_step()))

    def _travel_periods(self) -> float:
        """From where the beam enters the body to the far end of the focus."""
        problem = self.problem
        low, high = problem.bounds_mm
        body = problem.body_mm[((problem.body_mm > low) & (problem.body_mm < high)).all(axis=1)]
        distance = np.linalg.norm(body, axis=1)
        widest = transforms.unit(problem.rims_mm)[:, 2].min()
        entry_mm = distance[body[:, 2] >= widest * distance].max(initial=0.0)
        return float(entry_mm + min(problem.focal_size_mm[2], -low[2])) / problem.wavelength_mm

    def _prepare(self, progress: Progress) -> _Prepared:
        if self._prepared is None:
            problem = self.problem
            assembly = assemble(problem, progress.part(0, 0.9, "building the medium"))
            if not assembly.coefficients.spread.ravel()[assembly.node_at(problem.placement.pose.aim_mm)]:
                raise SimulationError("The focus lies in air or outside the head, where no sound is computed.")
            coupling = Coupling(problem.placement.elements, problem.wavenumber_per_mm, assembly.points_mm(assembly.shell))
            self._prepared = _Prepared(assembly, coupling, self._travel_periods())
        return self._prepared

    def field(self, drive: np.ndarray, progress: Progress) -> Field:
        prepared = self._prepare(progress.part(0, 0.2))
        assembly = prepared.assembly
        pressure = np.zeros(assembly.grid.shape, np.complex64)
        incident = prepared.coupling.radiate(drive, progress.part(0.2, 0.3, "the path through water"))
        stepper = self.make_stepper(assembly.coefficients, assembly.shell, assembly.across_shell(incident, pressure))
        wave = Oscillation(stepper, assembly.coefficients.scheme)
        wave.settle(prepared.travel_periods, self._focal_nodes(assembly), np.asarray, relative_change, progress.part(0.3, 1))
        for weight in wave.period():
            _accumulate(pressure, stepper.read_all(), weight, assembly)
        return Field(Volume(pressure[assembly.wanted], self.problem.grid.world_from_voxel), wave.periods)

    def transfers(self, progress: Progress) -> np.ndarray:
        """The discrete operator is symmetric, so these are exactly what a forward solve of each element would give."""
        prepared = self._prepare(progress.part(0, 0.2))
        assembly = prepared.assembly
        aim = assembly.node_at(self.problem.placement.pose.aim_mm[None])
        scratch = np.zeros(assembly.grid.shape, np.complex64)
        stepper = self.make_stepper(assembly.coefficients, aim, 1 / assembly.scale.ravel()[aim])
        switched_on = self.problem.placement.switched_on

        def observe(on_shell: np.ndarray) -> np.ndarray:
            return -prepared.coupling.receive(assembly.across_shell(on_shell, scratch), Progress(None, progress.cancelled))

        def change(now: np.ndarray, before: np.ndarray) -> float:
            """In the pressure at the aim, with the elements in phase and with them corrected."""
            now, before = now[switched_on], before[switched_on]
            corrected = abs(np.sum((now - before) * np.exp(-1j * np.angle(now)))) / np.abs(now).sum()
            return float(max(corrected, abs(np.sum(now - before)) / max(abs(now.sum()), 0.25 * np.abs(now).sum())))

        wave = Oscillation(stepper, assembly.coefficients.scheme)
        return wave.settle(prepared.travel_periods, assembly.shell, observe, change, progress.part(0.2, 1))

    def _focal_nodes(self, assembly: Assembly) -> np.ndarray:
        points = self.problem.focal_points_mm()
        nodes = np.unique(assembly.node_at(points))
        return nodes[assembly.regions.ravel()[nodes] == assembly_kernels.TOTAL_FIELD]


def _accumulate(pressure: np.ndarray, level: np.ndarray, weight: np.complex64, assembly: Assembly) -> None:
    def add(part: slice) -> None:
        out, values, scale, regions = (a[part].ravel() for a in (pressure, level, assembly.scale, assembly.regions))
        assembly_kernels.accumulate(out, values, weight, scale, regions)

    parallel_map(add, spans(len(level), 32))


@cache
def _seconds_per_node_step() -> float:
    """Measured on this machine, on a grid too large for its cache."""
    shape = (96, 161, 304)
    own, spread, memory = (aligned_zeros(shape) for _ in range(3))
    own[:], memory[:], spread[(slice(REACH, -REACH),) * 3] = 0.5, 0.5, 0.01
    stepper = CpuStepper(Coefficients(scheme_for(5), own, spread, memory), np.zeros(0, int), np.zeros(0, complex))
    times = []
    for _ in range(4):
        start = perf_counter()
        stepper.advance(np.zeros(4))
        times.append(perf_counter() - start)
    return min(times) / (4 * stepper.moving_nodes)
