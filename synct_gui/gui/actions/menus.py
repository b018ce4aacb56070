"""Every action of the window, with its menus and the tool bar."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu, QMessageBox

from synct_gui import __version__
from synct_gui.core.errors import SynctError
from synct_gui.gui.actions.commands import Commands
from synct_gui.gui.actions.devices import DeviceCommands
from synct_gui.gui.actions.documents import PLANS_AND_IMAGES
from synct_gui.gui.actions.exports import Exports
from synct_gui.gui.actions.navigation import NavigationCommands
from synct_gui.gui.dialogs.sequence import SequenceDialog
from synct_gui.options.contrasts import Contrast
from synct_gui.plan.results import DoseResult
from synct_gui.sct.card import LIMBS_MODEL

if TYPE_CHECKING:
    from synct_gui.gui.window import MainWindow

_TOOLS = {
    "open": ("Open", "folder-open-outline"),
    "save": ("Save", "content-save-outline"),
    "undo": ("Undo", "undo"),
    "redo": ("Redo", "redo"),
    "atlas_target": ("Atlas target", "brain"),
    "best_pose": ("Best pose", "angle-acute"),
    "placements": ("Placements", "map-marker-radius-outline"),
    "simulate": ("Simulate", "waves"),
    "report": ("Report", "file-document-outline"),
    "export_maps": ("Export maps", "table-arrow-right"),
    "export_fields": ("Export fields", "export-variant"),
    "screenshot": ("Screenshot", "camera-outline"),
}
_CONTROLS = """3D view
Drag the green ring, or Shift-drag: move the target.
Drag the blue dot, or Ctrl-drag: tilt.
Drag elsewhere: turn the camera. Wheel: zoom. Middle-drag: pan.
Click the scalp: put the device there. Drag its housing: slide it.
Click an element: select it.

Slices
Click: crosshair. Double-click: target. Wheel: next slice.
Ctrl+wheel: zoom. Right-drag: window. Middle-drag: pan.
Shift-drag: ruler. The button in a view's corner maximises it.

Keys, in either
Arrows, Page Up and Page Down: move the target by 1 mm.
Ctrl+arrows: tilt by 1°. With Shift, a tenth of that.

