"""Drive the real window through docs/limbs.md from a T1 alone, and save a picture of the pressure and of the heat.

python docs/make_limb_pictures.py T1 FOLDER
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from synct_gui.gui.application import create_window, wait_until
from synct_gui.gui.dialogs.planning import SearchDialog


def main(t1: Path, folder: Path) -> None:
    window = create_window()
    workspace, actions = window.workspace, window.menus.actions
    workspace.told.connect(lambda text, _: print(text))
    window.resize(1600, 1000)

    def do(action: str) -> None:
        actions[action].trigger()
        for _ in range(5):  # timers start more work
            wait_until(lambda: window.is_idle)

    def save(name: str) -> None:
        QTest.qWait(800)
        window.grab().save(str(folder / f"{name}.png"))
        print(*window.metrics.rows(), window.metrics.notes.text(), sep="\n")

    with patch.object(QMessageBox, "question", return_value=QMessageBox.StandardButton.Yes):
        window.documents.open_images({"mr": t1})
        wait_until(lambda: workspace.is_open and window.is_idle)
    do("best_pose")
    window.findChildren(SearchDialog)[-1].close()
    workspace.edit_plan(
        "Set the sonication",
        lambda plan: plan.changed(
            drive=plan.drive.at_level("acoustic_power_w", 2),
            protocol=plan.protocol.retimed(duty_cycle=1, duration_s=10, after_s=10),
        ),
    )
    do("simulate")
    save("limb")
    window.tabs.setCurrentIndex(1)
    do("heat")
    save("limb-heat")
    window.close_without_asking()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as settings:
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_DATA_HOME"] = settings
        main(*map(Path, sys.argv[1:]))
