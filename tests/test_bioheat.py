"""The heat equation against closed forms, and the protocol that drives it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synct_gui.core.errors import Cancelled, InputError
from synct_gui.core.progress import Progress
from synct_gui.thermal.bioheat import Bioheat, Conductor
from synct_gui.thermal.deposition import AIR, HELD
from synct_gui.thermal.heating import conductors
from synct_gui.thermal.protocol import Protocol
from tests.plain_bioheat import plain_bioheat

CAPACITY, CONDUCTIVITY, PERFUSION, HEAT = 3.8e6, 0.5, 37e3, 2e6


def uniform(side, cell_mm, conductivity=CONDUCTIVITY, perfusion=0.0):
    return Bioheat(np.zeros((side,) * 3, np.uint8), [Conductor(CAPACITY, conductivity, perfusion)], cell_mm)


def gaussian(side, cell_mm, sigma_mm):
    squared = np.sum((cell_mm * (np.indices((side,) * 3) - side // 2)) ** 2, axis=0)
    return HEAT * np.exp(-squared / (2 * sigma_mm**2))


def gaussian_rise(seconds, sigma_mm):
    """At the centre, this long after the source came on."""
    tau = (1e-3 * sigma_mm) ** 2 / (2 * CONDUCTIVITY / CAPACITY)
    return 2 * HEAT / CAPACITY * tau * (1 - 1 / np.sqrt(1 + np.maximum(0, seconds) / tau))


def test_with_no_conduction_the_rise_is_linear_and_the_dose_its_integral():
    protocol = Protocol(duration_s=40, after_s=0).retimed(0.5)
    course = uniform(5, 1, conductivity=0).run(np.full((5, 5, 5), HEAT), protocol.phases(), 37.0)
    rate = 0.5 * HEAT / CAPACITY
    assert course.peak_rise_c[2, 2, 2] == pytest.approx(40 * rate, rel=1e-4)
    minutes = ((1 - 4.0**-6) / math.log(4) + (2 ** (40 * rate - 6) - 1) / math.log(2)) / rate / 60
    assert course.cem43[2, 2, 2] == pytest.approx(minutes, rel=0.02)


@pytest.mark.parametrize(
    "timing",
    [
        {"pulse_ms": 10, "duration_s": 20},
        {"pulse_ms": 10, "duration_s": 0.5},
        {"pulse_ms": 20, "repetition_hz": 5, "duration_s": 12},
        {"pulse_ms": 300, "repetition_hz": 0.5, "duration_s": 9},
        {"pulse_ms": 3, "duration_s": 4, "repeats": 3, "pause_s": 3},
    ],
)
def test_a_gaussian_source_under_any_timing(timing):
    protocol = Protocol(**timing, after_s=5)
    course = uniform(61, 0.5).run(gaussian(61, 0.5, 2), protocol.phases(), 37.0, probe=(30, 30, 30))
    pulses = np.arange(math.ceil(protocol.duration_s * protocol.repetition_hz)) / protocol.repetition_hz
    starts = np.add.outer(np.arange(protocol.repeats) * (protocol.duration_s + protocol.pause_s), pulses).ravel()
    ends = starts + protocol.pulse_ms / 1e3
    peak, last = (
        np.sum(gaussian_rise(t - starts, 2) - gaussian_rise(t - ends, 2)) for t in (ends[-1], protocol.total_s)
    )
    assert (course.highest_rise_c.max(), course.probe_rise_c[-1]) == pytest.approx((peak, last), rel=0.02)
    assert course.times_s[-1] == pytest.approx(protocol.total_s)


def test_the_perfused_steady_state():
    course = uniform(5, 1, perfusion=PERFUSION).run(np.full((5, 5, 5), HEAT / 20), [(1000, 1)], 37.0)
    assert course.last_rise_c[2, 2, 2] == pytest.approx(HEAT / 20 / PERFUSION, rel=1e-3)


def test_held_water_cools_perfused_tissue_exponentially():
    labels = np.ones((3, 3, 80), np.uint8) * (np.arange(80) >= 4)
    tissue = Bioheat(labels, [Conductor(math.inf, 1e9), Conductor(CAPACITY, CONDUCTIVITY, PERFUSION)], 0.5)
    depth_m = 0.5e-3 * (np.arange(4, 30) - 3.5)
    expected = -20 * np.exp(-depth_m * np.sqrt(PERFUSION / CONDUCTIVITY))
    np.testing.assert_allclose(tissue.settled(-20.0 * (labels == 0), 900)[1, 1, 4:30], expected, rtol=0.02)


@given(st.integers(0, 1000))
def test_mixed_tissues_conserve_energy_and_equal_plain_numpy(seed):
    random, known = np.random.default_rng(seed), conductors(Protocol(perfusion=False))
    labels = random.choice([*range(HELD), AIR], (9, 10, 11)).astype(np.uint8)
    heat = np.pad(random.uniform(0, HEAT, (7, 8, 9)), 1) * (labels < HELD)
    solver, phases = Bioheat(labels, known, 0.6), [(20, 0.5), (10, 0)]
    course = solver.run(heat, phases, 37.0)
    capacity = np.array([conductor.capacity_j_m3_k for conductor in known[:HELD]] + [0, 0])[labels]
    assert np.sum(capacity * course.last_rise_c) == pytest.approx(10 * heat.sum(), rel=1e-5)
    peak, dose = plain_bioheat(labels, known, 0.6, heat, [step[:2] for step in solver.steps(phases)])
    np.testing.assert_allclose(course.peak_rise_c, peak, rtol=0.005)
    np.testing.assert_allclose(course.cem43[labels < HELD], dose[labels < HELD], rtol=0.02)


def test_heating_can_be_cancelled():
    progress = Progress(lambda *_: progress.cancelled.set())
    with pytest.raises(Cancelled):
        uniform(5, 1).run(np.ones((5, 5, 5)), [(100, 1)], 37.0, progress=progress)


@given(st.floats(0.01, 1), st.floats(0.2, 2000), st.integers(1, 50), st.integers(1, 3))
def test_phases_hold_the_protocols_time_and_energy(duty, hz, pulses, repeats):
    protocol = Protocol().retimed(duty, repetition_hz=hz, duration_s=pulses / hz, repeats=repeats, pause_s=2)
    seconds, levels = np.transpose(protocol.phases())
    assert (seconds.sum(), seconds @ levels) == pytest.approx(
        (protocol.total_s, repeats * duty * pulses / hz), rel=1e-5
    )


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        ({"duty_cycle": 30}, "is a fraction"),
        ({"pulse_ms": 20}, "does not fit"),
        ({"duty_cycle": 0.5, "pulse_ms": 1, "repetition_hz": 10}, "not 0.5"),
        ({"duration_s": 80_000}, "in seconds"),
        ({"pulse_ms": 500, "repetition_hz": 1, "duration_s": 0.1}, "longer than the sonication"),
        ({"water_c": 288}, "°C"),
        ({"repeats": 500, "pause_s": 60}, "limit"),
        ({"duration_s": -1}, "above 0"),
    ],
)
def test_impossible_timing_is_refused(timing, cause):
    with pytest.raises(InputError, match=cause):
        Protocol().retimed(**timing)
