"""Rays, searches and the window, on the real head. It needs a display.

xvfb-run -a -s "-screen 0 1920x1200x24" python -m tests.benchmarks.planning [rays] [start] [window] [views] [large_ct]
"""

import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from synct_gui.core import transforms
from synct_gui.core.sampling import resample
from synct_gui.core.volume import Grid
from synct_gui.gui.application import create_window, wait_until
from synct_gui.gui.panels.profiles import FocusProfiles
from synct_gui.io.nifti import write_nifti
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import Scan
from synct_gui.options.groups import PlanOptions
from synct_gui.placement.search import best_pose
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner.cases import open_case
from synct_gui.planner.measuring import measure
from synct_gui.planner.plan_options import applied
from synct_gui.planner.planner import Planner
from synct_gui.transducers.pose import Pose
from tests import ray_oracle
from tests.benchmarks.measure import median_seconds, run_named
from tests.realdata import CT, LEFT_VIM, T1
from tests.windows import LEFT

PLAN = Plan(pose=Pose(target_mm=LEFT_VIM))


@cache
def head():
    return open_case(ct=CT, mr=T1)


def rays():
    ours = median_seconds(lambda: measure(head(), PLAN), 30)
    origins = PLAN.placement.rays.origin_mm
    plain = median_seconds(
        lambda: [
            ray_oracle.trace(s.anatomy.hu, origins, np.array(LEFT_VIM), np.eye(3)) for s in head().skulls.values()
        ],
        2,
    )
    print(f"both skulls: {1e3 * ours:.1f} ms, {plain / ours:.0f} times faster than SciPy's {plain:.2f} s")
    planner = Planner.of(head(), PlanSet(plans=(PLAN,)))
    print(f"Planner.rays at another tilt: {1e3 * median_seconds(lambda: planner.rays(tilt=(3, 4)), 30):.0f} ms")
    print(f"best tilt: {median_seconds(lambda: best_pose(head(), PLAN), 2):.2f} s")


def start():
    code = (
        "import os; from synct_gui.gui.application import *; w = create_window(); QApplication.processEvents(); "
        "os._exit(0)"
    )
    print(
        "to a shown window: "
        f"{median_seconds(lambda: subprocess.run([sys.executable, '-c', code], check=True), 3):.2f} s"
    )


class Heartbeat:
    """The longest that the event loop was kept waiting."""

    def __init__(self):
        self._last, self._gaps, self._timer = time.perf_counter(), [], QTimer(interval=2)
        self._timer.timeout.connect(self._beat)
        self._timer.start()

    def _beat(self):
        self._gaps.append(time.perf_counter() - self._last)
        self._last = time.perf_counter()

    def report(self, name):
        print(
            f"{name}: {sum(self._gaps):.1f} s; longest stalls {np.round(1e3 * np.sort(self._gaps)[:-4:-1]).tolist()} "
            "ms",
            flush=True,
        )
        self._last, self._gaps = time.perf_counter(), []


def window():
    shown = create_window()
    workspace = shown.workspace
    workspace.told.connect(lambda *message: print(*message))
    workspace.live.enable(False)
    wait_until(lambda: True)
    heartbeat = Heartbeat()
    shown.open_files([CT, T1])
    wait_until(lambda: workspace.is_open)
    heartbeat.report("inference and registration")
    wait_until(lambda: shown.is_idle)
    workspace.edit_part("", "pose", target_mm=LEFT_VIM)
    workspace.edit_part("", "solve", grid="draft")
    wait_until(lambda: shown.is_idle)
    heartbeat.report("first drawing and meshes")
    workspace.simulate()
    wait_until(lambda: shown.is_idle)
    heartbeat.report("a simulation of both skulls")
    print(*shown.metrics.rows(), sep="\n")

    def scroll():
        shown.display.set(crosshair_mm=transforms.as_point(np.add(shown.display.options.crosshair_mm, (0, 0, 0.2))))
        shown.slices.grab()

    def change_pose(signal=workspace.rays_changed):
        wait_until(lambda: shown.is_idle)
        loop, begun = QEventLoop(), time.perf_counter()
        signal.connect(loop.quit)
        workspace.edit_part("", "pose", tilt_deg=(workspace.plan.pose.tilt_deg[0] + 0.3, 0))
        loop.exec()
        signal.disconnect(loop.quit)
        shown.metrics.grab()
        return time.perf_counter() - begun

    print(
        f"slice scroll: {1e3 * median_seconds(scroll, 20):.0f} ms; 3D frame: "
        f"{1e3 * median_seconds(shown.viewport.plotter.render, 9):.0f} ms"
    )
    shown.viewport.plotter.suppress_rendering = True
    print(f"pose to table and maps: {1e3 * np.median([change_pose() for _ in range(15)]):.0f} ms")
    workspace.live.enable(True)
    heartbeat = Heartbeat()
    wait_until(lambda: workspace.live.result)
    heartbeat.report("the live solves of both skulls")
    times = [change_pose(workspace.live.changed) for _ in range(15)]
    print(f"pose to live pressure of both skulls, in the table: {1e3 * np.median(times):.0f} ms")
    shown.close_without_asking()


