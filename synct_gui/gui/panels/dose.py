"""The sonication protocol, the buttons that heat the head and report on it, and the temperature over time."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QLineEdit, QVBoxLayout, QWidget

from synct_gui.core.errors import InputError
from synct_gui.gui.state.workspace import HeatRequest, Workspace
from synct_gui.gui.widgets.chart import Chart, Series
from synct_gui.gui.widgets.controls import Number, button, label, row, section
from synct_gui.options.groups import OPTIONS, Signing
from synct_gui.plan.case import SKULL_NAMES
from synct_gui.plan.results import DoseResult
from synct_gui.planner.ranges import POSITION_ERROR_MM
from synct_gui.reports.styles import TISSUE_COLOURS, highest_rise_c
from synct_gui.thermal.protocol import Protocol

_COOLING_WATER_C = 15.0
_DECIMALS = {
    "pulse_ms": 3,
    "ramp_ms": 2,
    "repetition_hz": 3,
    "duration_s": 2,
    "repeats": 0,
    "pause_s": 1,
    "after_s": 0,
    "absorbed_share": 2,
}


class DosePanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self._typed: dict[str, Any] = {}
        """Values that do not yet make a protocol, such as a longer pulse before the slower rate that it needs."""
        self._typed_on: tuple[str, Protocol] | None = None
        layout = QVBoxLayout(self)
        layout.setSpacing(0)
        form = section("Protocol", layout)
        self.numbers = {}
        for name, decimals in _DECIMALS.items():
            self.numbers[name] = Number.of(
                OPTIONS[name], partial(self._set, name), step=0.05 if name == "absorbed_share" else 1, decimals=decimals
            )
            form.addRow(OPTIONS[name].label, self.numbers[name])
        self.duty = Number(0.01, 100, lambda percent: self._set("duty_cycle", percent / 100), "%", 5, 2)
        form.insertRow(3, OPTIONS["duty_cycle"].label, self.duty)
        self.cooled, self.water = (
            QCheckBox(OPTIONS["water_c"].label),
            Number.of(OPTIONS["water_c"], partial(self._set, "water_c")),
        )
        self.water.show_value(_COOLING_WATER_C)
        self.cooled.setToolTip(OPTIONS["water_c"].help)
        self.cooled.clicked.connect(lambda on: self._set("water_c", self.water.value() if on else None))
        form.addRow(self.cooled, self.water)
        self.perfusion = QCheckBox(OPTIONS["perfusion"].label)
        self.perfusion.clicked.connect(lambda on: self._set("perfusion", on))
        form.addRow(self.perfusion)

        form = section("Heating", layout)
        self.ranges, self.error = QCheckBox("Ranges, ±"), Number(0, 20, lambda _: None, " mm", 0.5)
        self.ranges.setToolTip("Repeat over the HU mappings, the sCT's uncertainty and this positioning error")
        self.error.show_value(POSITION_ERROR_MM)
        form.addRow(self.ranges, self.error)
        self.longest, self.sequence = QCheckBox("Find the longest sonication"), QCheckBox("Every target in turn")
        self.longest.setToolTip("The longest that keeps every rise under its ITRUSST level")
        self.sequence.setToolTip(
            "In the plan's order, with the heat carried over. Each waits for the last one's “Follow after”"
        )
        form.addRow(self.longest)
        form.addRow(self.sequence)
        for single in (self.ranges, self.error, self.longest):
            self.sequence.toggled.connect(single.setDisabled)
        self.heat, self.report = (
            button("Heat", actions["heat"].trigger, "primary"),
            button("Report…", actions["report"].trigger),
        )
        form.addRow(row(self.heat, self.report))
        self.state = label(style="warning")
        form.addRow(self.state)
        self.charts = {kind: Chart(f"{name}: time (s)", "°C") for kind, name in SKULL_NAMES.items()}
        for chart in self.charts.values():
            chart.setMinimumHeight(130)
            form.addRow(chart)
        form = section("The report's heading", layout)
        self.signing = {each.name: QLineEdit(maxLength=200) for each in fields(Signing)}
        for each in fields(Signing):
            self.signing[each.name].setToolTip(each.metadata["option"].help)
            form.addRow(each.metadata["option"].label, self.signing[each.name])
        workspace.opened.connect(self.signing["participant_code"].clear)
        layout.addStretch()
        workspace.plan_changed.connect(self._show)
        workspace.results_changed.connect(self._show)
        for starter in (self.heat, self.report):
            workspace.job.busy_changed.connect(starter.setDisabled)

    def request(self) -> HeatRequest:
        """Raises `InputError` unless what has been typed is a whole protocol."""
        self._workspace.plan.protocol.retimed(**self._typed)
        if self.sequence.isChecked():
            return HeatRequest(in_sequence=True)
        varied = self.ranges.isChecked() and self._workspace.case.is_head
        return HeatRequest(self.error.value() if varied else None, self.longest.isChecked())

    def heading(self) -> dict[str, str]:
        return {name: field.text().strip() for name, field in self.signing.items()}

    def _set(self, name: str, value: Any) -> None:
        plan = self._workspace.plan
        self._typed.pop({"duty_cycle": "pulse_ms", "pulse_ms": "duty_cycle"}.get(name, name), None)
        self._typed[name], self._typed_on = value, (plan.id, plan.protocol)
        try:
            protocol = plan.protocol.retimed(**self._typed)
        except InputError:
            self._show()
            return
        self._typed = {}
        self._workspace.edit_plan("Change the protocol", lambda plan: plan.changed(protocol=protocol))
        self._show()

    def _show(self) -> None:
        plan, result = self._workspace.plan, self._workspace.current(DoseResult)
        protocol = plan.protocol
        for of_skull in (self.ranges, self.error):
            of_skull.setVisible(self._workspace.case.is_head)
        if self._typed_on != (plan.id, protocol):  # another target, or an undo
            self._typed = {}
        for name, number in self.numbers.items():
            number.show_value(self._typed.get(name, getattr(protocol, name)))
        self.duty.show_value(100 * self._typed.get("duty_cycle", protocol.duty_cycle))
        self.cooled.setChecked(protocol.water_c is not None)
        self.water.setEnabled(protocol.water_c is not None)
        self.water.show_value(self.water.value() if protocol.water_c is None else protocol.water_c)
        self.perfusion.setChecked(protocol.perfusion)
        self.state.setText(
            "These values do not fit together yet." if self._typed else "The heating is out of date: heat again."
        )
        self.state.setVisible(bool(self._typed or (self._workspace.planner.latest(DoseResult) and not result)))
        heatings = {kind: dose.heating for kind, dose in result.skulls.items()} if result else {}
        for kind, chart in self.charts.items():
            chart.setVisible(kind in heatings)
            if result and (heating := heatings.get(kind)):
                chart.top = highest_rise_c(result)
                chart.show_series(
                    [
                        Series(name, TISSUE_COLOURS[name], heating.times_s, curve)
                        for name, curve in heating.curves_c.items()
                    ]
                )
