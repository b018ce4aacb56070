"""Dialogs for a transducer, the registration and the map of a search."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.gui.dialogs.forms import FormDialog
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.controls import Align, Choice, Legend, Number, button, label, row
from synct_gui.imaging.matching import bone_correlation
from synct_gui.io.text_tables import parse_number
from synct_gui.options.groups import OPTIONS
from synct_gui.placement.search import Search
from synct_gui.transducers.catalogue import transducer_names
from synct_gui.transducers.transducer import MAX_ELEMENTS, Positions, Rings, Spiral, Transducer


def _ignore(_value: Any) -> None:
    pass


class TransducerEditor(FormDialog):
    def __init__(self, parent: QWidget, transducer: Transducer, on_done: Callable[[Transducer], None]) -> None:
        super().__init__(parent, "Transducer", lambda: on_done(self._edited()))
        self._original, layout = transducer, transducer.layout
        self.name = QLineEdit(transducer.name)
        self.frequency = self._number(transducer.frequency_khz, *OPTIONS["frequency_khz"].span, " kHz")
        self.focal_length = self._number(transducer.focal_length_mm, 5, 500, " mm")
        kinds = {"spiral": "Array on a spiral", "rings": "Bowl or rings", "flat": "Flat piston or rings"}
        self.kind = Choice(
            kinds | ({"positions": "Array at imported positions"} if isinstance(layout, Positions) else {}),
            self._show_kind,
        )
        spiral = layout if isinstance(layout, Spiral) else Spiral(count=256, element_diameter_mm=8)
        self.count = self._number(spiral.count, 1, MAX_ELEMENTS, "", 0)
        self.diameter = self._number(getattr(layout, "element_diameter_mm", 8), 0.1, 200, " mm")
        self.half_angle = self._number(spiral.half_angle_deg, 1, 120, "°")
        rings = layout.diameters_mm if isinstance(layout, Rings) else ((0, 64),)
        self.rings = QPlainTextEdit("\n".join(f"{inner:g} {outer:g}" for inner, outer in rings))
        self.exit_plane = self._number(transducer.exit_plane_mm, -499, 500, " mm")
        sizes_mm = dict(transducer.housing).values() if transducer.housing else (0, 0)
        self.housing = [self._number(size_mm, 0, 500, " mm", 1) for size_mm in sizes_mm]
        self.housing[0].setSpecialValueText("None")
        for title, widget in (
            ("Name", self.name),
            ("Frequency", self.frequency),
            ("Focal length", self.focal_length),
            ("Exit plane to focus", self.exit_plane),
            ("Housing's diameter", self.housing[0]),
            ("Housing's height", self.housing[1]),
            ("Kind", self.kind),
            ("Elements", self.count),
            ("Element diameter", self.diameter),
            ("Half angle of the cap", self.half_angle),
            ("Inner and outer diameter\nof each ring (mm)", self.rings),
        ):
            self.form.addRow(title, widget)
        self._show_kind("flat" if transducer.is_flat else layout.kind)

    @staticmethod
    def _number(value: float, low: float, high: float, suffix: str, decimals: int = 4) -> Number:
        number = Number(low, high, _ignore, suffix, decimals=decimals)
        number.show_value(value)
        return number

    def _show_kind(self, kind: str) -> None:
        self._kind = kind
        self.kind.show_value(kind)
        for widget, kinds in (
            (self.count, "spiral"),
            (self.half_angle, "spiral"),
            (self.diameter, "spiral positions"),
            (self.rings, "rings flat"),
        ):
            self.form.setRowVisible(widget, kind in kinds.split())

    def _edited(self) -> Transducer:
        original = self._original
        layout: dict[str, Any] = dict(original.layout) if original.layout.kind == self._kind else {}
        if self._kind == "spiral":
            layout |= {
                "kind": "spiral",
                "count": int(self.count.value()),
                "element_diameter_mm": self.diameter.value(),
                "half_angle_deg": self.half_angle.value(),
            }
        elif self._kind == "positions":
            layout["element_diameter_mm"] = self.diameter.value()
        else:
            lines = [
                line.replace(";", " ").replace(", ", " ").split()
                for line in self.rings.toPlainText().splitlines()
                if line.strip()
            ]
            if any(len(line) != 2 for line in lines):
                raise InputError("Each ring needs two diameters on its line, with a space between them.")
            layout = {
                "kind": "rings",
                "diameters_mm": [[parse_number(text, "Rings") for text in line] for line in lines],
                "flat": self._kind == "flat",
            }
        diameter_mm, height_mm = (number.value() for number in self.housing)
        is_moved = abs(self.exit_plane.value() - original.exit_plane_mm) > 1e-3
        edited = original.changed(
            focus_from_exit_mm=self.exit_plane.value() if is_moved else original.focus_from_exit_mm,
            housing={"diameter_mm": diameter_mm, "height_mm": height_mm} if diameter_mm else None,
            calibration=None,
            name=self.name.text().strip(),
            frequency_khz=self.frequency.value(),
            focal_length_mm=self.focal_length.value(),
            layout=layout,
            unused_elements=original.unused_elements if self._kind == "positions" else (),
        )
        if edited == original.changed(calibration=None):
            return original
        sound = ("frequency_khz", "focal_length_mm", "layout", "focus_from_exit_mm")
        if all(getattr(edited, name) == getattr(original, name) for name in sound):
            edited = edited.changed(calibration=original.calibration)
        else:  # what was known of the old device does not hold for this one
            edited = edited.changed(frequency_range_khz=None, depth_range_mm=None)
        return edited.changed(
            name=f"{edited.name[:70]} (edited)" if edited.name in transducer_names() else edited.name,
            source="Edited in SynCT.",
        )


class NudgeDialog(QDialog):
    """Each step is one entry in the undo history."""

    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self.setWindowTitle("Nudge the registration")
        self._workspace = workspace
        form = QFormLayout(self)
        form.addRow(label("Moves the MR and the sCT against the CT. Turns are about the middle of the skull.", "quiet"))
        self.step = Number(0.1, 10, _ignore, " mm or °", 0.1)
        self.step.show_value(0.5)
        self.fit = label()
        form.addRow(self.fit)
        form.addRow("Step", self.step)
        self.buttons = {}
        for index, title in enumerate(
            ("Left, right", "Back, front", "Down, up", "Turn about x", "Turn about y", "Turn about z")
        ):
            for sign, text in ((-1, "−"), (1, "+")):
                self.buttons[index, sign] = button(text, partial(self._nudge, sign * np.eye(6)[index]))
            form.addRow(title, row(self.buttons[index, -1], self.buttons[index, 1]))
        self.reset = button("Reset", lambda: workspace.realign(workspace.first_world_from_mr))
        form.addRow(self.reset)
        self.finished.connect(self.deleteLater)
        workspace.opened.connect(self.close)
        workspace.case_changed.connect(self._show_fit)
        self._show_fit()

    def _show_fit(self) -> None:
        case = self._workspace.case
        if len(case.skulls) < 2:
            return
        change = case.world_from_mr @ np.linalg.inv(self._workspace.first_world_from_mr)
        centre_mm = case.reference.anatomy.cavity_centre_mm
        shift_mm = np.linalg.norm(transforms.apply(change, centre_mm) - centre_mm)
        turn_deg = np.degrees(Rotation.from_matrix(change[:3, :3]).magnitude())
        score = bone_correlation(*(skull.anatomy for skull in case.skulls.values()))
        self.fit.setText(
            f"The two skulls' bone correlates by {score:.3f}, where 1 is alike.\n"
            f"Nudged by {shift_mm:.1f} mm and {turn_deg:.1f}° since the case was opened."
        )
        self.reset.setEnabled(not np.allclose(change, np.eye(4)))

    def _nudge(self, direction: np.ndarray) -> None:
        case, step = self._workspace.case, direction * self.step.value()
        centre, turn = case.reference.anatomy.cavity_centre_mm, Rotation.from_rotvec(step[3:], degrees=True).as_matrix()
        self._workspace.realign(transforms.affine(turn, centre - turn @ centre + step[:3]) @ case.world_from_mr)


class _SearchMap(QWidget):
    def __init__(self, search: Search, limits: tuple[float, float]) -> None:
        super().__init__()
        self._search, self._limits = search, limits
        self.setMinimumSize(340, 340)

    def paintEvent(self, event: QPaintEvent) -> None:
        search, (low, high) = self._search, self._limits
        reach, side = np.abs(search.places_deg).max(), min(self.width(), self.height()) - 70
        centre = QRectF(self.rect()).center()
        places = [centre + QPointF(x, -y) * (side / 2 / reach) for x, y in search.places_deg]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            ends = (
                ("Front", "Right")
                if search.over_scalp
                else (f"Tilt y +{reach:g}°", f"Tilt x from −{reach:g}° to +{reach:g}°")
            )
            painter.drawText(self.rect(), Align.AlignTop | Align.AlignHCenter, ends[0])
            painter.drawText(
                self.rect(),
                Align.AlignBottom | (Align.AlignRight if search.over_scalp else Align.AlignHCenter),
                ends[1],
            )
            painter.setPen(self.palette().mid().color())
            for place, count in zip(places, search.active, strict=True):
                painter.setBrush(
                    QColor(0, 0, 0, 0)
                    if np.isnan(count)
                    else QColor.fromRgbF(*colormaps["viridis"]((count - low) / max(1, high - low)))
                )
                painter.drawEllipse(place, side / 40, side / 40)
            painter.setPen(QPen(self.palette().text().color(), 2.5))
            painter.setBrush(QColor(0, 0, 0, 0))
            painter.drawEllipse(places[search.best_index], side / 28, side / 28)


class SearchDialog(QDialog):
    def __init__(self, parent: QWidget, search: Search, skull_name: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Best entry" if search.over_scalp else "Best tilt")
        limits, legend = (float(np.nanmin(search.active)), float(np.nanmax(search.active))), Legend()
        legend.show_scale(f"Active on the {skull_name}", "viridis", limits)
        layout = QVBoxLayout(self)
        layout.addWidget(_SearchMap(search, limits), 1)
        layout.addWidget(legend)
        (x, y), count = search.best.tilt_deg, search.active[search.best_index]
        layout.addWidget(
            label(
                f"Applied: tilt {x:.1f}°, {y:.1f}° and standoff {search.best.standoff_mm:g} mm, with {count:.0f} "
                "active. An empty dot would cut the head."
            )
        )
        self.finished.connect(self.deleteLater)
