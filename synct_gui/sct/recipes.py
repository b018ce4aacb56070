"""A recipe is a network with its preprocessing and training settings. Every model file carries its own."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationInfo, model_validator

from synct_gui.core.errors import InputError
from synct_gui.core.files import Record
from synct_gui.core.hounsfield import BONE_HU, CANCELLOUS_HU

Augmentation = Literal["intensity-shift", "gamma", "mirror", "flips", "rotation", "zoom", "scanner"]


class Recipe(Record):
    name: str
    network: Literal["unet", "folded-unet", "resnet", "vault"]
    widths: tuple[PositiveInt, ...] = Field(min_length=2, max_length=6)
    channels: int = Field(default=1, ge=1, le=4)
    anatomy: Literal["head", "any"] = "head"
    """A head gets the paper's clean-up, and checks that only suit a skull."""
    skull_only: bool = False
    """Whether the CT it learns is masked to the skull."""
    smallest_bone_ml: NonNegativeFloat = 0.0
    """Away from the head, smaller islands of bone in the sCT become muscle."""
    spacing_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1.0, 1.0, 1.0)
    normalisation: Literal["median", "z-score", "95th-percentile", "fat"]
    patch: tuple[PositiveInt, PositiveInt, PositiveInt]
    overlap: float = Field(default=0.75, ge=0, le=0.9)
    """Of the sliding window, which a ResNet needs because its instance norm depends on the window."""
    batch: PositiveInt = 1
    draws: PositiveInt | None = None
    """If set, so many patches are drawn for each step, and its batch is taken from those of the last 128 steps."""
    bone_share: float = Field(default=0.0, ge=0, le=1)
    """How many training patches are centred on bone; the rest fall anywhere."""
    augmentations: tuple[Augmentation, ...] = ()
    learning_rate: PositiveFloat
    betas: tuple[float, float] = (0.9, 0.999)
    cosine_decay: bool = False
    optimiser: Literal["adam", "muon"] = "adam"
    """Muon takes the inner convolutions, and leaves the rest to Adam."""
    epochs: PositiveInt
    """An epoch is one patch from each training subject."""
    adversarial_weight: NonNegativeFloat = 0.0
    l1_weight: NonNegativeFloat = 100.0
    edge_weight: NonNegativeFloat = 0.0
    bone_emphasis: NonNegativeFloat = 0.0
    """Extra weight of the L1 loss in and beside bone."""
    trough_weight: NonNegativeFloat = 0.0
    """Of a loss on the depth of the diploë, which L1 alone would smooth away and so raise the SDR."""
    travel_weight: NonNegativeFloat = 0.0
    """Of a loss on the amount of bone along the sound's way, which decides its travel time."""

    @property
    def bone_from_hu(self) -> float:
        return BONE_HU if self.anatomy == "head" else CANCELLOUS_HU

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, values: Any, info: ValidationInfo) -> Any:
        """Its files name a correction that is no longer made."""
        if info.mode == "json" and isinstance(values, dict):
            values.pop("diploe_gain", None)
        return values

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        multiple = 2 ** (max(3, len(self.widths)) if self.network == "folded-unet" else len(self.widths) - 1)
        if any(side % multiple for side in self.patch):
            raise ValueError(f"each side of the patch must be a multiple of {multiple}")
        if self.adversarial_weight and min(self.patch) < 24:
            raise ValueError("the discriminator needs a patch of at least 24 voxels a side")
        if max(self.widths) > 1024 or min(self.spacing_mm) < 0.2:
            raise ValueError("widths are limited to 1024, and voxels to no finer than 0.2 mm")
        return self


SKULL_CGAN = Recipe(
    name="skull-cgan",
    network="resnet",
    widths=(64, 128, 256),
    skull_only=True,
    spacing_mm=(0.45, 0.45, 0.65),
    normalisation="z-score",
    patch=(256, 256, 32),
    augmentations=("intensity-shift", "gamma"),
    learning_rate=2e-4,
    betas=(0.5, 0.999),
    epochs=1500,
    adversarial_weight=1,
    edge_weight=10,
)
COMPACT = Recipe(
    name="compact",
    network="unet",
    widths=(16, 32, 64, 96, 128),
    normalisation="median",
    patch=(64, 64, 64),
    batch=2,
    bone_share=0.8,
    augmentations=("mirror", "gamma"),
    learning_rate=4e-4,
    betas=(0.9, 0.99),
    cosine_decay=True,
    epochs=400,
    edge_weight=1,
    bone_emphasis=4,
    trough_weight=350,
)
FOLDED = Recipe(
    name="folded",
    network="folded-unet",
    widths=(32, 64, 96, 128),
    normalisation="median",
    patch=(80, 80, 80),
    bone_share=0.8,
    augmentations=("mirror", "gamma"),
    learning_rate=1e-3,
    betas=(0.9, 0.99),
    cosine_decay=True,
    optimiser="muon",
    epochs=400,
    bone_emphasis=4,
    travel_weight=150,
)
VAULT = Recipe(
    name="vault",
    network="vault",
    widths=(96, 128, 128),
    channels=3,
    spacing_mm=(0.5, 1.25, 1.25),
    normalisation="median",
    patch=(64, 40, 40),
    batch=4,
    draws=4,
    learning_rate=1.5e-3,
    betas=(0.9, 0.99),
    cosine_decay=True,
    optimiser="muon",
    epochs=400,
    trough_weight=15,
    travel_weight=100,
)
"""The second stage. Its patch and spacing are along the rays, and then across them."""
LIMBS = FOLDED.changed(
    name="limbs",
    anatomy="any",
    smallest_bone_ml=0.5,
    spacing_mm=(1.5, 1.5, 3.0),
    normalisation="fat",
    widths=(32, 48, 64, 96),
    patch=(48, 48, 16),
    batch=4,
    bone_share=0.75,
    augmentations=("flips", "rotation", "zoom", "scanner"),
    learning_rate=2e-3,
    epochs=900,
    travel_weight=0,
)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        FOLDED,
        COMPACT,
        LIMBS,
        SKULL_CGAN,
        SKULL_CGAN.changed(name="skull-autoencoder", adversarial_weight=0, edge_weight=0),
        Recipe(
            name="bone-unet",
            network="unet",
            widths=(32, 64, 128),
            channels=2,
            anatomy="any",
            normalisation="95th-percentile",
            patch=(24, 24, 24),
            batch=16,
            bone_share=0.5,
            augmentations=("flips", "rotation"),
            learning_rate=1e-4,
            epochs=20_000,
            l1_weight=1,
        ),
    )
}


def named_recipe(name: str) -> Recipe:
    if name.lower() not in RECIPES:
        raise InputError(f"There is no recipe called {name}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name.lower()]
