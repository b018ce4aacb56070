"""One subject's folder, where each finished step is kept under a digest of all that it was made from."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synct_gui.core.cache import digest_of
from synct_gui.core.files import write_text
from synct_gui.core.revision import revision
from synct_gui.learning.cohort import Subject
from synct_gui.study.settings import StudySettings

Found = dict[str, Any]
"""Plain JSON. Under "files" it names what the step wrote."""
_MODEL_CODE = tuple(f"{package}/**/*.py" for package in ("core", "io", "imaging", "sct"))
_STUDY_CODE = (
    *_MODEL_CODE,
    *(f"{package}/**/*.py" for package in ("transducers", "tissue", "rays", "acoustics", "comparison", "placement")),
    *(f"{package}/**/*.py" for package in ("options", "plan", "reports", "planner", "study")),
)


def key_of(*inputs: object) -> str:
    return digest_of(revision(*_STUDY_CODE), inputs)[:16]


def model_key_of(*inputs: object) -> str:
    """For training and synthesis, which a change to the physics must not repeat."""
    return digest_of(revision(*_MODEL_CODE), inputs)[:16]


@dataclass(frozen=True)
class Steps:
    folder: Path

    def find(self, name: str, key: str) -> Found | None:
        """None if it is not done, or if a file of it has gone."""
        with suppress(OSError, ValueError):
            found = json.loads((self.folder / "steps" / f"{name}-{key}.json").read_text(encoding="utf-8"))
            if all((self.folder / file).is_file() for file in found.get("files", {}).values()):
                return found
        return None

    def get(self, name: str, key: str, work: Callable[[], Found]) -> Found:
        if (found := self.find(name, key)) is None:
            write_text(self.folder / "steps" / f"{name}-{key}.json", text := json.dumps(work()))
            found = json.loads(text)
        return found


@dataclass(frozen=True)
class Fold:
    """One turn of a cross-validation."""

    prepared: Path
    index: int
    digest: str
    """Of every subject that takes part."""
    model: Path | None = None
    """Once it is trained."""


@dataclass(frozen=True)
class Task:
    """All that a worker needs. It finds the images and the study's folder under the same paths."""

    job: str
    """A `module:function` that takes this task and a progress."""
    subject: Subject
    digests: dict[str, str]
    settings: StudySettings
    steps: Steps
    fold: Fold | None = None

    @property
    def key(self) -> str:
        subject = self.subject
        return key_of(
            self.job,
            self.digests,
            subject.target_mm,
            subject.contrast,
            self.settings.recorded(),
            self.fold and self.fold.digest,
        )

    def digests_of(self, *roles: str) -> list[str | None]:
        return [self.digests.get(role) for role in roles]
