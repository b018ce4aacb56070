"""Options of the 3D view and the slices."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from synct_gui.core.hounsfield import CANCELLOUS_HU
from synct_gui.gui.state.display import Display, Options
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.views.skull_meshes import COLOURINGS
from synct_gui.gui.views.slice_picture import layers_of
from synct_gui.gui.widgets.controls import Choice, Number, section
from synct_gui.reports.styles import BODY_WINDOW_HU

_OUTSIDE_THE_HEAD = {
    "threshold_hu": CANCELLOUS_HU,
    "metric": "active",
    "layer": "fused",
    "ct_window": BODY_WINDOW_HU,
    "show_contours": False,
    "show_near_elements": True,
    "opacity_percent": 60,
}


class _Switch(QCheckBox):
    def show_value(self, value: bool) -> None:
        self.setChecked(value)


class ViewPanel(QWidget):
    def __init__(self, workspace: Workspace, display: Display) -> None:
        super().__init__()
        self._workspace, self._display = workspace, display
        self._of_head = True
        self.controls: dict[str, Choice | Number | _Switch] = {}
        layout = QVBoxLayout(self)

        form = section("Skulls in 3D", layout)
        form.addRow("Arrange", self._choice("overlaid", {False: "Side by side", True: "Overlaid"}))
        form.addRow(
            "Colour",
            self._choice("skull_colour", {"bone": "Plain", **{key: style.label for key, style in COLOURINGS.items()}}),
        )
        self.controls["threshold_hu"] = Number(100, 2000, partial(self._set, "threshold_hu"), " HU", 50, 0)
        form.addRow("Threshold", self.controls["threshold_hu"])
        self.controls["opacity_percent"] = Number(5, 100, partial(self._set, "opacity_percent"), "%", 10, 0)
        form.addRow("Opacity", self.controls["opacity_percent"])
        form.addRow(
            "Clip",
            self._choice(
                "clip",
                {
                    "none": "No",
                    **{name: f"{name.capitalize()}, at the crosshair" for name in ("axial", "coronal", "sagittal")},
                },
            ),
        )
        form.addRow(self._switch("show_scalp", "Scalp, under a device that is on it"))
        form.addRow(self._switch("show_rays", "Rays of active elements"))
        form.addRow(self._switch("show_near_elements", "Elements in front of the skull"))

        form = section("Slices", layout)
        form.addRow("Layout", self._choice("two_by_two", {False: "3D above the slices", True: "2 x 2"}))
        self._layer = self._choice("layer", {})
        form.addRow("Image", self._layer)
        form.addRow(
            "Overlay",
            self._choice(
                "pressure",
                {
                    "layer": "Pressure",
                    "delivered": "Pressure, with the sCT's drive",
                    "difference": "Pressure, sCT − rCT",
                    "rise": "Temperature rise",
                    "dose": "Thermal dose",
                    "none": "None",
                },
            ),
        )
        for name, title, lowest in (
            ("overlay_opacity_percent", "Its opacity", 5),
            ("overlay_from_percent", "Its threshold", 0),
        ):
            self.controls[name] = Number(lowest, 100, partial(self._set, name), "%", 10, 0)
            form.addRow(title, self.controls[name])
        form.addRow(self._switch("show_contours", "Contours: rCT orange, sCT pink"))
        form.addRow(self._switch("show_half_maximum", "Half-maximum contour"))
        self.window_low, self.window_high = (
            Number(-5000, 9000, partial(self._set_window, end), " HU", 50, 0) for end in range(2)
        )
        form.addRow("Black", self.window_low)
        form.addRow("White", self.window_high)
        layout.addStretch()

        workspace.case_changed.connect(self._offer_layers)
        display.changed.connect(self._show)
        self._show()

    def _set(self, name: str, value: Any) -> None:
        self._display.set(**{name: value})

    def _set_window(self, end: int, value: float) -> None:
        low, high = self._display.options.ct_window
        self._set("ct_window", (min(low, value - 1), value) if end else (value, max(high, value + 1)))

    def _choice(self, name: str, options: dict[Any, str]) -> Choice:
        self.controls[name] = choice = Choice(options, partial(self._set, name))
        return choice

    def _switch(self, name: str, text: str) -> _Switch:
        self.controls[name] = switch = _Switch(text)
        switch.clicked.connect(lambda: self._set(name, switch.isChecked()))
        return switch

    def _offer_layers(self) -> None:
        case = self._workspace.case
        if case.is_head != self._of_head:
            self._of_head, usual = case.is_head, Options()
            for_head = {name: getattr(usual, name) for name in _OUTSIDE_THE_HEAD}
            self._display.set(**for_head if case.is_head else _OUTSIDE_THE_HEAD)
        layers = layers_of(case)
        self._layer.offer(layers)
        if self._display.options.layer not in layers:
            self._set("layer", "fused" if "fused" in layers else next(iter(layers)))
        self._show()

    def _show(self) -> None:
        options = self._display.options
        for name, control in self.controls.items():
            control.show_value(getattr(options, name))
        self.window_low.show_value(options.ct_window[0])
        self.window_high.show_value(options.ct_window[1])
