"""What a study does with each subject."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from synct_gui.core.files import Record, file_digest
from synct_gui.options.contrasts import Contrast
from synct_gui.options.groups import Hardware
from synct_gui.plan.targets import Plan
from synct_gui.sct.card import model_path, read_card
from synct_gui.sct.recipes import RECIPES, Recipe

Stage = Literal["images", "rays", "simulate"]
GIVEN, LEFT_OUT, CROSS_VALIDATED = "given sCT", "leave-one-out", "cross-validated"
"""What stands for a model's name where the cohort brings its own sCTs, and where the study trains on the others."""


class Model(Record):
    name: str
    path: Path
    sha256: str


class StudySettings(Record):
    plan: Plan
    """Its transducer and its ray, solver and drive settings serve every target."""
    hardware: Hardware = Hardware()
    models: tuple[Model, ...] = ()
    stage: Stage = "simulate"
    """The last. A study of bones has only the first."""
    targets: tuple[str, ...] = ("vim-left", "vim-right")
    aligned: bool = False
    body: bool = False
    """Whether it is a study of bones."""
    contrast: Contrast | None = None
    """Of the subjects that name none. Without it, each is recognised."""
    recipe: Recipe = RECIPES["bone-unet"]
    steps: PositiveInt | None = None
    folds: int | None = Field(default=None, ge=2)
    """These three are for the cross-validation of a study of bones that is given no model."""

    def recorded(self) -> dict[str, Any]:
        """With no path in it."""
        others: Any = {"plan": True, "hardware": True, "models": {"__all__": {"path"}}}
        return {"plan": self.plan.recorded()} | self.model_dump(mode="json", exclude=others)


def named_models(chosen: list[str | Path]) -> tuple[Model, ...]:
    models: dict[str, Model] = {}
    for path in map(model_path, chosen):
        card, digest = read_card(path), file_digest(path)
        name = f"{card.name} {card.version}"
        name += f" ({digest[:6]})" * (name in [model.name for model in models.values()])
        models.setdefault(digest, Model(name=name, path=path.absolute(), sha256=digest))
    return tuple(models.values())
