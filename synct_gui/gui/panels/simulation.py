"""The drive and the solver, what a run will cost, and the buttons that start one."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from synct_gui.core.files import catalogue
from synct_gui.gui.state.jobs import Worker
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.controls import Choice, Number, button, label, row, section
from synct_gui.options.choices import Correction, Device, Extent, GridPreset, KWaveSetup, SolverName
from synct_gui.options.groups import OPTIONS, Hardware
from synct_gui.tissue.mapping import load_mapping

_FORECAST_AFTER_MS = 500
_NONE_NAMED = ""
_FIRST_LEVELS = {
    "source_pressure_pa": 60e3,
    "free_field_peak_pa": 1e6,
    "free_field_isppa_w_cm2": 30.0,
    "acoustic_power_w": 4.0,
    "target_pressure_pa": 5e5,
}
"""What each starts at when it is chosen."""


def _shown_unit(level: str) -> tuple[str, float]:
    """And its size."""
    unit = OPTIONS[level].unit
    return ("kPa", 1e3) if unit == "Pa" else (unit, 1.0)


class SimulationPanel(QWidget):
    """`advanced` holds the settings that most runs leave alone."""

    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace, self._actions = workspace, actions
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        form = section("Simulation", layout)
        corrections = {
            Correction.NONE: "None",
            Correction.RAY: "Ray travel times",
            Correction.TIME_REVERSAL: "Time reversal",
        }
        self.correction = Choice(
            corrections, lambda kind: workspace.edit_part("Change the correction", "drive", correction=kind)
        )
        form.addRow(OPTIONS["correction"].label, self.correction)
        self.drive_kind = Choice({name: OPTIONS[name].label for name in _FIRST_LEVELS}, self._choose_level)
        self.level = Number(
            0.01, 1e5, lambda value: self._set_level(self._workspace.plan.drive.level[0], value), decimals=2
        )
        form.addRow(row(self.drive_kind, self.level))
        self.grid = Choice({}, lambda preset: self._solve(grid=preset, ppw=None) if preset else None)
        form.addRow(OPTIONS["grid"].label, self.grid)
        self.live, self.live_status = QCheckBox("Live full-wave pressure"), label(style="quiet")
        self.live.setToolTip("Solve once from the target, in the background. Then the figure follows every pose.")
        self.live.toggled.connect(workspace.live.enable)
        self.live_status.hide()
        form.addRow(self.live)
        form.addRow(self.live_status)
        self.forecast = label(style="quiet")
        form.addRow(self.forecast)
        self.run = button("Simulate", actions["simulate"].trigger, "primary")
        self.compare = button(
            "All corrections",
            actions["compare_corrections"].trigger,
            tip="The target pressure under all three, from one solve",
        )
        form.addRow(row(self.run, self.compare))

        self.advanced = QWidget()
        layout = QVBoxLayout(self.advanced)
        form = section("Medium", layout)
        self.mapping = Choice({}, self._choose_mapping)
        form.addRow(OPTIONS["mapping"].label, self.mapping)
        self.air = QCheckBox(OPTIONS["air_as_water"].label)
        self.air.clicked.connect(lambda checked: self._solve(air_as_water=checked))
        form.addRow(self.air)
        form = section("Solver", layout)
        options: dict[str, dict[Any, str]] = {
            "extent": {Extent.BEAM: "The beam's path", Extent.HEAD: "Whole head, with echoes"},
            "solver": {SolverName.NATIVE: "Native", SolverName.KWAVE: "k-Wave"},
            "kwave_setup": {KWaveSetup.OFF_GRID: "Off-grid sources", KWaveSetup.PAPER: "The paper's bowls"},
        }
        self.choices = {name: Choice(offered, partial(self._set, name)) for name, offered in options.items()}
        for name, choice in self.choices.items():
            form.addRow(OPTIONS[name].label, choice)
        self.device = Choice({Device.AUTO: "Automatic", Device.CPU: "CPU", Device.CUDA: "CUDA GPU"}, self._use_device)
        form.addRow(OPTIONS["device"].label, self.device)
        self.ppw = Number(
            OPTIONS["ppw"].span[0] - 0.5,
            OPTIONS["ppw"].span[1],
            lambda ppw: self._solve(ppw=ppw if ppw >= OPTIONS["ppw"].span[0] else None),
            step=0.5,
        )
        self.ppw.setSpecialValueText("By the grid")
        form.addRow(OPTIONS["ppw"].label, self.ppw)
        layout.addStretch()

        self._forecasting = Worker(self)
        self._forecasting.failed.connect(lambda error: self.forecast.setText(str(error)))
        self._settled = QTimer(self, singleShot=True, interval=_FORECAST_AFTER_MS)
        self._settled.timeout.connect(self._request_forecast)
        workspace.plan_changed.connect(self._show_plan)
        workspace.job.busy_changed.connect(self._on_busy)
        workspace.live.status_changed.connect(self._show_live_status)

    def _show_live_status(self, status: str) -> None:
        self.live_status.setText(status)
        self.live_status.setVisible(bool(status))

    def _solve(self, **values: Any) -> None:
        self._workspace.edit_part("Change the solver's settings", "solve", None, **values)

    def _set(self, name: str, value: Any) -> None:
        self._solve(**{name: value})

    def _use_device(self, device: Device) -> None:
        self._workspace.hardware = Hardware(device=device)
        self._settled.start()

    def _set_level(self, name: str, shown: float) -> None:
        value = shown * _shown_unit(name)[1]
        self._workspace.edit_plan("Change the drive", lambda plan: plan.changed(drive=plan.drive.at_level(name, value)))

    def _choose_level(self, name: str) -> None:
        if name != self._workspace.plan.drive.level[0]:
            self._set_level(name, _FIRST_LEVELS[name] / _shown_unit(name)[1])

    def _choose_mapping(self, name: str | None) -> None:
        if name is None:
            self._actions["load_mapping"].trigger()
        elif name == _NONE_NAMED or name in catalogue("mappings"):
            mapping = load_mapping() if name == _NONE_NAMED else load_mapping(name)
            self._workspace.edit_plan(
                "Change the HU mapping",
                lambda plan: plan.changed(
                    solve=plan.solve.changed(mapping=mapping), mapping_is_named=name != _NONE_NAMED
                ),
            )
        self._show_plan()

    def _on_busy(self, busy: bool) -> None:
        for widget in (self.run, self.compare):
            widget.setEnabled(not busy)
        if not busy and self._workspace.is_open:
            self._settled.start()

    def _show_plan(self) -> None:
        drive, solve = self._workspace.plan.drive, self._workspace.plan.solve
        self.correction.show_value(drive.correction)
        name, value = drive.level
        self.drive_kind.show_value(name)
        unit, size = _shown_unit(name)
        self.level.setSuffix(f" {unit}")
        self.level.show_value(value / size)
        self.live.setVisible(self._workspace.case.is_head)
        presets: dict[GridPreset | None, str] = {preset: preset.capitalize() for preset in GridPreset}
        self.grid.offer(presets | {None: f"{solve.ppw:g} points per λ"} if solve.ppw else presets)
        self.grid.show_value(None if solve.ppw else solve.grid)
        self.ppw.show_value(solve.ppw or self.ppw.minimum())
        self.mapping.offer(
            {
                _NONE_NAMED: "paper; for a dose, k-plan too",
                **{name: name for name in (*catalogue("mappings"), solve.mapping.name)},
                None: "From a file…",
            }
        )
        self.mapping.show_value(_NONE_NAMED if len(self._workspace.plan.dose_mappings) > 1 else solve.mapping.name)
        self.air.setChecked(solve.air_as_water)
        for name, choice in self.choices.items():
            choice.show_value(getattr(solve, name))
        self.choices["kwave_setup"].setEnabled(solve.solver is SolverName.KWAVE)
        self._settled.start()

    def _request_forecast(self) -> None:
        """Not during a job, which holds memory and cores that the next run would have."""
        planner = self._workspace.for_job()
        if not self._workspace.job.busy:
            self._forecasting.request(lambda _: str(planner.forecast()), self.forecast.setText)
