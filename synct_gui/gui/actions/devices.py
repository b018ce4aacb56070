"""The commands on a transducer: its file, its elements, its field in water and its calibration."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QInputDialog, QWidget

from synct_gui.core.errors import SynctError
from synct_gui.gui.actions.documents import Documents
from synct_gui.gui.dialogs.planning import TransducerEditor
from synct_gui.gui.dialogs.tank import CalibrateDialog, FitDialog, WaterDialog
from synct_gui.gui.state.workspace import Workspace
from synct_gui.options.groups import OPTIONS
from synct_gui.planner import tank
from synct_gui.planner.plan_options import with_inactive_off
from synct_gui.transducers.catalogue import NeedsFrequency, load_transducer, save_transducer
from synct_gui.transducers.transducer import Transducer

_DEVICE_FILES = "SynCT transducer (*.json)"


class DeviceCommands:
    def __init__(self, window: QWidget, workspace: Workspace, documents: Documents) -> None:
        self._window, self._workspace, self._documents = window, workspace, documents

    def edit_transducer(self) -> None:
        TransducerEditor(self._window, self._workspace.plan.transducer, self._workspace.use_transducer).open()

    def import_transducer(self) -> None:
        for path in self._documents.ask_open(
            "Import a transducer", "Transducers (*.json *.ini *.csv *.tsv *.txt *.xlsx)"
        )[:1]:
            try:
                self._workspace.use_transducer(load_transducer(path))
            except NeedsFrequency:
                khz, accepted = QInputDialog.getDouble(
                    self._window, "Transducer", "Frequency (kHz)", 650, *OPTIONS["frequency_khz"].span, 1
                )
                if accepted:
                    self._workspace.use_transducer(load_transducer(path, khz))

    def save_transducer(self) -> None:
        if path := self._documents.ask_save("Save the transducer", "transducer.json", _DEVICE_FILES):
            save_transducer(self._workspace.plan.transducer, path)

    def all_elements_on(self) -> None:
        self._workspace.edit_plan("Switch every element on", lambda plan: plan.changed(elements_off=frozenset()))

    def inactive_off(self) -> None:
        self._workspace.edit_plan("Switch the inactive elements off", partial(with_inactive_off, self._workspace.case))

    def show_in_water(self) -> None:
        if not self._workspace.is_open:
            WaterDialog(self._window, load_transducer("ctx-500"), None, None).show()
            return
        plan = self._workspace.plan
        WaterDialog(self._window, plan.transducer, plan.placement.focus_depth_mm, plan.drive).show()

    def calibrate(self) -> None:
        workspace = self._workspace

        def start(path: Path, device: Transducer, serial: str, date: str, depth_mm: float | None) -> None:
            workspace.run(
                "Calibrating",
                lambda progress: tank.calibrate(path, device, serial, date, depth_mm, progress),
                lambda fit: FitDialog(self._window, fit, partial(self._keep, fit)).show(),
            )

        CalibrateDialog(self._window, workspace.plan.transducer if workspace.is_open else None, start).open()

    def _keep(self, fit: tank.Fit) -> bool:
        if not (path := self._documents.ask_save("Save the calibrated transducer", "transducer.json", _DEVICE_FILES)):
            return False
        try:
            fit.write(path)
        except SynctError as error:
            self._workspace.tell_error(error)
            return False
        if self._workspace.is_open:
            self._workspace.use_transducer(fit.device)
        return True
