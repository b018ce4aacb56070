"""The numbers, the three element maps and the plots. All follow the pose."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGridLayout, QHeaderView, QTableWidget, QTableWidgetItem, QTabWidget, QVBoxLayout, QWidget

from synct_gui.acoustics.settings import NO_SHEAR
from synct_gui.comparison.results import agreement
from synct_gui.core import transforms
from synct_gui.gui.panels.profiles import FocusProfiles
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.views.element_map import ElementMap
from synct_gui.gui.widgets.chart import Chart, Series, histogram
from synct_gui.gui.widgets.controls import Align, Choice, Legend, label, row
from synct_gui.options.choices import ActiveRule
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES
from synct_gui.plan.region import Region
from synct_gui.plan.results import CorrectionResult, DoseResult, FieldResult, Solved
from synct_gui.rays.settings import THRESHOLD_HU
from synct_gui.rays.tracer import RayTracer
from synct_gui.reports import styles, summaries
from synct_gui.reports.rows import ABOVE, HEADINGS, columns_of, limit_rows, range_rows, table_rows
from synct_gui.reports.styles import SKULL_COLOURS

OUT_OF_DATE = "Out of date: simulate again"
OLDER_PHYSICS = "From an older version's physics: simulate again"
_STYLES: dict[str, styles.MetricStyle | styles.WaveStyle] = {**styles.METRIC_STYLES, **styles.WAVE_STYLES}


class MetricsPanel(QWidget):
    def __init__(self, workspace: Workspace, display: Display) -> None:
        super().__init__()
        self._workspace, self._display = workspace, display
        self.table = QTableWidget(0, 4)
        self.table.setHorizontalHeaderLabels(list(HEADINGS))
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setMinimumSectionSize(1)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.table.horizontalHeader().setDefaultSectionSize(self.fontMetrics().horizontalAdvance("0.00–0.00") + 10)
        self.table.setColumnWidth(3, self.fontMetrics().horizontalAdvance("sCT − rCT") + 10)
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Align.AlignRight)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setAlternatingRowColors(True)
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.notes = label(style="warning")

        self.metric_choice = Choice(
            {key: style.label for key, style in styles.METRIC_STYLES.items()}, lambda key: display.set(metric=key)
        )
        rules = {ActiveRule.INCIDENCE: "Active: under 20°", ActiveRule.KRANION: "Active: Kranion's rule"}
        self.rule = Choice(rules, lambda rule: workspace.edit_part("Change the active rule", "rays", active_rule=rule))
        self.maps = {name: ElementMap() for name in (RCT, SCT, "agreement")}
        self._scale, self._classes = Legend(), Legend()
        grid = QGridLayout()
        grid.setSpacing(4)
        grid.addLayout(row(self.maps[RCT], self.maps[SCT]), 0, 0, 1, 2)
        grid.addWidget(self._scale, 1, 0, 1, 2)
        grid.addWidget(self.maps["agreement"], 2, 0)
        grid.addWidget(self._classes, 2, 1, Align.AlignVCenter)
        grid.setColumnStretch(0, 1)
        grid.setColumnStretch(1, 1)

        self.profile = Chart("Depth (mm)", "HU", "Click an element, on a map or in 3D.")
        self.histograms = {
            "incidence": Chart("Incidence (°)", "rays"),
            "sdr": Chart("SDR of active rays", "rays"),
        }
        self._plots = QTabWidget(documentMode=True)
        for title, chart in (
            ("SDR", self.histograms["sdr"]),
            ("Incidence", self.histograms["incidence"]),
            ("HU profile", self.profile),
        ):
            self._plots.addTab(chart, title)
        self.focus = FocusProfiles(workspace)
        self._plots.addTab(self.focus, "Focus")

        layout = QVBoxLayout(self)
        layout.setSpacing(5)
        layout.addWidget(self.table)
        layout.addWidget(self.notes)
        layout.addLayout(row(self.metric_choice, self.rule))
        layout.addLayout(grid, 3)
        layout.addWidget(self._plots, 1)

        self._result_rows = lru_cache(maxsize=3)(_result_rows)
        for element_map in self.maps.values():
            element_map.clicked.connect(workspace.select)
            element_map.toggled.connect(workspace.toggle_rays)
        workspace.rays_changed.connect(self._show_rays)
        workspace.selection_changed.connect(self._show_selection)
        workspace.preview_changed.connect(self._show_table)
        workspace.live.changed.connect(self._show_live)
        workspace.results_changed.connect(self._show_table)
        workspace.results_changed.connect(lambda: self._plots.setCurrentWidget(self.focus))
        workspace.plan_changed.connect(lambda: self._show_table() if workspace.planner.store.results else None)
        display.changed.connect(lambda names: self._show_rays() if "metric" in names else None)

    def rows(self) -> list[list[str]]:
        """As shown."""
        return [
            [item.text() if (item := self.table.item(r, c)) else "" for c in range(4)]
            for r in range(self.table.rowCount())
        ]

    def _show_table(self) -> None:
        workspace = self._workspace
        if not workspace.is_open:
            return
        estimates = {
            kind: {"estimated_target_pressure_pa": found.target_pressure_pa}
            for kind, found in workspace.previews.items()
        }
        at_target = summaries.live_summary(live) if (live := workspace.live.result) else estimates
        rays = workspace.rays
        rows = table_rows(summaries.merged(summaries.ray_summary(rays), at_target), rays.plan) if rays else []
        planner = workspace.planner
        latest = planner.latest(FieldResult), planner.latest(CorrectionResult), workspace.current(DoseResult)
        results: list[Solved] = [result for result in latest if result]
        outdated = [result for result in results if not planner.is_current(result)]
        current, stale = (
            {line[0]: line for result in some for line in self._result_rows(result, workspace.plan.region)}
            for some in ([result for result in results if result not in outdated], outdated[::-1])
        )
        rows += current.values()
        first_stale = len(rows)
        if struck := [line for name, line in stale.items() if name not in current]:
            older = any(result.is_of_older_physics for result in outdated)
            rows += [(OLDER_PHYSICS if older else OUT_OF_DATE, "", "", ""), *struck]
        for column in range(len(HEADINGS)):
            self.table.setColumnHidden(column, column not in columns_of(workspace.case.skulls))
        self.table.setRowCount(len(rows))
        self.table.clearSpans()
        if struck:
            self.table.setSpan(first_stale, 0, 1, 4)
        for r, cells in enumerate(rows):
            for c, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setTextAlignment((Align.AlignRight if c else Align.AlignLeft) | Align.AlignVCenter)
                if text.startswith(ABOVE):
                    item.setForeground(QColor(styles.RED))
                    item.setToolTip("Above its ITRUSST level")
                if r >= first_stale:
                    font = item.font()
                    font.setStrikeOut(r > first_stale and c > 0)
                    font.setItalic(True)
                    item.setFont(font)
                    item.setForeground(self.palette().placeholderText())
                self.table.setItem(r, c, item)
        self.table.setFixedHeight(
            self.table.horizontalHeader().sizeHint().height() + self.table.verticalHeader().length() + 2
        )
        self.rule.show_value(workspace.plan.rays.active_rule)
        notes = list(rays.notes) if rays else []
        if any(text.startswith(ABOVE) for cells in rows[:first_stale] for text in cells):
            notes.insert(0, f"{ABOVE} is above its ITRUSST level.")
        if (dose := latest[2]) and len(mappings := dose.plan.dose_mappings) > 1:
            notes.append(f"MI and heat are the worse of {mappings[0].name} and {mappings[1].name}.")
        if not workspace.case.is_head and any(latest):
            notes.append(NO_SHEAR)
        self.notes.setText("\n".join(notes))
        self.notes.setVisible(bool(notes))

    def _show_live(self) -> None:
        self._show_rays() if self._display.options.metric in styles.WAVE_STYLES else self._show_table()

    def _show_rays(self) -> None:
        workspace, metric = self._workspace, self._display.options.metric
        rays, style = workspace.rays, _STYLES[metric]
        if not workspace.is_open:
            return
        is_array = workspace.plan.transducer.is_array
        self._plots.setVisible(workspace.case.is_head)
        self.rule.setVisible(workspace.case.is_head and is_array)
        offered = _STYLES if workspace.case.is_head else ("active", "air")
        self.metric_choice.offer({key: _STYLES[key].label for key in offered})
        transducer, skulls = workspace.plan.transducer, rays.skulls if rays else {}
        for kind, name in SKULL_NAMES.items():
            self.maps[kind].setVisible(kind in workspace.case.skulls)
            if rays and kind in skulls:
                self.maps[kind].show_rays(
                    f"{name}: {skulls[kind].active.sum()} active" if is_array else f"{name}, under the beam",
                    transducer,
                    styles.ray_colours(rays, kind, metric, workspace.live.result),
                )
            else:
                self.maps[kind].show_rays("", transducer, None)
        if rays and len(skulls) == 2:
            classes = agreement(skulls[RCT].active, skulls[SCT].active)
            self.maps["agreement"].show_rays(
                "Agreement", transducer, styles.faded(rays, styles.agreement_colours(classes))
            )
            self._classes.show_swatches(
                [
                    (f"{name}: {np.sum(classes == kind)}", colour)
                    for kind, (name, colour) in styles.AGREEMENT_STYLES.items()
                ]
            )
        for widget in (self.maps["agreement"], self._classes):
            widget.setVisible(len(skulls) == 2 and is_array)
        self.metric_choice.show_value(metric)
        if isinstance(style, styles.WaveStyle):
            self._scale.show_scale(
                style.label if workspace.live.result else "Needs the live solve", style.colormap, style.limits
            )
        elif style.categories:
            self._scale.show_swatches(style.categories)
        else:
            self._scale.show_scale(
                style.label + "; grey is inactive" * style.dims_inactive, style.colormap, style.limits
            )
        self.histograms["sdr"].show_series(
            [histogram(SKULL_NAMES[k], SKULL_COLOURS[k], m.sdr[m.active], (0, 1)) for k, m in skulls.items()]
        )
        self.histograms["incidence"].show_series(
            [histogram(SKULL_NAMES[k], SKULL_COLOURS[k], m.incidence_deg, (0, 50)) for k, m in skulls.items()]
        )
        self._show_table()
        self._show_profile()

    def _show_selection(self) -> None:
        self._plots.setCurrentWidget(self.profile)
        self._show_profile()

    def _show_profile(self) -> None:
        rays, ray = self._workspace.rays, self._workspace.selected_ray
        for element_map in self.maps.values():
            element_map.selected = ray
            element_map.update()
        series, title = [], "HU profile"
        if rays and ray is not None:
            lines = rays.plan.placement.rays
            title = f"Element {lines.element[ray]}" if rays.plan.transducer.is_array else f"Ray {ray}"
            for kind, metrics in rays.skulls.items():
                tracer = rays.case.skulls[kind].tracer
                if np.isfinite(metrics.outer_mm[ray, 0]) and isinstance(tracer, RayTracer):
                    profile = tracer.profile(
                        metrics.outer_mm[ray], transforms.unit(lines.end_mm[ray] - lines.origin_mm[ray])
                    )
                    marked = [sample for sample in profile.landmarks if sample >= 0]
                    series.append(
                        Series(
                            f"{SKULL_NAMES[kind]} {metrics.incidence_deg[ray]:.0f}°",
                            SKULL_COLOURS[kind],
                            profile.depth_mm,
                            profile.hu,
                            marked,
                        )
                    )
        self._plots.setTabText(self._plots.indexOf(self.profile), title)
        self.profile.show_series(series, THRESHOLD_HU)


def _result_rows(result: Solved, region: Region | None) -> list[tuple[str, str, str, str]]:
    """With today's region, which no solve depends on."""
    result = replace(result, plan=result.plan.changed(region=region))
    if isinstance(result, DoseResult):
        result = replace(result, fields=replace(result.fields, plan=result.plan))
    summary = summaries.figures_of(result)
    return table_rows(summary, result.plan) + range_rows(summary) + limit_rows(summary)
