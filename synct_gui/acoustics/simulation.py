"""One skull and one pose: choose a solver, refuse what cannot fit, and solve each thing once."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from synct_gui.acoustics.domain import Domain
from synct_gui.acoustics.focus import Focus, measure_focus, with_target
from synct_gui.acoustics.problem import Problem
from synct_gui.acoustics.settings import DriveSettings
from synct_gui.acoustics.solvers.interface import Cost, Solver
from synct_gui.acoustics.solvers.kwave_solver import KWaveSolver
from synct_gui.acoustics.solvers.native import NativeSolver
from synct_gui.acoustics.sources import drive as drives
from synct_gui.core import transforms
from synct_gui.core.cache import ArrayCache, Arrays
from synct_gui.core.errors import InputError
from synct_gui.core.memory import available_memory
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample_mask
from synct_gui.core.volume import Volume
from synct_gui.options.choices import Correction, GridPreset, SolverName
from synct_gui.options.groups import OPTIONS
from synct_gui.transducers.pose import Placement

MAX_VOXELS = 2**31


@dataclass(frozen=True, eq=False)
class Corrections:
    """All three, from one solve in reverse."""

    drive_pa: dict[Correction, np.ndarray]
    target_pressure_pa: dict[Correction, float]
    transfers: np.ndarray | None = None
    """The complex pressure at the aim from each element at 1 Pa. Plans before format 3 did not keep them."""

    @classmethod
    def of(cls, placement: Placement, transfers: np.ndarray, advances_s: np.ndarray, pressure_pa: float) -> Corrections:
        drive_pa = {
            kind: pressure_pa * drives.unit_drive(kind, placement, advances_s, transfers) for kind in Correction
        }
        return cls(drive_pa, {kind: float(abs(drive @ transfers)) for kind, drive in drive_pa.items()}, transfers)

    def scaled(self, factor: float) -> Corrections:
        return replace(
            self,
            drive_pa={kind: drive * factor for kind, drive in self.drive_pa.items()},
            target_pressure_pa={kind: pressure * factor for kind, pressure in self.target_pressure_pa.items()},
        )

    def under_drives_of(self, planned: Corrections) -> dict[Correction, float] | None:
        """The target pressures in this skull, with the drives that were planned on another."""
        if self.transfers is None:
            return None
        return {kind: float(abs(drive @ self.transfers)) for kind, drive in planned.drive_pa.items()}


@dataclass(frozen=True, eq=False)
class Simulation:
    amplitude_pa: Volume
    """Over the skull, what it encloses and perhaps the scalp; zero elsewhere."""
    focus: Focus
    drive_pa: np.ndarray
    """Complex surface pressures. A positive phase is an advance."""
    source_pressure_pa: float
    water_target_pressure_pa: float
    periods: int
    solver: str
    corrections: Corrections | None
    covers_scalp: bool = False
    far_face_pa: Volume | None = None
    """Complex, on the plane where the beam leaves the solved box."""

    @property
    def rms_pa(self) -> Volume:
        return self.amplitude_pa.with_data(self.amplitude_pa.data * np.float32(0.5**0.5))

    def scaled(self, factor: float) -> Simulation:
        """The field is linear in the drive."""
        if factor == 1:
            return self
        return replace(
            self,
            amplitude_pa=self.amplitude_pa.with_data(self.amplitude_pa.data * np.float32(factor)),
            focus=self.focus.scaled(factor),
            far_face_pa=self.far_face_pa and self.far_face_pa.with_data(self.far_face_pa.data * np.float32(factor)),
            drive_pa=self.drive_pa * factor,
            source_pressure_pa=self.source_pressure_pa * factor,
            water_target_pressure_pa=self.water_target_pressure_pa * factor,
            corrections=self.corrections and self.corrections.scaled(factor),
        )

    def summary(self) -> dict[str, object]:
        focus = self.focus
        values: dict[str, object] = {
            "peak_pressure_pa": focus.peak,
            "target_pressure_pa": focus.at_aim,
            "water_target_pressure_pa": self.water_target_pressure_pa,
            "peak_rms_pressure_pa": focus.peak / np.sqrt(2),
            "target_rms_pressure_pa": focus.at_aim / np.sqrt(2),
            "peak_position_mm": focus.peak_position_mm,
            "focal_shift_mm": focus.shift_mm,
            "focal_size_mm": focus.size_mm,
            "focal_volume_mm3": focus.volume_mm3,
            "source_pressure_pa": self.source_pressure_pa,
            "periods": self.periods,
        }
        if focus.target_to_peak_mm is not None:
            values |= {"own_target_pressure_pa": focus.at_target, "own_target_to_peak_mm": focus.target_to_peak_mm}
        if self.corrections:
            values["target_pressure_by_correction_pa"] = self.corrections.target_pressure_pa
        return values


def make_solver(problem: Problem) -> Solver:
    return KWaveSolver(problem) if problem.settings.solver is SolverName.KWAVE else NativeSolver(problem)


def require_fit(domain: Domain, cost: Cost) -> None:
    available = available_memory()
    share = min(available / cost.memory_bytes, MAX_VOXELS / cost.voxels)
    if share >= 1:
        return
    ppw = np.floor(9.5 * domain.ppw * share ** (1 / 3)) / 10
    presets = [preset for preset in GridPreset if preset.ppw(domain.wavelength_mm) <= ppw]
    if presets:
        advice = f"The {presets[-1]} grid would fit, as would up to {ppw:g} points per wavelength."
    elif ppw >= OPTIONS["ppw"].span[0]:
        advice = f"{ppw:g} points per wavelength would fit."
    else:
        kwave = domain.settings.solver is SolverName.KWAVE
        advice = "No grid would fit: " + (
            "choose the native solver." if kwave else "lower the frequency, or close other programs."
        )
    raise InputError(
        f"This simulation needs about {cost.memory_bytes / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is "
        f"free. {advice}"
    )


class Simulator:
    def __init__(self, problem: Problem, ray_advances_s: np.ndarray, cache: ArrayCache, medium_key: object) -> None:
        """`medium_key` identifies the head, and the revision of the code that simulates it."""
        self.problem, self._advances_s, self._cache = problem, ray_advances_s, cache
        self.is_last_solve = True
        placement = problem.placement
        self._inputs = (
            medium_key,
            problem.medium.scalp_inset_mm,
            placement.transducer,
            placement.pose.geometry,
            problem.settings,
        )

    @cached_property
    def solver(self) -> Solver:
        return make_solver(self.problem)

    def corrections(self, settings: DriveSettings, progress: Progress = SILENT) -> Corrections:
        transfers = self._cache.get(lambda: {"transfers": self.solver.transfers(progress)}, self._inputs)["transfers"]
        pressure_pa = drives.source_pressure_pa(self.problem.placement, settings)
        return Corrections.of(self.problem.placement, transfers, self._advances_s, pressure_pa)

    def simulate(self, settings: DriveSettings, progress: Progress = SILENT) -> Simulation:
        """Fields are solved for unit surface pressure, so another drive level costs nothing."""
        corrections = None
        if settings.correction is Correction.TIME_REVERSAL:
            corrections = self.corrections(settings, progress.part(0, 0.5, "from the target"))
            progress = progress.part(0.5, 1, "to the target")
        elif self._cache.find(self._inputs):
            corrections = self.corrections(settings)
        placement, transfers = self.problem.placement, corrections.transfers if corrections else None
        drive = drives.unit_drive(settings.correction, placement, self._advances_s, transfers)
        unit = self.driven(drive, placement.pose.aim_mm, progress)
        return replace(
            unit.scaled(drives.source_pressure_pa(self.problem.placement, settings)), corrections=corrections
        )

    def repeating(self, planned: Simulation, target_mm: np.ndarray, progress: Progress = SILENT) -> Simulation:
        """With the drive of a simulation that was planned on another skull, or for another pose."""
        # Rounded, so that another level finds the same solve.
        phases = np.round(planned.drive_pa / planned.source_pressure_pa, 9) + 0
        return self.driven(phases, target_mm, progress).scaled(planned.source_pressure_pa)

    def driven(self, unit_drive: np.ndarray, target_mm: np.ndarray, progress: Progress = SILENT) -> Simulation:
        """At 1 Pa, with these phases, and with the target's pressure and the focal shift measured at this point."""
        solved = self._cache.get(
            lambda: self._solve(unit_drive, target_mm, progress),
            self._inputs,
            hashlib.sha256(unit_drive.data).hexdigest(),
            target_mm.tolist(),
        )
        return Simulation(
            amplitude_pa=Volume(solved["amplitude"], self.problem.domain.grid.world_from_voxel),
            focus=Focus(**{name: _plain(solved[name]) for name in Focus.__dataclass_fields__ if name in solved}),
            drive_pa=unit_drive,
            source_pressure_pa=1.0,
            water_target_pressure_pa=drives.water_gain_at_aim(self.problem.placement),
            periods=int(solved["periods"]),
            solver=str(solved["solver"]),
            corrections=None,
            covers_scalp=self.problem.medium.scalp_inset_mm is not None,
            far_face_pa=Volume(solved["far_face"], self.problem.domain.grid.world_from_voxel)
            if "far_face" in solved
            else None,
        )

    def _solve(self, drive: np.ndarray, target_mm: np.ndarray, progress: Progress) -> Arrays:
        problem = self.problem
        field = self.solver.field(drive, progress.part(0, 0.97))
        description = self.solver.description
        if self.is_last_solve:
            del self.solver  # its arrays are most of the memory
        focus = measure_focus(field.pressure, problem.medium.interior, target_mm)
        if problem.placement.pose.aims_off_target:
            focus = with_target(focus, field.pressure, np.array(problem.placement.pose.target_mm))
        amplitude = np.abs(field.pressure.data)
        amplitude *= resample_mask(problem.medium.solved, problem.domain.grid).data
        solved = {"amplitude": amplitude, "periods": field.periods, "solver": description, **focus.known()}
        if not problem.takes_whole_head:
            solved["far_face"] = (field.pressure.data[..., :1] * (amplitude[..., :1] > 0)).astype(np.complex64)
        return solved


def _plain(value: np.ndarray) -> Any:
    return transforms.as_point(value) if value.ndim else float(value)
