"""One contract for every back end, and the native solver against exact solutions."""

import os
from functools import partial

import numpy as np
import pytest
import torch

from synct_gui.acoustics.focus import measure_focus
from synct_gui.acoustics.media import torch_medium
from synct_gui.acoustics.media.head_medium import HeadMedium
from synct_gui.acoustics.media.layered_medium import LayeredMedium, Layers
from synct_gui.acoustics.problem import Problem
from synct_gui.acoustics.settings import SolveSettings
from synct_gui.acoustics.solvers import cpu_stepper, settling
from synct_gui.acoustics.solvers.assembly import assemble
from synct_gui.acoustics.solvers.kwave_solver import KWaveSolver, find_binary
from synct_gui.acoustics.solvers.native import NativeSolver
from synct_gui.acoustics.solvers.torch_assembly import assemble_on
from synct_gui.acoustics.solvers.torch_stepper import TorchStepper
from synct_gui.acoustics.sources.radiation import Coupling, element_pressures
from synct_gui.acoustics.validation import exact
from synct_gui.acoustics.validation.reference_cases import (
    BRAIN,
    CORTICAL,
    ITRUSST,
    SKIN,
    ReferenceCase,
    layered,
    reference_cases,
)
from synct_gui.core import transforms
from synct_gui.core.errors import SimulationError
from synct_gui.core.progress import SILENT
from synct_gui.core.volume import Grid, Volume
from synct_gui.imaging.masks import find_anatomy
from synct_gui.options.groups import Hardware
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.catalogue import load_transducer
from synct_gui.transducers.pose import Placement, Pose
from tests import phantoms

PLATE = Layers(((0.0, SKIN.changed(speed_m_s=1900, density_kg_m3=1300, attenuation_db_cm_mhz=6)), (3.0, BRAIN)))
RINGS = load_transducer("bowl-64").changed(
    focal_length_mm=14, layout={"kind": "rings", "diameters_mm": [(0, 10), (10, 16)]}
)
K = WATER.wavenumber_per_mm(500e3)


def small_problem(transducer=RINGS, device=None, kwave_binary=None, **settings):
    medium = LayeredMedium(PLATE, Grid((36, 36, 28), transforms.affine(0.5, (-8.75, -8.75, -11.75))), 3.5)
    hardware = Hardware.checked(device=device, kwave_binary=kwave_binary)
    return Problem(
        medium, Placement(transducer, Pose(target_mm=(0, 0, -6))), SolveSettings(ppw=4, **settings), hardware
    )


def cuda():
    if not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    return NativeSolver(small_problem(device="cuda"))


def kwave_numpy():
    solver = KWaveSolver(small_problem())
    solver.binary = None
    return solver


def kwave_binary(transducer=RINGS, **settings):
    path = os.environ.get("SYNCT_KWAVE_BINARY")
    if not find_binary(Hardware.checked(kwave_binary=path)):
        pytest.skip("k-Wave's C++ solver is not on the PATH or in SYNCT_KWAVE_BINARY")
    return KWaveSolver(small_problem(transducer, kwave_binary=path, **settings))


SOLVERS = {
    "native": lambda: NativeSolver(small_problem(device="cpu")),
    "torch on the CPU": lambda: NativeSolver(small_problem(device="cpu"), partial(assemble_on, "cpu")),
    "cuda": cuda,
    "k-Wave NumPy": kwave_numpy,
    "k-Wave C++": kwave_binary,
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] if "k-Wave" in name else []) for name in SOLVERS]
)
def test_contract(name):
    """The field is the exact one, and the reverse solve predicts it."""
    solver, drive = SOLVERS[name](), np.array([1.0, 0.7j])
    disc, whole = (exact.plates_on_axis(PLATE, 500e3, radius, 14, 8, np.array([6.0]))[0] for radius in (5, 8))
    expected = drive @ [disc, whole - disc]
    field = solver.field(drive, SILENT).pressure
    assert field.grid.matches(solver.problem.domain.grid)
    at_aim = field.data.ravel()[field.grid.flat_index(np.array([0, 0, -6.0]))]
    # The layers are sharp and the grid is the coarsest, at which this plate is known to read 5% high.
    assert abs(at_aim - expected) < 0.08 * abs(expected)
    assert abs(drive @ solver.transfers(SILENT) - at_aim) < 0.01 * abs(at_aim)
    assert min(solver.cost().voxels, solver.cost().memory_bytes, solver.cost().seconds) > 0


def test_the_papers_bowls_lie_on_the_bowl():
    from synct_gui.core.child import run_in_child

    offsets = run_in_child("tests.test_solvers:staircase", progress=SILENT, environment={"PYTHONPATH": "."})
    assert np.abs(np.linalg.norm(offsets - (0, 0, -40), axis=1) - 40).max() < 0.6
    assert len(offsets) == pytest.approx(np.pi * 10.5**2, rel=0.1)
    np.testing.assert_allclose(offsets[:, :2].mean(axis=0), 0, atol=0.1)


