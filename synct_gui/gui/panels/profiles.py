"""The simulated pressure along three lines through each skull's focus."""

import numpy as np
from PySide6.QtWidgets import QVBoxLayout, QWidget
from scipy import ndimage

from synct_gui.core.sampling import values_at
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.chart import Chart, Series
from synct_gui.gui.widgets.controls import Choice
from synct_gui.plan.case import SKULL_NAMES
from synct_gui.plan.results import FieldResult
from synct_gui.reports.styles import SKULL_COLOURS

_LINES = {2: "Along the beam", 0: "Across, the device's x", 1: "Across, the device's y"}


class FocusProfiles(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._axis = workspace, 2
        self._shown: tuple[FieldResult | None, int] = None, 2
        self.line = Choice(_LINES, self._choose)
        self.chart = Chart("From the target (mm)", "kPa", "Simulate, to see the pressure through the focus.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.addWidget(self.line)
        layout.addWidget(self.chart, 1)
        workspace.results_changed.connect(self._show)
        workspace.plan_changed.connect(self._show)

    def _choose(self, axis: int) -> None:
        self._axis = axis
        self._show()

    def _show(self) -> None:
        result = self._workspace.current(FieldResult)
        if (result, self._axis) == self._shown:
            return
        self._shown, series = (result, self._axis), []
        if result:
            pose = result.plan.pose
            direction = pose.rotation[:, self._axis] * (-1 if self._axis == 2 else 1)
            peaks_mm = {kind: np.array(field.focus.peak_position_mm) for kind, field in result.skulls.items()}
            reach_mm = np.ceil(
                max(
                    1.2 * field.focus.size_mm[self._axis] + abs((peaks_mm[kind] - pose.target_mm) @ direction) + 3
                    for kind, field in result.skulls.items()
                )
            )
            offsets_mm = np.linspace(-reach_mm, reach_mm, 201)
            for kind, field in result.skulls.items():
                level_mm = peaks_mm[kind] - ((peaks_mm[kind] - pose.target_mm) @ direction) * direction
                pressure_pa = values_at(field.amplitude_pa, level_mm + offsets_mm[:, None] * direction)
                # Beyond the solved box the pressure is unknown, and not zero.
                solved = np.flatnonzero(ndimage.minimum_filter1d(pressure_pa, 5))
                line = offsets_mm[solved], pressure_pa[solved] / 1e3, np.flatnonzero(solved == 100).tolist()
                series.append(Series(SKULL_NAMES[kind], SKULL_COLOURS[kind], *line))
        self.chart.show_series(series)
