"""Dialogs for a named target and for a region."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.transforms import Point
from synct_gui.gui.dialogs.forms import FormDialog
from synct_gui.gui.widgets.controls import Choice, button, label, row
from synct_gui.io.text_tables import parse_number
from synct_gui.options.groups import RegionOptions
from synct_gui.planner.atlas import Atlas, named_points_mm, sites, template_point

_EXAMPLES = {
    "mni:0,0,0": "A point in MNI space.",
    "acpc:-12,-3,-4": "Millimetres to the right of, in front of and above the middle of the AC and the PC.",
}


class AtlasDialog(FormDialog):
    def __init__(self, parent: QWidget, on_done: Callable[[str, Atlas], None], crosshair: Callable[[], Point]) -> None:
        def submit() -> None:
            name = self.name.currentText().strip()
            atlas = Atlas.checked(**self.paths(), **self._commissures())
            template_point(name, atlas)
            on_done(name, atlas)

        super().__init__(parent, "Target from an atlas", submit)
        self.name, self.source = QComboBox(editable=True), label(style="quiet")
        self.name.addItems([*sorted(named_points_mm(), key=lambda name: not name.startswith("vim")), *_EXAMPLES])
        self.form.addRow("Target or label", self.name)
        self.form.addRow(self.source)
        self.commissures = {key: QLineEdit(placeholderText="From Colin27") for key in ("ac", "pc")}
        self._lines = [
            row(field, button("At the crosshair", partial(self._fill, field, crosshair)))
            for field in self.commissures.values()
        ]
        for key, line in zip(self.commissures, self._lines, strict=True):
            self.form.addRow(key.upper(), line)
        self.form.addRow(
            label("Colin27 is registered to this head. For an atlas of your own, give its files:", "quiet")
        )
        for key in ("template", "labels", "label_names"):
            self.add_path(key, key.replace("_", " ").capitalize())
        self.name.currentTextChanged.connect(self._describe)
        self._describe(self.name.currentText())

    @staticmethod
    def _fill(field: QLineEdit, crosshair: Callable[[], Point]) -> None:
        field.setText("{:.1f} {:.1f} {:.1f}".format(*crosshair()))

    @property
    def _is_acpc(self) -> bool:
        return self.name.currentText().strip().casefold().replace("-", "").startswith("acpc")

    def _commissures(self) -> dict[str, Point]:
        typed = {key: field.text().split() for key, field in self.commissures.items() if field.text() and self._is_acpc}
        if any(len(parts) != 3 for parts in typed.values()):
            raise InputError("A commissure needs three coordinates, with spaces between them.")
        return {
            key: transforms.as_point([parse_number(p.strip(","), key) for p in parts]) for key, parts in typed.items()
        }

    def _describe(self, name: str) -> None:
        site = sites().get(name.rpartition("-")[0])
        example = next((text for key, text in _EXAMPLES.items() if name[:3].casefold() == key[:3]), "")
        self.source.setText(f"{site.title}. {site.source}" if site else example)
        for line in self._lines:
            self.form.setRowVisible(line, self._is_acpc)


class RegionDialog(FormDialog):
    def __init__(self, parent: QWidget, on_done: Callable[[RegionOptions], None]) -> None:
        def submit() -> None:
            if "region" not in self.paths():
                raise InputError("Choose the region's file.")
            typed = self.threshold.text().strip()
            on_done(
                RegionOptions.checked(
                    **self.paths(),
                    region_space=list(spaces)[self.space.currentIndex()],
                    region_threshold=parse_number(typed, "Threshold") if typed else None,
                )
            )

        super().__init__(parent, "Load a region", submit)
        spaces = {None: "On the MR's own grid", "mr": "The MR's", "mni": "MNI"}
        self.space, self.threshold = Choice(spaces, lambda _: None), QLineEdit(placeholderText="None, for a mask")
        self.add_path("region", "Mask or fMRI map")
        self.form.addRow("Space", self.space)
        self.form.addRow("Threshold", self.threshold)