def staircase(_progress):
    from synct_gui.acoustics.solvers.kwave_engines import staircased_bowl

    return staircased_bowl(21, 40, np.array([0, 0, -1.0]))


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_any_number_of_threads_steps_as_torch_does(threads, monkeypatch):
    monkeypatch.setattr(cpu_stepper, "thread_count", lambda: threads)
    monkeypatch.setattr(cpu_stepper, "_TILE_NODES", 1)
    problem = small_problem()
    assembly = assemble(Problem(problem.medium, problem.placement, SolveSettings(ppw=8)).domain, SILENT)
    random = np.random.default_rng(0)
    source = assembly.coefficients, assembly.shell, random.normal(size=len(assembly.shell)) * (1 + 2j)
    steppers = cpu_stepper.CpuStepper(*source), TorchStepper(*source, "cpu")
    for steps in (3, 2, 4, 1):
        phasors = np.exp(1j * random.normal(size=steps))
        for stepper in steppers:
            stepper.advance(phasors)
    np.testing.assert_allclose(steppers[0].read_all(), steppers[1].read_all(), atol=2e-5)


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU"))],
)
@pytest.mark.long
def test_tensors_build_a_heads_medium_and_sources_as_the_kernels_do(device, plan, monkeypatch):
    """A tilted box of several blocks, with a sinus. One device is far from the shell, and one is near."""
    monkeypatch.setattr(torch_medium, "BLOCK", 48)
    ct = phantoms.head_ct()
    sinus = (np.abs(phantoms.depth_in(ct.grid) - 4) < 2) & (ct.grid.points_mm()[..., 2] > phantoms.CENTRE[2] + 30)
    medium = HeadMedium(find_anatomy(ct.with_data(np.where(sinus, np.float32(-1000), ct.data))), plan.solve.mapping)
    pose = plan.pose.changed(tilt_deg=(20, -10))
    array = plan.transducer.changed(layout={"kind": "spiral", "count": 20, "element_diameter_mm": 8})
    domain = Problem(medium, Placement(array, pose), SolveSettings(ppw=3.5)).domain
    kernels, tensors = assemble(domain, SILENT), assemble_on(device, domain, SILENT)
    np.testing.assert_array_equal(tensors.shell, kernels.shell)
    for name in ("own", "spread", "memory"):
        found, expected = (getattr(each.coefficients, name) for each in (tensors, kernels))
        np.testing.assert_allclose(found.cpu(), expected, atol=2e-3)
    for transducer in (array, load_transducer("ctx-250", 200)):
        elements = Placement(transducer, pose).elements
        drive = np.exp(1j * np.arange(len(elements)))
        found = []
        for each in (tensors, kernels):
            coupling = each.coupling(elements, domain.wavenumber_per_mm)
            incident = coupling.radiate(drive)
            found.append((each.across_shell(incident), coupling.receive(incident.conj())))
        for mine, theirs in zip(*found, strict=True):
            assert np.linalg.norm(mine - theirs) < 2e-3 * np.linalg.norm(theirs)


def test_the_gpu_step_compiles_to_one_graph():
    """All that a CPU can show of the fused path."""
    from synct_gui.acoustics.solvers.torch_stepper import step

    now = torch.rand(12, 9, 16)
    inputs = [torch.rand(4 * 9 * 16) for _ in range(4)]
    plain, traced = inputs[0].clone(), inputs[0].clone()
    step(now, plain, *inputs[1:], torch.arange(4.0))
    torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True)(now, traced, *inputs[1:], torch.arange(4.0))
    torch.testing.assert_close(traced, plain)


@pytest.mark.parametrize("name", ["ct-shell-hemisphere", "ct-plate-bowl", "itrusst-2-piston"])
@pytest.mark.long
def test_reference_cases_meet_the_goal(name):
    """`synct validate` runs them all."""
    outcome = reference_cases()[name].run(SolveSettings(), Hardware.checked(device="cpu"))
    assert outcome.passed, outcome


@pytest.mark.long
def test_a_bowl_through_five_curved_layers_meets_the_goal():
    """ITRUSST 6 at a lower frequency, which costs an eighth."""
    case = ReferenceCase(partial(layered, ITRUSST[6], load_transducer("bowl-64", 300)), "fine")
    outcome = case.run(SolveSettings(), Hardware.checked(device="cpu"))
    assert outcome.passed, outcome


@pytest.mark.long
def test_a_piston_four_millimetres_from_the_bone():
    """Its face then lies within the shell through which its sound enters."""
    piston = load_transducer("piston-20").changed(frequency_khz=250)
    case = ReferenceCase(partial(layered, ITRUSST[3], piston, apex_mm=4.0), "fine")
    assert abs(case.run(SolveSettings(), Hardware.checked(device="cpu")).pressure_error_percent) < 2


