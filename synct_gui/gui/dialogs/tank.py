"""A device in water alone, and its calibration against a tank's profiles."""

import datetime
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QFormLayout, QHBoxLayout, QLabel, QLineEdit, QSizePolicy, QVBoxLayout, QWidget

from synct_gui.acoustics.settings import DriveSettings
from synct_gui.acoustics.sources.abilities import reach_mm
from synct_gui.acoustics.water import WaterResult
from synct_gui.core.errors import InputError
from synct_gui.gui.dialogs.forms import FormDialog, text_table
from synct_gui.gui.state.jobs import Worker
from synct_gui.gui.widgets.chart import Chart, Series
from synct_gui.gui.widgets.controls import Choice, Legend, Number, button, label, row, to_image
from synct_gui.planner.tank import Fit, device_in_water
from synct_gui.reports import styles
from synct_gui.reports.water import FIT_HEADINGS, fit_rows, intensity_w_cm2, water_rows
from synct_gui.transducers.catalogue import load_transducer, transducer_names
from synct_gui.transducers.transducer import Transducer

_FROM_EXIT = "From the exit plane (mm)"


class WaterDialog(QDialog):
    def __init__(
        self, parent: QWidget, device: Transducer, depth_mm: float | None, drive: DriveSettings | None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("In water")
        self.resize(820, 480)
        self._own, self._device, self._drive = device, device, drive
        self.result_shown: WaterResult | None = None
        self._worker = Worker(self)
        self.device = Choice({name: name for name in (device.name, *transducer_names())}, self._choose)
        self.depth_mm = Number(-500, 500, self._calculate, " mm")
        self.figures, self.chart, self._legend = label(), Chart(_FROM_EXIT, "W/cm²", "Calculating…"), Legend()
        self._worker.failed.connect(lambda error: self.figures.setText(str(error)))
        self._picture = QLabel(scaledContents=True)
        self._picture.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._picture.setContentsMargins(6, 0, 6, 0)
        self._form, pictures = QFormLayout(), QVBoxLayout()
        self._form.addRow("Transducer", self.device)
        self._form.addRow("Depth", self.depth_mm)
        self._form.addRow(self.figures)
        pictures.addWidget(self._legend)
        pictures.addWidget(self._picture, 1)
        pictures.addWidget(self.chart, 1)
        layout = QHBoxLayout(self)
        layout.addLayout(self._form, 2)
        layout.addLayout(pictures, 3)
        self.finished.connect(self._worker.close)
        self.finished.connect(self.deleteLater)
        self._choose(device.name, depth_mm)

    def _choose(self, name: str, depth_mm: float | None = None) -> None:
        self._device = device = self._own if name == self._own.name else load_transducer(name)
        self._form.setRowVisible(self.depth_mm, self._has_depth)
        self.depth_mm.blockSignals(True)
        self.depth_mm.setRange(*reach_mm(device) if self._has_depth else (0, 0))
        self.depth_mm.setValue(depth_mm or device.exit_plane_mm)
        self.depth_mm.blockSignals(False)
        self._calculate(self.depth_mm.value())

    @property
    def _has_depth(self) -> bool:
        return len(self._device.elements) > 1 and not self._device.is_dome

    def _calculate(self, depth_mm: float) -> None:
        device, drive = self._device, self._drive if self._device is self._own else None
        set_mm = float(np.clip(depth_mm, *reach_mm(device))) if self._has_depth else None
        self._worker.request(lambda _: device_in_water(device, set_mm, drive=drive), self._show)

    def _show(self, result: WaterResult) -> None:
        self.result_shown, highest_pa = result, float(result.plane_pa.max())
        self.figures.setText("\n".join(f"{name}: {value}" for name, value in water_rows(result.summary())))
        ends = np.searchsorted(result.depths_mm, (result.span.near_mm, result.span.far_mm)).clip(
            0, len(result.axial_pa) - 1
        )
        self.chart.show_series([Series("−3 dB", styles.BLUE, result.depths_mm, intensity_w_cm2(result), ends.tolist())])
        colours = colormaps[styles.PRESSURE_COLOURS](result.plane_pa / highest_pa, bytes=True)
        self._picture.setPixmap(QPixmap.fromImage(to_image(colours)))
        title = f"kPa, over {np.ptp(result.across_mm):.0f} mm across"
        self._legend.show_scale(title, styles.PRESSURE_COLOURS, (0, round(highest_pa / 1e3)))


class CalibrateDialog(FormDialog):
    def __init__(
        self,
        parent: QWidget,
        device: Transducer | None,
        start: Callable[[Path, Transducer, str, str, float | None], None],
    ) -> None:
        def submit() -> None:
            if "profiles" not in self.paths():
                raise InputError("Choose the file of profiles.")
            name = self.device.currentText()
            chosen = device if device and name == device.name else load_transducer(name)
            start(self.paths()["profiles"], chosen, self.serial.text(), self.date.text(), self.depth_mm.value() or None)

        super().__init__(parent, "Calibrate a ring array", submit)
        rings = [each for each in (device, *map(load_transducer, transducer_names())) if each and each.steers_depth]
        self.device = Choice({each.name: each.name for each in rings}, lambda _: None)
        self.serial, self.date = QLineEdit(), QLineEdit(datetime.date.today().isoformat())
        self.depth_mm = Number(0, 400, lambda _: None, " mm")
        self.depth_mm.setSpecialValueText("As the file says")
        self.form.addRow(label("Distances from the exit plane in mm, and W/cm² for each depth that was set.", "quiet"))
        self.add_path("profiles", "Axial profiles")
        for title, widget in (
            ("Transducer", self.device),
            ("Serial number", self.serial),
            ("Measured on", self.date),
            ("A single profile's depth", self.depth_mm),
        ):
            self.form.addRow(title, widget)


class FitDialog(QDialog):
    def __init__(self, parent: QWidget, fit: Fit, save: Callable[[], bool]) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Calibration of {fit.device.name}")
        self.resize(700, 560)
        self._fit = fit
        self.chart, self.table = Chart(_FROM_EXIT, "W/cm²"), text_table([FIT_HEADINGS, *fit_rows(fit.rows())])
        self.table.currentCellChanged.connect(lambda line, *_: self._show(line))
        self.save = button("Save and use…", lambda: self.accept() if save() else None, "primary")
        layout = QVBoxLayout(self)
        layout.addWidget(self.chart, 1)
        layout.addWidget(self.table, 1)
        layout.addLayout(row(button("Discard", self.reject), self.save))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._show(0)

    def _show(self, line: int) -> None:
        measured, fitted = self._fit.pairs[line]
        shown = fitted.depths_mm <= measured.depths_mm[-1]
        self.chart.show_series(
            [
                Series(f"Tank, {measured.set_mm:g} mm", styles.ORANGE, measured.depths_mm, measured.intensity_w_cm2),
                Series("Fit", styles.BLUE, fitted.depths_mm[shown], intensity_w_cm2(fitted)[shown]),
            ]
        )
