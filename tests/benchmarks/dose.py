"""Dose on the real head: python -m tests.benchmarks.dose [whole_command] [against_numpy] [far_bone] [hemisphere]"""

import tempfile
import time
from dataclasses import replace

import numpy as np

from synct_gui.options.groups import PlanOptions
from synct_gui.plan.case import RCT
from synct_gui.planner.cases import open_case
from synct_gui.planner.plan_options import applied
from synct_gui.planner.simulating import medium_of, simulate
from synct_gui.thermal import heating
from synct_gui.thermal.bioheat import Bioheat
from synct_gui.thermal.deposition import BONE, BRAIN, deposition
from tests.benchmarks.measure import run_named, synct
from tests.plain_bioheat import plain_bioheat
from tests.realdata import BOWL_TARGET, CT, LEFT_VIM, T1

BOWL = {"transducer": "ctx-500", "target": BOWL_TARGET, "duration_s": 80}


def whole_command():
    for name, images in (("T1", ["--mr", T1]), ("T1 and CT", ["--mr", T1, "--ct", CT])):
        with tempfile.TemporaryDirectory() as folder:
            options = ["--transducer", "ctx-500", "--target", *BOWL_TARGET, "--duration-s", 80, "--out", folder]
            print("{} to the report: {:.0f} s, {:.1f} GB".format(name, *synct("dose", *images, *options)), flush=True)


def _solved(**options):
    """The medium, where the sound becomes heat, and the plan."""
    case, plan = open_case(ct=CT), applied(PlanOptions.checked(**options))
    medium, field = medium_of(case.skulls[RCT], plan, for_heat=True), simulate(case, plan, for_heat=True).skulls[RCT]
    return medium, deposition(medium, field, plan.transducer.frequency_hz), plan


def _on_grid(medium, deposited, plan):
    grid = heating.heat_grid(medium.head, [deposited], [plan.protocol])
    return heating.labels_on(grid, medium, plan.protocol), heating.heat_on(grid, deposited)


def _heated(medium, deposited, plan):
    labels, heat = _on_grid(medium, deposited, plan)
    return labels, heating.heat_head(medium, labels, [(heat, plan.protocol)], plan.pose.aim_mm)


def _timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def against_numpy():
    """The same cells and steps. NumPy's are single precision, with the faces' conductances made beforehand."""
    head = _solved(**BOWL)
    (_, found), whole_s = _timed(lambda: _heated(*head))
    (labels, heat), protocol = _on_grid(*head), head[2].protocol
    conductors, cell_mm = heating.conductors(protocol), labels.grid.spacing_mm[0]
    solver = Bioheat(labels.data, conductors, cell_mm)
    steps = [step[:2] for step in solver.steps(protocol.phases())]
    _, solver_s = _timed(lambda: Bioheat(labels.data, conductors, cell_mm).run(heat, protocol.phases(), 37.0, 3))
    (peak, _), plain_s = _timed(lambda: plain_bioheat(labels.data, conductors, cell_mm, heat, steps))
    print(
        f"{labels.grid.size / 1e6:.0f} M cells, {len(steps)} steps: the heating takes {whole_s:.1f} s, and its solver "
        f"{solver_s:.1f} s; {plain_s / whole_s:.1f} and {plain_s / solver_s:.1f} times faster than NumPy, and within "
        f"{np.abs(peak * (labels.data <= BRAIN) - found.rise_c.data).max() / peak.max():.4%} of it"
    )


def _far_rise_c(medium, deposited, plan):
    """In bone over 35 mm past the focus."""
    labels, found = _heated(medium, deposited, plan)
    past_mm = (plan.pose.aim_mm - labels.grid.points_mm()) @ plan.pose.rotation[:, 2]
    return float(found.rise_c.data[(labels.data == BONE) & (past_mm > 35)].max(initial=0)), found


def _with_and_without_far_bone(medium, deposited, plan):
    for name, heats in (("the solved box alone", deposited.heat_w_m3[:1]), ("with far bone", deposited.heat_w_m3)):
        far_c, found = _far_rise_c(medium, replace(deposited, heat_w_m3=heats), plan)
        print(f"{name}: {far_c:.2f} °C in far bone;", found.summary(), flush=True)


def far_bone():
    """The angular spectrum beyond the box, against a solve of the whole head."""
    side = {"transducer": "ctx-250", "target": (-285, -244, 1655), "tilt": (0, -88), "mapping": "k-plan"}
    side |= {"free_field_isppa_w_cm2": 30, "duration_s": 80}
    _with_and_without_far_bone(*_solved(**side))
    print(f"the whole head solved: {_far_rise_c(*_solved(**side, extent='head'))[0]:.2f} °C in far bone")


def hemisphere():
    timing = {"duty_cycle": 1, "duration_s": 10, "after_s": 30, "water_c": 15}
    _with_and_without_far_bone(*_solved(target=LEFT_VIM, correction="ray", acoustic_power_w=600, **timing))


if __name__ == "__main__":
    run_named(whole_command, against_numpy, far_bone, hemisphere)
