"""Three slices through the crosshair, and a close-up along the beam for each skull."""

from functools import partial

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QVBoxLayout, QWidget

from synct_gui.acoustics.simulation import Simulation
from synct_gui.core import transforms
from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.planes import AXIAL, CORONAL, SAGITTAL, Plane
from synct_gui.core.sampling import values_at
from synct_gui.core.volume import Grid, Volume
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.views import slice_picture
from synct_gui.gui.views.slice_picture import Overlay
from synct_gui.gui.views.slice_view import SliceView
from synct_gui.gui.widgets.controls import Legend, label
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES
from synct_gui.plan.results import DoseResult, FieldResult
from synct_gui.planner.delivering import delivered_placement
from synct_gui.reports import styles
from synct_gui.reports.device_marks import Mark, device_marks, housing_and_pad_mm
from synct_gui.transducers.pose import Pose
from synct_gui.transducers.transducer import Transducer

_PICTURE_OPTIONS = {
    "overlay_opacity_percent",
    "overlay_from_percent",
    "layer",
    "pressure",
    "show_contours",
    "show_half_maximum",
    "ct_window",
    "mr_window",
    "threshold_hu",
}
_DIFFERENCE_SHARE = 0.3
_AROUND_CAVITY_MM, _AROUND_TARGET_MM = 20.0, 110.0
_REFIT_AFTER_MS = 400
_HEAT_TITLES = {"rise": "Highest rise (°C)", "dose": "CEM43 (min), logarithmic"}


