"""What a model file says about itself. Reading this needs no torch."""

from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from synct_gui.core.errors import InputError
from synct_gui.core.files import Record, resource

METADATA_KEY = "synct"


class ModelCard(Record):
    name: str
    version: str
    recipe: str
    spacing_mm: tuple[float, float, float]
    trained_on: str
    """Completes the sentence "trained on …"."""
    accuracy: dict[str, float] = {}  # noqa: RUF012

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}, trained on {self.trained_on}"


def default_model_path() -> Path:
    return resource("models", "default.safetensors")


def read_card(path: Path) -> ModelCard:
    if not path.is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        with safe_open(path, "numpy") as file:
            return ModelCard.model_validate_json((file.metadata() or {})[METADATA_KEY])
    except SafetensorError:
        raise InputError(f"{path}: not a model file, or a damaged one.") from None
    except (KeyError, ValidationError):
        raise InputError(f"{path}: has no SynCT model card, so its network and preprocessing are unknown.") from None
