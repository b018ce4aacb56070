"""How things are shown. None of it belongs to the plan."""

from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from synct_gui.core.hounsfield import BONE_HU
from synct_gui.core.transforms import Point
from synct_gui.reports.styles import CT_WINDOW_HU


@dataclass(frozen=True)
class Options:
    metric: str = "sdr"
    overlaid: bool = False
    skull_colour: str = "bone"
    threshold_hu: float = BONE_HU
    opacity_percent: int = 100
    clip: str = "none"
    show_rays: bool = False
    show_near_elements: bool = False
    layer: str = "rct"
    pressure: str = "layer"
    show_contours: bool = True
    show_half_maximum: bool = True
    ct_window: tuple[float, float] = CT_WINDOW_HU
    mr_window: tuple[float, float] = (0.0, 1.0)
    """Of the MR's bright end."""
    overlay_opacity_percent: int = 100
    overlay_from_percent: int = 0
    """Of the overlay's full scale. What is weaker is not drawn."""
    show_scalp: bool = True
    """Under any device but a dome."""
    two_by_two: bool = False
    maximised: str = ""
    """The name of the view that fills the space."""
    delivery: int | None = None
    """Which recorded pose is drawn beside the planned one."""
    crosshair_mm: Point = (0.0, 0.0, 0.0)


class Display(QObject):
    changed = Signal(frozenset)
    """The names of the options that changed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.options = Options()

    def set(self, **values: Any) -> None:
        if names := frozenset(name for name, value in values.items() if getattr(self.options, name) != value):
            self.options = replace(self.options, **values)
            self.changed.emit(names)
