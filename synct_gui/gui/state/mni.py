"""The open head's fit to MNI space, which is made in the background."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from synct_gui.core import transforms
from synct_gui.gui.state.jobs import Worker
from synct_gui.planner.atlas import world_from_template

if TYPE_CHECKING:
    from synct_gui.gui.state.workspace import Workspace


class MniFit(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._enabled = workspace, False
        self._mni_from_world: np.ndarray | None = None
        self._worker = Worker(self, drops_cancelled=True, in_background=True)
        workspace.case_changed.connect(self._fit)

    def enable(self, enabled: bool) -> None:
        self._enabled = enabled
        self._fit()

    def describe(self, point_mm: np.ndarray) -> str:
        """Empty until there is a fit."""
        if self._mni_from_world is None:
            return ""
        return "MNI ({:z.0f}, {:z.0f}, {:z.0f})".format(*transforms.apply(self._mni_from_world, point_mm))

    def _fit(self) -> None:
        self._worker.cancel()
        self._mni_from_world = None
        if self._enabled and self._workspace.is_open and (case := self._workspace.case).is_head:
            self._worker.request(lambda progress: world_from_template(case, progress=progress), self._take)

    def _take(self, world_from_mni: np.ndarray) -> None:
        self._mni_from_world = np.linalg.inv(world_from_mni)
        self.changed.emit()