class SlicesPanel(QWidget):
    def __init__(self, workspace: Workspace, display: Display) -> None:
        super().__init__()
        self._workspace, self._display = workspace, display
        self._pose: Pose | None = None
        self._transducer: Transducer | None = None
        self._shown: object = None
        self._around_head_mm: np.ndarray = np.zeros((2, 3))
        self._refitting = QTimer(self, singleShot=True, interval=_REFIT_AFTER_MS)
        self._refitting.timeout.connect(self._fit_views)
        self.views = {plane.name: SliceView(plane, self._draw_layer) for plane in (AXIAL, CORONAL, SAGITTAL)}
        self.beams = {kind: SliceView(CORONAL, partial(self._draw_beam, kind)) for kind in (RCT, SCT)}
        self.readout = label(style="quiet")
        self.readout.setWordWrap(False)
        self.readout.setMinimumWidth(1)
        self._layer_legend, self._pressure_legend = Legend(), Legend()

        self._grid = grid = QGridLayout()
        grid.setSpacing(2)
        self.arrange()
        legends = QHBoxLayout()
        legends.setContentsMargins(6, 0, 6, 0)
        legends.setSpacing(24)
        legends.addWidget(self._layer_legend, 1)
        legends.addWidget(self._pressure_legend, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(grid, 1)
        layout.addLayout(legends)
        layout.addWidget(self.readout)

        for view in self._all_views:
            view.setToolTip(
                "Click: crosshair. Double-click: target. Shift-drag: ruler. Wheel: slice. Ctrl+wheel: zoom. "
                "Right-drag: window. Middle-drag: pan."
            )
            view.marks = self._marks
            view.pointed.connect(lambda point: display.set(crosshair_mm=transforms.as_point(point)))
            view.targeted.connect(
                lambda point: workspace.edit_part(
                    "Move the target", "pose", target_mm=transforms.as_point(point.round(2))
                )
            )
            view.scrolled.connect(
                lambda step: display.set(crosshair_mm=transforms.as_point(step + display.options.crosshair_mm))
            )
            view.hovered.connect(self._show_readout)
            view.windowed.connect(self._change_window)
        workspace.opened.connect(self._frame_head)
        workspace.case_changed.connect(self._redraw)
        workspace.plan_changed.connect(self._follow_pose)
        workspace.results_changed.connect(self._redraw)
        workspace.preview_changed.connect(self._redraw_beams)
        workspace.mni.changed.connect(lambda: self._show_readout(np.array(display.options.crosshair_mm)))
        display.changed.connect(self._on_display)

    def arrange(self) -> SliceView | None:
        """Returns the view that belongs beside the 3D one, if any."""
        options, kinds = self._display.options, self._workspace.case.skulls if self._workspace.is_open else (RCT, SCT)
        named = self.views | self.beams
        columns = [[view] for view in self.views.values()]
        raised = None
        if options.maximised in named:
            columns = [[named[options.maximised]]]
        elif options.two_by_two and not options.maximised:
            (raised,), *columns = columns
        else:
            columns.append([self.beams[kind] for kind in kinds])
        for view in named.values():
            self._grid.removeWidget(view)
        for column in range(len(self.views) + 1):
            views = columns[column] if column < len(columns) else []
            self._grid.setColumnStretch(column, 0 if not views else 5 if column < len(self.views) else 4)
            for line, view in enumerate(views):
                self._grid.addWidget(view, line, column, 2 // len(views), 1)
        for view in named.values():
            if view.parentWidget():
                view.setVisible(any(view in views for views in columns))
        return raised

    def _marks(self, plane: Plane, through_mm: np.ndarray) -> list[Mark]:
        plan, delivery = self._workspace.plan, self._display.options.delivery
        marks = device_marks(plan.placement, plane, through_mm)
        if delivery is not None and delivery < len(plan.deliveries):
            marks += device_marks(delivered_placement(plan, plan.deliveries[delivery]), plane, through_mm, styles.RED)
        return marks

    @property
    def _region(self) -> Volume | None:
        return region.mask if (region := self._workspace.plan.region) else None

    @property
    def _all_views(self) -> list[SliceView]:
        return [*self.views.values(), *self.beams.values()]

    @property
    def _layer(self) -> str:
        offered, wanted = slice_picture.layers_of(self._workspace.case), self._display.options.layer
        return wanted if wanted in offered else next(iter(offered))

    def _field(self) -> tuple[FieldResult | None, bool]:
        result = self._workspace.planner.latest(FieldResult)
        return result, bool(result and self._workspace.planner.is_current(result))

    def _fields_of(self, result: FieldResult) -> dict[str, Simulation]:
        return result.as_treated if self._display.options.pressure == "delivered" else result.skulls

    def _heat_overlay(self, kind: str) -> Overlay | None:
        result, wanted = self._workspace.current(DoseResult), self._display.options.pressure
        if not result or wanted not in _HEAT_TITLES:
            return None
        own = result.skulls[kind].heating
        if wanted == "rise":
            return Overlay(own.rise_c, styles.highest_rise_c(result), colormap=styles.HEAT_COLOURS)
        low, high = styles.dose_limits(result)
        return Overlay(own.dose_cem43, high, colormap=styles.HEAT_COLOURS, log_from=low)

    def _overlay(self, kind: str, difference: bool = False) -> Overlay | None:
        if heat := self._heat_overlay(kind):
            return heat
        result, current = self._field()
        if not result or kind not in result.skulls:
            return None
        fields = self._fields_of(result)
        if difference and len(fields) == 2:
            return Overlay(
                fields[SCT].amplitude_pa,
                _DIFFERENCE_SHARE * fields[RCT].focus.peak,
                minus=fields[RCT].amplitude_pa,
                faded=not current,
            )
        return Overlay(
            fields[kind].amplitude_pa,
            max(f.focus.peak for f in fields.values()),
            fields[kind].focus.peak / 2,
            faded=not current,
        )

    def _layer_overlay(self) -> Overlay | None:
        pressure = self._display.options.pressure
        return (
            None
            if pressure == "none"
            else self._overlay(
                slice_picture.skull_of_layer(self._workspace.case, self._layer), pressure == "difference"
            )
        )

    def _beam_overlay(self, kind: str) -> Overlay | None:
        """The simulation while it holds, and otherwise the estimate from rays."""
        previews = self._workspace.previews
        if self._field()[1] or kind not in previews:
            return self._overlay(kind)
        return Overlay(previews[kind].amplitude_pa, max(1e-9, *(found.peak_pressure_pa for found in previews.values())))

    def _draw_layer(self, pixels: Grid) -> np.ndarray:
        return slice_picture.compose(
            self._workspace.case, self._layer, self._display.options, pixels, self._layer_overlay(), self._region
        )

    def _draw_beam(self, kind: str, pixels: Grid) -> np.ndarray:
        return slice_picture.compose(
            self._workspace.case, kind, self._display.options, pixels, self._beam_overlay(kind), self._region
        )

    def _fit_views(self) -> None:
        """Each shows the head and the device on it as large as it can, unless the user has zoomed or panned it."""
        plan, points_mm = self._workspace.plan, self._around_head_mm
        if not plan.transducer.is_dome:
            housing_mm = housing_and_pad_mm(plan.placement)[0].reshape(-1, 3)
            points_mm = np.vstack([points_mm, transforms.apply(plan.pose.world_from_device, housing_mm)])
        for view in self.views.values():
            if not view.is_adjusted:
                width_mm, height_mm = np.ptp(points_mm @ np.transpose([view.plane.right, view.plane.up]), axis=0)
                view.centre_mm = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2
                view.span_mm, view.aspect = 1.03 * height_mm, width_mm / height_mm
        self._follow_crosshair()

    def _frame_head(self) -> None:
        self._display.set(maximised="", delivery=None)
        if not self._display.options.two_by_two:
            self.arrange()
        anatomy = self._workspace.case.reference.anatomy
        points_mm, margin_mm = np.array([self._workspace.plan.pose.target_mm]), _AROUND_TARGET_MM
        if anatomy.is_head:
            points_mm = anatomy.cavity.grid.to_world(4 * np.argwhere(anatomy.cavity.data[::4, ::4, ::4]))
            margin_mm = _AROUND_CAVITY_MM
        self._around_head_mm = np.array([points_mm.min(axis=0) - margin_mm, points_mm.max(axis=0) + margin_mm])
        for view in self.views.values():
            view.is_adjusted = False
        self._fit_views()
        self._pose = self._transducer = None
        self._display.set(mr_window=(0.0, 1.0))
        self._follow_pose()
        self._follow_crosshair()

    def _follow_pose(self) -> None:
        plan = self._workspace.plan
        pose = plan.pose
        if not (plan.transducer.is_dome and plan.transducer == self._transducer):
            self._refitting.start()
        for view in self._all_views:
            view.target_mm = np.array(pose.target_mm)
            view.update()
        if (pose, plan.transducer) != (self._pose, self._transducer):
            for view in self.beams.values():
                view.plane, view.centre_mm = Plane("Beam", pose.rotation[:, 0], pose.axis), pose.aim_mm
                if plan.transducer != self._transducer:
                    focus_mm = (5500 if plan.transducer.is_dome else 36_000) / plan.transducer.frequency_khz
                    view.span_mm = focus_mm if self._workspace.case.is_head else 120.0
            moved = not self._pose or pose.target_mm != self._pose.target_mm
            self._pose, self._transducer = pose, plan.transducer
            if moved:
                self._display.set(crosshair_mm=pose.target_mm)
        if (self._field(), self._workspace.current(DoseResult), plan.region) != self._shown:
            self._redraw()

    def _follow_crosshair(self) -> None:
        crosshair = np.array(self._display.options.crosshair_mm)
        for view in self.views.values():
            view.show_through(crosshair)
        self._show_readout(crosshair)

    def _on_display(self, names: frozenset[str]) -> None:
        if self._workspace.is_open and "crosshair_mm" in names:
            self._follow_crosshair()
        if "delivery" in names:
            for view in self._all_views:
                view.update()
        if self._workspace.is_open and names & _PICTURE_OPTIONS:
            self._redraw()

    def _change_window(self, right: float, down: float) -> None:
        name = "mr_window" if self._layer in ("mr", "fused") else "ct_window"
        low, high = getattr(self._display.options, name)
        level, width = (low + high) / 2 + down * (high - low) / 300, (high - low) * np.exp(right / 200)
        self._display.set(**{name: (level - width / 2, level + width / 2)})

    def _redraw(self) -> None:
        self._shown = self._field(), self._workspace.current(DoseResult), self._workspace.plan.region
        result, current = self._field()
        for view in self.views.values():
            view.warning = "Pressure out of date" if result and not current and self._layer_overlay() else ""
            view.invalidate()
        options, layer = self._display.options, self._layer
        name = slice_picture.layers_of(self._workspace.case)[layer]
        if layer == "difference":
            self._layer_legend.show_scale(
                f"{name} (HU)", styles.DIFFERENCE_COLOURS, (-slice_picture.DIFFERENCE_HU, slice_picture.DIFFERENCE_HU)
            )
        elif layer == "uncertainty":
            self._layer_legend.show_scale(f"{name} (HU)", "magma", (0, slice_picture.UNCERTAINTY_HU))
        elif layer in ("mr", "fused"):
            low, high = np.round(np.multiply(options.mr_window, self._workspace.case.mr_white_level))
            self._layer_legend.show_scale(name, "gray", (low, high))
        else:
            self._layer_legend.show_scale(
                f"{name} (HU)", "gray", (round(options.ct_window[0]), round(options.ct_window[1]))
            )
        self._redraw_beams()
        self._show_readout(np.array(options.crosshair_mm))

    def _redraw_beams(self) -> None:
        workspace, (result, current) = self._workspace, self._field()
        for kind, view in self.beams.items():
            delivered = current and result and self._fields_of(result).get(kind) is not result.skulls.get(kind)
            view.title = f"{SKULL_NAMES[kind]}, {'delivered' if delivered else 'beam'}"
            view.warning = (
                "" if current else "Ray estimate" if kind in workspace.previews else "Out of date" if result else ""
            )
            view.invalidate()
        overlay = (current and self._layer_overlay()) or self._beam_overlay(next(iter(workspace.case.skulls)))
        self._pressure_legend.setVisible(bool(overlay))
        whose = SKULL_NAMES[slice_picture.skull_of_layer(workspace.case, self._layer)]
        if whose == SKULL_NAMES[RCT] and current and result and self._fields_of(result)[RCT] is not result.skulls[RCT]:
            whose += ", with the sCT's drive"
        if overlay and overlay.colormap == styles.HEAT_COLOURS:
            limits = overlay.log_from or 0, float(f"{overlay.full_scale:.3g}")
            self._pressure_legend.show_scale(
                f"{whose}: {_HEAT_TITLES[self._display.options.pressure]}", overlay.colormap, limits
            )
        elif overlay and overlay.minus:
            self._pressure_legend.show_scale(
                "sCT − rCT (% of rCT's peak)",
                styles.DIFFERENCE_COLOURS,
                (-100 * _DIFFERENCE_SHARE, 100 * _DIFFERENCE_SHARE),
            )
        elif overlay:
            title = (
                f"{whose}: pressure amplitude (kPa)"
                if current
                else "Ray estimate (kPa)"
                if workspace.previews
                else "Out of date (kPa)"
            )
            self._pressure_legend.show_scale(title, styles.PRESSURE_COLOURS, (0, round(overlay.full_scale / 1e3)))

    def _show_readout(self, point_mm: np.ndarray) -> None:
        result, current = self._field()
        parts = [
            f"RAS {transforms.describe_point(point_mm)} mm",
            *filter(None, [self._workspace.mni.describe(point_mm)]),
        ]
        for kind, skull in self._workspace.case.skulls.items():
            pressure = (
                f", {values_at(self._fields_of(result)[kind].amplitude_pa, point_mm) / 1e3:.0f} kPa"
                if result and current
                else ""
            )
            if dose := self._workspace.current(DoseResult):
                pressure += f", +{values_at(dose.skulls[kind].heating.rise_c, point_mm):.2f} °C"
            parts.append(f"{SKULL_NAMES[kind]} {values_at(skull.anatomy.hu, point_mm, AIR_HU):.0f} HU{pressure}")
        self.readout.setText("  " + "     ".join(parts))
