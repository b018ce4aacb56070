"""What a model file says about itself. Reading this needs no torch."""

from pathlib import Path

from pydantic import Field, ValidationError
from safetensors import SafetensorError, safe_open

from synct_gui.core.errors import InputError
from synct_gui.core.files import Record, file_digest, resource
from synct_gui.sct.calibration import Calibration
from synct_gui.sct.recipes import SKULL_CGAN, Recipe

METADATA_KEY = "synct"
SIMULATED_MR = "simulated MR"
SIMULATED_AND_REAL_MR = f"{SIMULATED_MR} and real T1s with no CT"
VAULT_PREFIX = "vault."
MAX_MODEL_BYTES = 2_000_000_000
TORCH_ENDINGS = (".pth", ".pt")
SHIPPED_MODELS = ("default", "starter", "limbs")
LIMBS_MODEL = "limbs"


class ModelCard(Record):
    format_version: int = Field(default=2, le=2)
    name: str = Field(max_length=80)
    version: str = Field(max_length=20)
    trained_on: str = Field(max_length=120)
    """Completes the phrase "trained on …"."""
    recipe: Recipe
    vault: Recipe | None = None
    """Of the second stage, whose weights' names start with `VAULT_PREFIX`."""
    for_t1: bool = False
    """Whether all that it learnt from were T1s."""
    credit: str = Field(default="", max_length=400)
    """For the data that it learnt from, with their licence."""
    calibration: Calibration | None = None
    accuracy: dict[str, float] = Field(default_factory=dict)

    @property
    def needs_t1(self) -> bool:
        return self.for_t1 or self.trained_on == SIMULATED_MR  # all that a card of format 1 can tell

    @property
    def is_for_limbs(self) -> bool:
        return self.for_t1 and self.recipe.anatomy != "head"

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}, trained on {self.trained_on}"


def model_path(name_or_path: str | Path | None = None) -> Path:
    name = str(name_or_path or "default")
    return resource("models", f"{name}.safetensors") if name in SHIPPED_MODELS else Path(name)


def is_torch_checkpoint(path: Path) -> bool:
    return path.suffix.lower() in TORCH_ENDINGS


def read_card(path: Path) -> ModelCard:
    """A torch checkpoint has no card, and is taken to be the skull paper's generator."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES // 10**9} GB for a model.")
    if is_torch_checkpoint(path):
        return ModelCard(
            name="skull-cgan checkpoint",
            version=file_digest(path)[:8],
            trained_on="data that its file does not name",
            recipe=SKULL_CGAN,
            for_t1=True,
        )
    try:
        with safe_open(path, "numpy") as file:
            return ModelCard.model_validate_json((file.metadata() or {})[METADATA_KEY])
    except SafetensorError:
        raise InputError(f"{path}: not a model file, or a damaged one.") from None
    except (KeyError, ValidationError):
        raise InputError(f"{path}: has no model card that this version reads, so its network is unknown.") from None
