"""The target, the transducer and its pose, by numbers."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QMenu, QPushButton, QToolButton, QVBoxLayout, QWidget

from synct_gui.acoustics.sources.ring_depths import depth_range_mm
from synct_gui.core.files import catalogue
from synct_gui.core.transforms import describe_point
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.controls import Choice, Number, button, label, row, section
from synct_gui.options.groups import OPTIONS
from synct_gui.plan.case import RCT, SCT
from synct_gui.transducers.catalogue import load_transducer, transducer_names


def _menu_button(*actions: QAction) -> QToolButton:
    widget = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    widget.setText("⋯")
    widget.setStyleSheet("::menu-indicator { image: none; }")
    menu = QMenu(widget)
    menu.addActions(actions)
    widget.setMenu(menu)
    return widget


def _action_button(text: str, action: QAction) -> QPushButton:
    return button(text, action.trigger, tip=action.text().replace("&", ""))


class PlanPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction], below: QWidget) -> None:
        super().__init__()
        self._workspace = workspace
        layout = QVBoxLayout(self)
        layout.setSpacing(0)

        form = section("Images", layout)
        self.images = label(style="quiet")
        form.addRow(self.images)
        form.addRow(
            row(
                *(
                    _action_button(text, actions[name])
                    for text, name in (("MR…", "open_mr"), ("CT…", "open_ct"), ("sCT…", "open_sct"))
                )
            )
        )

        form = section("Target (RAS mm)", layout)
        self.targets = Choice(
            {}, lambda index: workspace.edit("Choose a target", lambda plans: plans.changed(chosen=index))
        )
        line = row(self.targets)
        line.addWidget(
            _menu_button(
                *(
                    actions[name]
                    for name in (
                        "add_target",
                        "atlas_target",
                        "import_targets",
                        "load_region",
                        "rename_target",
                        "remove_target",
                    )
                )
            )
        )
        form.addRow(line)
        self.target = self._vector("Move the target", "target_mm", 3, 9999, "")
        form.addRow(row(*self.target))

        form = section("Transducer", layout)
        self.transducer = Choice({}, self._choose_transducer)
        line = row(self.transducer)
        line.addWidget(
            _menu_button(
                *(
                    actions[name]
                    for name in (
                        "edit_transducer",
                        "import_transducer",
                        "save_transducer",
                        "water",
                        "calibrate",
                        "all_elements_on",
                        "inactive_off",
                    )
                )
            )
        )
        form.addRow(line)
        self.frequency = Number.of(
            OPTIONS["frequency_khz"],
            lambda khz: workspace.edit_part("Change the frequency", "transducer", frequency_khz=khz),
            step=10,
            decimals=0,
        )
        form.addRow(OPTIONS["frequency_khz"].label, self.frequency)
        self.tilt = self._vector("Tilt the transducer", "tilt_deg", 2, 180, "°")
        form.addRow("Tilt x, y", row(*self.tilt))
        self.on_scalp = self._follower("On the scalp", "on_scalp", "Keep the device resting on the scalp.")
        self.standoff = Number.of(
            OPTIONS["standoff_mm"],
            lambda mm: workspace.edit_part("Change the standoff", "pose", standoff_mm=mm, on_scalp=False),
        )
        form.addRow(OPTIONS["standoff_mm"].label, self.standoff)
        self.pad = Number.of(
            OPTIONS["pad_mm"], lambda mm: workspace.edit_part("Change the pad", "transducer", pad_mm=mm)
        )
        form.addRow(OPTIONS["pad_mm"].label, self.pad)
        self.ring_depth = Number(0, OPTIONS["depth_mm"].span[1], self._set_depth, " mm")
        self.ring_depth.setSpecialValueText("Not set")
        self.ring_depth.setToolTip(OPTIONS["depth_mm"].help)
        form.addRow("Depth to dial", self.ring_depth)
        self._device_form = form
        self.steer = self._vector("Steer the focus", "steer_mm", 3, 100, "")
        self._steer_row = row(*self.steer)
        form.addRow("Steer", self._steer_row)
        self.on_target = self._follower("Focus on target", "focus_on_target", "Keep the focus on the target.")
        self._followers = row(self.on_scalp, self.on_target)
        form.addRow(self._followers)
        self.contact = label(style="quiet")
        form.addRow(self.contact)
        self.best = _action_button("Find the best tilt", actions["best_pose"])
        form.addRow(self.best)
        layout.addWidget(below)
        layout.addStretch()

        workspace.case_changed.connect(self._show_case)
        workspace.plan_changed.connect(self._show_plan)
        workspace.rays_changed.connect(self._show_contact)

    def _follower(self, text: str, name: str, tip: str) -> QCheckBox:
        box = QCheckBox(text)
        box.setToolTip(tip)
        box.clicked.connect(lambda on: self._workspace.edit_part(text, "pose", None, **{name: on}))
        return box

    def _show_contact(self) -> None:
        rays = self._workspace.rays
        self._device_form.setRowVisible(self.contact, bool(rays and rays.contact))
        if rays and (contact := rays.contact):
            gap = f"Gap: {max(0, contact.gap_mm):.1f} mm at the least, and {contact.axial_gap_mm:z.1f} on the axis."
            if contact.is_pressed:
                gap = f"Presses {-contact.gap_mm:.1f} mm into the head, at {describe_point(contact.where_mm)}."
            self.contact.setText(f"Exit plane to target: {rays.plan.placement.target_depth_mm:.1f} mm. {gap}")

    def _vector(self, text: str, name: str, length: int, limit: float, suffix: str) -> list[Number]:
        def edit(axis: int, value: float) -> None:
            """The other components keep their full precision."""
            values = list(getattr(self._workspace.plan.pose, name))
            values[axis] = value
            unset = {"depth_mm": None, "focus_on_target": False} if name == "steer_mm" else {}
            self._workspace.edit_part(text, "pose", None, **{name: tuple(values)}, **unset)

        numbers = [Number(-limit, limit, partial(edit, axis), suffix) for axis in range(length)]
        for number, axis in zip(numbers, "xyz", strict=False):
            number.setAccessibleName(f"{text}: {axis}")
        return numbers

    def _set_depth(self, depth_mm: float) -> None:
        """Kept within what the device can do. Below that range it is not set."""
        plan = self._workspace.plan
        low, high = depth_range_mm(plan.transducer)
        unset = depth_mm == 0 or (depth_mm < low and plan.pose.depth_mm == low)
        chosen_mm = None if unset else min(max(depth_mm, low), high)
        self._workspace.edit_part(
            "Set the depth", "pose", depth_mm=chosen_mm, steer_mm=(0, 0, 0), focus_on_target=False
        )
        self._show_plan()

    def _choose_transducer(self, name: str) -> None:
        if name in catalogue("transducers") and name != self._workspace.plan.transducer.name:
            self._workspace.use_transducer(load_transducer(name))

    def _show_case(self) -> None:
        case = self._workspace.case
        scans = {"MR": case.mr, "rCT": case.skulls[RCT].scan if RCT in case.skulls else None}
        lines = [f"{role}: {Path(scan.name).name if scan else 'none'}" for role, scan in scans.items()]
        self.images.setText("\n".join([*lines, f"sCT: {case.model_label if SCT in case.skulls else 'none'}"]))

    def _show_plan(self) -> None:
        plans, plan = self._workspace.plans, self._workspace.plan
        self.targets.offer({index: each.name for index, each in enumerate(plans.plans)})
        self.targets.show_value(plans.chosen)
        self.transducer.offer({name: name for name in (*transducer_names(), plan.transducer.name)})
        self.transducer.show_value(plan.transducer.name)
        self.frequency.show_value(plan.transducer.frequency_khz)
        self.standoff.show_value(plan.pose.standoff_mm)
        self.ring_depth.show_value(plan.pose.depth_mm or 0)
        device = plan.transducer
        self.pad.show_value(device.pad_mm)
        self.on_scalp.setChecked(plan.pose.on_scalp)
        self.on_target.setChecked(plan.pose.focus_on_target)
        self.on_target.setEnabled(len(device.elements) > 1)
        self.frequency.setEnabled(device.frequency_range_khz != (device.frequency_khz,) * 2)
        self._device_form.setRowVisible(self.ring_depth, device.steers_depth)
        self._device_form.setRowVisible(self._steer_row, device.is_array or plan.pose.is_steered)
        self._device_form.setRowVisible(self._followers, not device.is_dome)
        self._device_form.setRowVisible(self.pad, not device.is_dome)
        for numbers, values in (
            (self.target, plan.pose.target_mm),
            (self.tilt, plan.pose.tilt_deg),
            (self.steer, plan.pose.steer_mm),
        ):
            for number, value in zip(numbers, values, strict=True):
                number.show_value(value)
        self.best.setText(
            "Find the best tilt" if plan.transducer.is_dome and self._workspace.case.is_head else "Find the best entry"
        )