def test_the_exact_solutions_agree_with_published_values_and_each_other():
    distance = np.arange(40, 80, 0.1)
    bowl = np.abs(exact.oneil_on_axis(K, 32, 64, distance))
    assert (60 * bowl.max(), distance[bowl.argmax()]) == pytest.approx((1094.4, 61.9), abs=0.11)
    depth, water = np.array([10.0, 34, 60]), ((0.0, WATER), (6.5, WATER))
    in_water = exact.oneil_on_axis(K, 32, 64, depth + 30)
    np.testing.assert_allclose(exact.plates_on_axis(Layers(water), 500e3, 32, 64, 30, depth), in_water, rtol=0.01)
    np.testing.assert_allclose(
        exact.shells_on_axis(Layers(water, radius_mm=75), 500e3, 32, 64, 30, depth), in_water, rtol=0.01
    )
    lossless = CORTICAL.changed(attenuation_db_cm_mhz=0)
    bone = Layers(((0.0, lossless), (6.5, WATER)), radius_mm=5000)
    k, z = lossless.wavenumber_per_mm(500e3), 1.85 * K / lossless.wavenumber_per_mm(500e3)
    plane_wave = 1 / abs(np.cos(6.5 * k) + 0.5j * (z + 1 / z) * np.sin(6.5 * k))
    assert abs(exact.shell_transmission(bone, 500e3, np.arange(1), closed=False)[0]) == pytest.approx(
        plane_wave, rel=0.005
    )


@pytest.mark.parametrize("name", ["ctx-500", "piston-20", "hemisphere-990"])
def test_element_fields_equal_a_direct_rayleigh_sum(name):
    elements, random = load_transducer(name).elements, np.random.default_rng(1)
    points = random.uniform(-20, 20, (30, 3))
    sources, owner = elements.scatter(0.2 if len(elements) > 10 else 0.01)
    distance = np.linalg.norm(sources[:, None] - points, axis=-1)
    drive = np.exp(1j * random.uniform(0, 6, len(elements)))
    strength = (drive * elements.area_mm2 / np.bincount(owner))[owner]
    expected = 1j * K / (2 * np.pi) * strength @ (np.exp(-1j * K * distance) / distance)
    for found in (drive @ element_pressures(elements, K, points), Coupling(elements, K, points).radiate(drive)):
        np.testing.assert_allclose(found, expected, atol=0.01 * np.abs(expected).max())


def test_the_focus_is_measured_between_voxels():
    grid, centre, sigma = (
        Grid((40, 40, 60), transforms.affine(0.5)),
        np.array([9.73, 10.21, 14.38]),
        np.array([0.8, 1.0, 2.5]),
    )
    points = grid.points_mm()
    field = 7 * np.exp(-np.sum(((points - centre) / sigma) ** 2, axis=-1) / 2 + 2j * points[..., 2])
    field[:3] = 100  # outside the interior
    interior = Volume(points[..., 0] > 4, grid.world_from_voxel)
    focus = measure_focus(Volume(field.astype(np.complex64), grid.world_from_voxel), interior, centre + (0.8, 0, 0))
    widths = 2 * np.sqrt(2 * np.log(2)) * sigma
    assert (focus.peak, focus.at_aim) == pytest.approx((7, 7 * np.exp(-0.5)), rel=0.002)
    np.testing.assert_allclose(focus.peak_position_mm, centre, atol=0.05)
    np.testing.assert_allclose(focus.size_mm, widths, atol=0.04)
    assert focus.volume_mm3 == pytest.approx(np.pi / 6 * widths.prod(), rel=0.01)


@pytest.mark.parametrize(("growth", "cause"), [(3.0, "diverged"), (1.002, "not settled")])
def test_a_field_that_does_not_settle_is_an_error(growth, cause):
    class Growing:
        steps = 0

        def advance(self, phasors):
            self.steps += len(phasors)

        def read(self, nodes):
            return np.full(len(nodes), growth ** (self.steps / 12) * np.cos(2 * np.pi * self.steps / 12))

    with pytest.raises(SimulationError, match=cause):
        settling.Oscillation(Growing(), 12).settle(
            settling.Schedule(5, 10), np.arange(2), np.asarray, settling.focal_change, SILENT
        )


def test_the_scalp_holds_the_exact_standing_wave():
    layers = Layers(((0.0, SKIN), (5.0, CORTICAL), (8.0, BRAIN)))
    medium = LayeredMedium(layers, Grid((52, 52, 32), transforms.affine(0.5, (-12.75, -12.75, -13.75))), 8.5)
    problem = Problem(medium, Placement(RINGS, Pose(target_mm=(0, 0, -9))), SolveSettings(ppw=8), Hardware())
    field = NativeSolver(problem).field(np.ones(2), SILENT).pressure
    axis_mm = np.outer(np.arange(-14, 0, field.grid.spacing_mm[2]), (0, 0, 1))
    nodes_mm = field.grid.to_world(np.rint(field.grid.to_voxel(axis_mm)))
    nodes_mm = nodes_mm[(nodes_mm[:, 2] < -0.3) & (nodes_mm[:, 2] > -4.7)]
    expected = np.abs(exact.plates_on_axis(layers, 500e3, 8, 14, 5, -nodes_mm[:, 2]))
    assert expected.max() > 2 * expected.min()
    found = np.abs(field.data.ravel()[field.grid.flat_index(nodes_mm)])
    np.testing.assert_allclose(found, expected, atol=0.05 * expected.max())
