"""Drive the real window through docs/sonication.md, and save a picture of each step.

python docs/make_sonication_pictures.py PROFILES.csv FOLDER [--t1 FILE] [--size WIDTH HEIGHT]
"""

import argparse
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QFileDialog
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.gui.application import create_window, wait_until
from synct_gui.gui.dialogs.anatomy import AtlasDialog
from synct_gui.gui.dialogs.deliveries import DeliveriesDialog
from synct_gui.gui.dialogs.planning import SearchDialog
from synct_gui.gui.dialogs.tank import CalibrateDialog, FitDialog, WaterDialog
from synct_gui.io.navigators import brainsight
from synct_gui.io.navigators.trajectory import Trajectory
from synct_gui.transducers.pose import Placement


def write_log(placement: Placement, path: Path) -> None:
    """A made-up sample of the exit plane, 2 mm to the side and turned by 3°."""
    error = transforms.affine(Rotation.from_euler("x", 3, degrees=True).as_matrix(), (2, 0, 0))
    exit_plane = transforms.affine(placement.pose.rotation, placement.exit_mm)
    path.write_text(
        brainsight.write([Trajectory("Sample 1", exit_plane @ error)]).replace("Target Name", "Sample Name")
    )


def main(profiles: Path, folder: Path, t1: Path | None, size: list[int], scratch: Path) -> None:
    window = create_window()
    workspace, actions = window.workspace, window.menus.actions
    workspace.told.connect(lambda text, _: print(text))
    window.resize(*size)

    def settle() -> None:
        for _ in range(5):  # timers start more work
            wait_until(lambda: window.is_idle)

    def save(name: str, dialog: QDialog | None = None) -> None:
        QTest.qWait(800)  # the slices fit and sharpen once the pose rests
        picture = window.grab()
        if dialog:
            with QPainter(picture) as painter:
                painter.drawPixmap(310, 70, dialog.grab())
        picture.save(str(folder / f"{name}.png"))

    def dialog_of[Kind: QDialog](kind: type[Kind]) -> Kind:
        settle()
        return window.findChildren(kind)[-1]

    def add_target(name: str) -> None:
        actions["atlas_target"].trigger()
        dialog = dialog_of(AtlasDialog)
        dialog.name.setCurrentText(name)
        dialog.accept()
        settle()

    settle()
    save("welcome")
    window.documents.open_images({"mr": t1}) if t1 else window.documents.open_sample(real=True)
    wait_until(window.waiting.isVisible)
    save("waiting")
    wait_until(lambda: workspace.is_open)

    actions["calibrate"].trigger()
    dialog = dialog_of(CalibrateDialog)
    dialog.files["profiles"].setText(str(profiles))
    dialog.device.setCurrentText("ctx-500")
    dialog.serial.setText("024")
    dialog.accept()
    save("calibration", fit := dialog_of(FitDialog))
    with patch.object(QFileDialog, "getSaveFileName", return_value=(str(scratch / "ctx-500-024.json"), "")):
        fit.save.click()

    add_target("amygdala-left")
    actions["best_pose"].trigger()
    dialog_of(SearchDialog).close()
    actions["water"].trigger()
    save("water", water := dialog_of(WaterDialog))
    water.close()
    actions["simulate"].trigger()
    settle()
    save("amygdala")
    print(*window.metrics.rows(), window.plan.contact.text(), window.metrics.notes.text(), sep="\n")

    add_target("m1-left")
    target_mm = np.array(workspace.plan.pose.target_mm)
    over_mm = target_mm + 27 * transforms.unit((-0.6, 0, 0.8))
    at = window.viewport.project(over_mm, window.viewport.visible_scenes()[0])[0, :2]
    workspace.place_on_scalp(over_mm + (0, -25, 0))
    settle()
    QTest.mouseClick(window.viewport.plotter, Qt.MouseButton.LeftButton, pos=QPoint(*at.round().astype(int).tolist()))
    actions["best_pose"].trigger()
    dialog_of(SearchDialog).close()
    window.plan.pad.setValue(10)
    actions["two_by_two"].trigger()
    actions["simulate"].trigger()
    settle()
    save("m1")
    print(*window.metrics.rows(), window.plan.contact.text(), window.metrics.notes.text(), sep="\n")

    with patch.object(QFileDialog, "getSaveFileName", return_value=(str(scratch / "targets.txt"), "")):
        actions["export_targets"].trigger()
    settle()
    with patch.object(QFileDialog, "getExistingDirectory", return_value=str(scratch / "fields")):
        actions["export_mni"].trigger()
    settle()
    print((scratch / "targets.txt").read_text(), sorted(path.name for path in (scratch / "fields").iterdir()))
    window.banner.hide()
    write_log(workspace.plan.placement, scratch / "samples.txt")
    window.open_files([scratch / "samples.txt"])
    save("delivered", dialog_of(DeliveriesDialog))
    window.arrangement.buttons["Coronal"].click()
    save("maximised")
    window.close_without_asking()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--t1", type=Path, help="by default, Colin27")
    parser.add_argument("--size", type=int, nargs=2, default=[1600, 1000])
    with tempfile.TemporaryDirectory() as settings:
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_DATA_HOME"] = settings
        main(**vars(parser.parse_args()), scratch=Path(settings))