def views():
    """From a change to its painted slices, with a CTX-500's field on show. The 3D frame is timed apart."""
    shown = create_window()
    workspace, display = shown.workspace, shown.display
    workspace.live.enable(False)
    shown.resize(1600, 1000)
    shown.open_files([T1])
    wait_until(lambda: workspace.is_open and shown.is_idle)
    options = PlanOptions.checked(transducer="ctx-500", target=transforms.as_point(workspace.plan.pose.target_mm))
    workspace.edit_plan("", lambda plan: applied(options, plan))
    workspace.simulate()
    wait_until(lambda: shown.is_idle)
    print(f"a 3D frame with the scalp and housing: {1e3 * median_seconds(shown.viewport.plotter.render, 9):.0f} ms")
    shown.viewport.plotter.suppress_rendering = True
    entry_mm = workspace.plan.placement.exit_mm
    axial, profiles = shown.slices.views["Axial"], shown.findChild(FocusProfiles)
    changes = {
        "overlay opacity": lambda odd: display.set(overlay_opacity_percent=60 + odd),
        "overlay threshold": lambda odd: display.set(overlay_from_percent=20 + odd),
        "maximise and back": lambda odd: display.set(maximised="Coronal" * odd),
        "2 x 2 and back": lambda odd: display.set(maximised="", two_by_two=bool(odd)),
        "ruler": lambda odd: QTest.mouseClick(axial, LEFT, Qt.KeyboardModifier.ShiftModifier, QPoint(50 + odd, 50)),
        "profile": lambda odd: profiles.line.activated.emit(odd),
        "drag on the scalp": lambda odd: workspace.place_on_scalp(entry_mm + (3 * odd, 0, 0)),
    }
    for name, change in changes.items():
        times = []
        for step in range(12):
            wait_until(lambda: shown.is_idle)
            begun = time.perf_counter()
            change(step % 2)
            QApplication.processEvents()
            times.append(time.perf_counter() - begun)
        print(f"{name}: {1e3 * np.median(times):.0f} ms")
    shown.close_without_asking()


def large_ct():
    volume = read_scan(CT).volume
    grid = Grid((512, 512, 300), transforms.affine((0.48, 0.48, 0.67), volume.grid.corners_mm[-1] - (232, 252, 199)))
    large = resample(volume, grid, outside=-1000)
    with tempfile.TemporaryDirectory() as folder:
        write_nifti(
            Scan(large.with_data(large.data.astype(np.int16)), stored_axes=tuple("LPS")), Path(folder, "ct.nii.gz")
        )
        shown, begun = create_window(), time.perf_counter()
        shown.documents.open_images({"ct": Path(folder, "ct.nii.gz")})
        while not (shown.workspace.is_open and shown.viewport.scenes["rct"].skull.visibility):
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        shown.viewport.plotter.render()
        print(f"512 x 512 x 300, compressed, to its first 3D view: {time.perf_counter() - begun:.1f} s")
        shown.close_without_asking()


if __name__ == "__main__":
    run_named(rays, start, window, views, large_ct)