Element maps
Click: select. Double-click, or draw a loop: switch off or on."""


class Menus:
    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self.actions: dict[str, QAction] = {}
        self._need_case: list[QAction] = []
        workspace, documents, bar = window.workspace, window.documents, window.menuBar()
        self.commands = commands = Commands(window, workspace, window.display, documents)
        self.exports = exports = Exports(window, workspace, window.display, documents)
        self.navigation = navigation = NavigationCommands(window, workspace, window.display, documents, exports.result)
        devices = DeviceCommands(window, workspace, documents)
        add = self._add

        menu = bar.addMenu("&File")
        add(
            menu,
            "open",
            "&Open…",
            lambda: documents.open_files(documents.ask_open("Open a plan or images", PLANS_AND_IMAGES)),
            "Ctrl+O",
            False,
        )
        for role, text in (("mr", "Open an &MR…"), ("ct", "Open a &CT…"), ("sct", "Open an sCT…")):
            add(menu, f"open_{role}", text, partial(documents.open_image, role), needs_case=False)
        add(menu, "open_folder", "Open a &DICOM folder…", documents.open_folder, needs_case=False)
        add(menu, "open_bones", "Open a bone lesion…", commands.open_bone_case, needs_case=False)
        self._recent = menu.addMenu("Open &recent")
        self._recent.aboutToShow.connect(self._fill_recent)
        add(menu, "sample", "Open the simulated sample", documents.open_sample, needs_case=False)
        add(menu, "real_sample", "Open the real T1 sample", partial(documents.open_sample, real=True), needs_case=False)
        menu.addSeparator()
        self._add_contrasts(menu.addMenu("The MR's con&trast"))
        add(menu, "model", "Choose the sCT model…", documents.choose_model, needs_case=False)
        add(
            menu,
            "limbs_model",
            "Use the model for limbs",
            partial(documents.use_model, Path(LIMBS_MODEL)),
            needs_case=False,
        )
        add(menu, "default_model", "Use the default model", partial(documents.use_model, None), needs_case=False)
        menu.addSeparator()
        add(menu, "save", "&Save the plan", documents.save, "Ctrl+S")
        add(menu, "save_as", "Save the plan &as…", partial(documents.save, ask=True), "Ctrl+Shift+S")
        menu.addSeparator()
        add(menu, "quit", "&Quit", window.close, "Ctrl+Q", False)

        menu = bar.addMenu("&Edit")
        for name, action, keys in (
            ("undo", workspace.history.createUndoAction(window), ["Ctrl+Z"]),
            ("redo", workspace.history.createRedoAction(window), ["Ctrl+Shift+Z", "Ctrl+Y"]),
        ):
            action.setShortcuts([QKeySequence(key) for key in keys])
            menu.addAction(action)
            self.actions[name] = action
        menu.addSeparator()
        add(menu, "mend", "&Mend the sCT with a brush…", commands.mend_sct, "Ctrl+M")
        add(menu, "nudge_registration", "Check and nudge the registration…", commands.nudge_registration)

        menu = bar.addMenu("&Plan")
        add(menu, "add_target", "Add a target at the crosshair", commands.add_target, "Ctrl+T")
        add(menu, "atlas_target", "Add a target from an atlas…", commands.atlas_target)
        add(menu, "import_targets", "Import targets…", navigation.choose_targets)
        add(menu, "rename_target", "Rename the target…", commands.rename_target)
        add(menu, "remove_target", "Remove the target", commands.remove_target)
        menu.addSeparator()
        add(menu, "load_region", "Load a region or an fMRI map…", commands.load_region)
        add(menu, "target_region", "Move the target to the region's middle", commands.target_region)
        add(menu, "remove_region", "Remove the region", commands.remove_region)
        menu.addSeparator()
        add(menu, "best_pose", "Find the best tilt or entry", commands.best_pose, "Ctrl+B")
        add(menu, "placements", "Map the &placements by pressure", workspace.rank_placements, "Ctrl+P")
        menu.addSeparator()
        add(menu, "load_mapping", "Open an HU mapping…", commands.load_mapping)
        add(menu, "simulate", "&Simulate", workspace.simulate, "Ctrl+R")
        add(menu, "compare_corrections", "Compare the three corrections", workspace.compare_corrections)
        add(menu, "heat", "Simulate the &heating", self._heat, "Ctrl+H")

        menu = bar.addMenu("&Transducer")
        add(menu, "edit_transducer", "Edit the transducer…", devices.edit_transducer)
        add(menu, "import_transducer", "Import a transducer…", devices.import_transducer)
        add(menu, "save_transducer", "Save the transducer…", devices.save_transducer)
        menu.addSeparator()
        add(menu, "water", "Show it in &water…", devices.show_in_water, needs_case=False)
        add(menu, "calibrate", "&Calibrate from tank profiles…", devices.calibrate, needs_case=False)
        menu.addSeparator()
        add(menu, "all_elements_on", "Switch every element on", devices.all_elements_on)
        add(menu, "inactive_off", "Switch the inactive elements off", devices.inactive_off)

        menu = bar.addMenu("&Compare")
        add(menu, "read_log", "Read the &delivered poses…", navigation.choose_log)
        add(menu, "compare_deliveries", "Compare planned with delivered", navigation.compare)
        add(menu, "forget_deliveries", "Forget this target's delivered poses", navigation.forget)
        menu.addSeparator()
        add(menu, "evaluate", "Score the sCT against the CT…", partial(commands.evaluate, exports.evaluation))
        menu.addSeparator()
        add(menu, "start_study", "Run a study…", commands.start_study, needs_case=False)
        add(menu, "open_study", "Open a study…", commands.choose_study, needs_case=False)

        menu = bar.addMenu("E&xport")
        add(
            menu,
            "report",
            "Sonication report (HTML, PDF)…",
            lambda: exports.report(window.dose.request(), window.dose.heading()),
        )
        add(menu, "export_maps", "Element maps (CSV, PNG, SVG)…", exports.element_maps)
        add(menu, "export_fields", "Pressure fields and element phases…", exports.fields)
        add(menu, "export_mni", "The same, also in MNI space…", partial(exports.fields, mni=True))
        add(menu, "export_placements", "Placements (CSV, PNG)…", exports.placements)
        add(menu, "export_targets", "Targets (Slicer, Brainsight, Localite, BabelBrain, k-Plan)…", exports.targets)
        add(menu, "export_kranion", "Kranion's table and phases…", exports.kranion)
        menu.addSeparator()
        add(menu, "export_sct", "sCT as NIfTI…", exports.sct)
        add(menu, "export_skull", "sCT as NIfTI, skull only…", partial(exports.sct, skull_only=True))
        add(menu, "export_dicom", "sCT as DICOM…", exports.dicom)
        add(menu, "export_meshes", "Skull meshes (STL)…", exports.meshes)
        menu.addSeparator()
        add(menu, "screenshot", "Screenshot…", exports.screenshot)

        self.view = menu = bar.addMenu("&View")
        add(menu, "reset_camera", "Reset the 3D camera", lambda: window.viewport.reset_camera(), "Ctrl+0")
        for name, text, key, two_by_two in (
            ("stacked", "3D above the slices", "Ctrl+1", False),
            ("two_by_two", "2 x 2", "Ctrl+2", True),
        ):
            add(menu, name, text, partial(window.display.set, two_by_two=two_by_two, maximised=""), key)
        menu.addSeparator()
        for theme in ("dark", "light"):
            add(menu, theme, f"{theme.capitalize()} theme", partial(window.use_theme, theme), needs_case=False)
        menu.addSeparator()

        menu = bar.addMenu("&Help")
        add(
            menu,
            "controls",
            "Mouse and keys",
            lambda: QMessageBox.information(window, "Mouse and keys", _CONTROLS),
            "F1",
            False,
        )
        about = (
            f"SynCT {__version__}\n\nFor research only. It is not a medical device.\n\nColin27 is © 1993–2009 Louis "
            "Collins, McConnell Brain Imaging Centre, Montreal Neurological Institute, McGill University."
        )
        add(menu, "about", "About SynCT", lambda: QMessageBox.about(window, "SynCT", about), needs_case=False)

        tools = window.addToolBar("Tools")
        tools.setObjectName("tools")
        tools.setMovable(False)
        tools.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for name, (text, _) in _TOOLS.items():
            if name in ("undo", "atlas_target", "report"):
                tools.addSeparator()
            self.actions[name].setIconText(text)
            tools.addAction(self.actions[name])
        workspace.opened.connect(self._enable)

    def _add(
        self, menu: QMenu, name: str, text: str, slot: Callable[[], object], keys: str = "", needs_case: bool = True
    ) -> None:
        action = self.actions[name] = menu.addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: self.guarded(slot))
        if needs_case:
            action.setEnabled(False)
            self._need_case.append(action)

    def _add_contrasts(self, menu: QMenu) -> None:
        documents, choices = self._window.documents, (None, *Contrast)
        for contrast in choices:
            name, text = f"contrast_{contrast or 'recognised'}", contrast.label if contrast else "Recognise it"
            self._add(menu, name, text, partial(documents.use_contrast, contrast), needs_case=False)
            self.actions[name].setCheckable(True)
        marks = dict(zip(choices, menu.actions(), strict=True))

        def mark() -> None:
            for contrast, action in marks.items():
                action.setChecked(contrast is documents.contrast)

        menu.aboutToShow.connect(mark)
        menu.addSeparator()
        self._add(menu, "open_inversion", "Add an MP2RAGE's second inversion…", documents.add_second_inversion)

    def _heat(self) -> None:
        window = self._window

        def show(result: DoseResult) -> None:
            SequenceDialog(window, window.workspace, result).show() if result.sequence else window.display.set(
                pressure="rise"
            )

        window.workspace.heat(window.dose.request(), show)

    def guarded(self, slot: Callable[[], object]) -> None:
        try:
            slot()
        except SynctError as error:
            self._window.workspace.tell_error(error)

    def _enable(self) -> None:
        for action in self._need_case:
            action.setEnabled(True)

    def _fill_recent(self) -> None:
        self._recent.clear()
        for path in self._window.documents.recent:
            self._recent.addAction(str(path).replace("&", "&&"), partial(self._window.documents.open_files, [path]))

    def colour_icons(self) -> None:
        for name, (_, icon) in _TOOLS.items():
            self.actions[name].setIcon(qtawesome.icon(f"mdi6.{icon}", color=QApplication.palette().text().color()))
