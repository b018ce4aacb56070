"""Train a model: split by subject, search the loss weights if asked, and test the best."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import distributed

from synct_gui.core.errors import InputError
from synct_gui.core.files import Record, file_digest, require_writable
from synct_gui.core.hounsfield import BONE_HU
from synct_gui.core.progress import SILENT, Progress
from synct_gui.io.reading import address_digest
from synct_gui.learning.cohort import read_cohort
from synct_gui.learning.preparing import MANIFEST, array_path, prepare, read_training_set
from synct_gui.learning.simulated_data import require_simulated_recipe, simulated_population, taught_heads
from synct_gui.reports.figures.images import loss_curves
from synct_gui.reports.figures.plans import save_figure
from synct_gui.reports.summaries import write_json
from synct_gui.reports.tables import write_csv
from synct_gui.sct.card import SIMULATED_AND_REAL_MR, SIMULATED_MR, ModelCard, model_path, read_card
from synct_gui.sct.inference import predict
from synct_gui.sct.intensities import HU_PER_UNIT, from_hu
from synct_gui.sct.recipes import VAULT, Recipe
from synct_gui.sct.training.loop import Run, Trainer, process_count, process_group, rank
from synct_gui.sct.training.patches import CroppedPatches, Patches, PreparedPair
from synct_gui.sct.training.self_taught import SelfTaughtPatches
from synct_gui.sct.training.simulated import SimulatedPatches, SimulatedSheets
from synct_gui.sct.weights import load_network, save_model, save_stages

MODEL_FILE = "model.safetensors"
SIMULATED_STEPS = 4500
_SEARCH_FACTORS = (0.5, 1.0, 2.0)


class Options(Record):
    recipe: Recipe
    start: Path | None = None
    steps: PositiveInt | None = None
    """By default, the recipe's epochs."""
    seed: NonNegativeInt = 0
    validate_every: int = 250
    validation_patches: int = 48
    precision: Literal["mixed", "full"] = "mixed"
    split: tuple[float, float, float] = (66, 10, 10)
    leave_one_out: bool = False
    folds: int | None = Field(default=None, ge=2)
    search: bool = False
    aligned: bool = False
    name: str = ""
    keep: Literal["best", "last"] = "best"

    @property
    def cross_validates(self) -> bool:
        return self.leave_one_out or bool(self.folds)


@dataclass(frozen=True)
class Split:
    training: list[int]
    validation: list[int]
    test: list[int]


@dataclass(frozen=True)
class _Data:
    training: Patches
    validation: Patches
    trained_on: str
    digest: str
    for_t1: bool


def splits(count: int, options: Options) -> list[Split]:
    """Subjects by index: one split in the given proportions, or one for each fold or subject left out."""
    if options.leave_one_out and options.folds:
        raise InputError("Give either --leave-one-out or --folds.")
    if count < (fewest := max(options.folds or 0, 2 + options.cross_validates + (options.folds == 2))):
        raise InputError(
            f"Training needs at least {fewest} subjects, since it validates on others than it learns from."
        )
    if min(options.split[:2]) <= 0 or options.split[2] < 0:
        raise InputError("The split needs a share for training and one for validation.")
    order = np.random.default_rng(options.seed).permutation(count).tolist()
    validation, test = (
        max(1, round(count * share / sum(options.split))) if share else 0 for share in options.split[1:]
    )
    if options.cross_validates:
        folds = options.folds or count
        tested = [sorted(order[n::folds]) if options.folds else [n] for n in range(folds)]
        others = [[index for index in order if index not in left_out] for left_out in tested]
        held = min(validation, min(map(len, others)) - 1)
        return [Split(rest[held:], rest[:held], left_out) for left_out, rest in zip(tested, others, strict=True)]
    validation = min(validation, count - 1)
    test = min(test, max(0, count - validation - 2))
    return [Split(order[validation + test :], order[:validation], order[validation : validation + test])]


def subject_count(prepared: Path) -> int:
    return len(read_training_set(prepared).subjects)


def _check(options: Options, folder: Path) -> None:
    require_writable(folder)
    if options.start:
        load_network(options.start, options.recipe)


def train_on_simulator(
    folder: Path,
    options: Options,
    cts: Sequence[Path] = (),
    label_maps: Sequence[Path] = (),
    t1s: Sequence[Path] = (),
    vault_steps: int = 0,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """With `vault_steps`, each stage gets a folder of its own, and the model in `folder` holds both."""
    _check(options, folder)
    require_simulated_recipe(options.recipe)
    taught = taught_heads(t1s, options.start or model_path(), options.recipe, progress.part(0, 0.01, "Real T1s"))
    population = simulated_population(cts, label_maps, progress.part(0.01, 0.05, "Preparing the simulator"))
    digest = " ".join(["simulated", *map(address_digest, (*cts, *label_maps, *t1s))])
    options = options.changed(steps=options.steps or SIMULATED_STEPS, keep="last")
    trained_on = SIMULATED_AND_REAL_MR if taught else SIMULATED_MR

    def stage(place: Path, chosen: Options, patches: Patches, part: Progress) -> ModelCard:
        return _searched(place, chosen, _Data(patches, patches, trained_on, digest, for_t1=True), part)

    first, second = (folder / "first", folder / "vault") if vault_steps else (folder, folder)
    with process_group():
        patches: Patches = SimulatedPatches(population, options.recipe)
        if taught:
            patches = SelfTaughtPatches(taught, patches, options.recipe)
        card = stage(first, options, patches, progress.part(0.05, 0.7 if vault_steps else 1))
        if vault_steps:
            start = options.start if options.start and read_card(options.start).vault == VAULT else None
            of_vault = options.changed(recipe=VAULT, steps=vault_steps, start=start, search=False)
            stage(second, of_vault, SimulatedSheets(population, VAULT), progress.part(0.7, 1, "The vault"))
    if vault_steps and rank() == 0:
        save_stages(first / MODEL_FILE, second / MODEL_FILE, card.changed(vault=VAULT), folder / MODEL_FILE)
    return {"model": str(folder / MODEL_FILE), **card.accuracy}


def train(source: Path, folder: Path, options: Options, progress: Progress = SILENT) -> dict[str, Any]:
    """`source` is a prepared set, or pairs that are prepared first."""
    _check(options, folder)
    with process_group():
        if not (source / MANIFEST).is_file():
            if rank() == 0:
                prepare(
                    read_cohort(source, folder, progress).coded(folder, progress),
                    folder / "prepared",
                    options.recipe,
                    progress.part(0, 0.1, "Preparing"),
                    aligned=options.aligned,
                )
            if process_count() > 1:
                distributed.barrier()
            source, progress = folder / "prepared", progress.part(0.1, 1)
        chosen = splits(subject_count(source), options)
        folds = [
            train_split(
                source,
                folder / f"fold_{n + 1:03d}" if options.cross_validates else folder,
                options,
                split,
                progress.part(n / len(chosen), (n + 1) / len(chosen)),
            )
            for n, split in enumerate(chosen)
        ]
    summary = folds[0]
    if options.cross_validates and rank() == 0:
        summary = {
            "test_mae_hu": float(np.mean([mae for fold in folds for mae in fold["test_mae_hu_by_subject"]])),
            "folds": folds,
        }
    if rank() == 0:
        write_json(summary, folder / "summary.json")
    return summary


def train_split(source: Path, folder: Path, options: Options, split: Split, progress: Progress) -> dict[str, Any]:
    prepared, recipe = read_training_set(source), options.recipe
    if not prepared.suits(recipe):
        raise InputError(
            f"{source}: was prepared for the {prepared.recipe.name} recipe, whose channels, voxels or scaling "
            "differ. Prepare it again."
        )
    try:
        pairs = [
            PreparedPair(np.load(array_path(source, index), mmap_mode="r")) for index in range(len(prepared.subjects))
        ]
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{source}: a prepared case is missing or damaged ({error}). Prepare it again.") from None
    training, validation = (
        CroppedPatches([pairs[i] for i in members], recipe, training=members is split.training)
        for members in (split.training, split.validation)
    )
    steps = options.steps or math.ceil(recipe.epochs * len(split.training) / recipe.batch / process_count())
    kind = "simulated" if all(subject.simulated for subject in prepared.subjects) else "local"
    trained_on = f"{len(split.training)} {kind} MR and CT pairs" + ", from an earlier model" * bool(options.start)
    digest = hashlib.sha256(repr(([subject.digest for subject in prepared.subjects], split)).encode()).hexdigest()
    data = _Data(training, validation, trained_on, digest, all(subject.is_t1 for subject in prepared.subjects))
    card = _searched(folder, options.changed(steps=steps), data, progress.part(0, 0.95))
    if rank():
        return {}
    model = folder / MODEL_FILE
    errors = [
        _whole_image_mae_hu(model, card.recipe, pairs[index], progress.part(0.95, 1, "Testing")) for index in split.test
    ]
    if errors:
        card = card.changed(
            accuracy=card.accuracy | {"test_mae_hu": float(np.mean(errors)), "test_subjects": len(errors)}
        )
        save_model(load_network(model, card.recipe).state_dict(), card, model)
    names = {part: [prepared.subjects[index].name for index in members] for part, members in vars(split).items()}
    return {
        "model": str(model),
        "trained_on": trained_on,
        **card.accuracy,
        "test_mae_hu_by_subject": errors,
        "split": names,
    }


def _whole_image_mae_hu(model: Path, recipe: Recipe, pair: PreparedPair, progress: Progress) -> float:
    values = pair.values.astype(np.float32)
    bone = values[-1] >= from_hu(BONE_HU)
    return HU_PER_UNIT * float(np.abs(predict(model, recipe, values[:-1], bone, progress)[0] - values[-1])[bone].mean())


def _searched(folder: Path, options: Options, data: _Data, progress: Progress) -> ModelCard:
    """Train once, or once for each pair of loss weights, and leave the best model in `folder`."""
    recipe = options.recipe
    if not options.search:
        return _trained(folder, options, data, progress)
    weights = sorted({(a * recipe.l1_weight, b * recipe.edge_weight) for a, b in product(_SEARCH_FACTORS, repeat=2)})
    cards = {}
    for n, (l1, edge) in enumerate(weights):
        trial, part = (
            folder / f"l1_{l1:g}_edge_{edge:g}",
            progress.part(n / len(weights), (n + 1) / len(weights), f"L1 {l1:g}, edge {edge:g}"),
        )
        cards[trial] = _trained(
            trial,
            options.changed(recipe=recipe.changed(l1_weight=l1, edge_weight=edge)),
            data,
            part,
        )
    best = min(cards, key=lambda trial: cards[trial].accuracy["validation_mae_hu"])
    if rank() == 0:
        write_csv(
            [
                {"l1_weight": c.recipe.l1_weight, "edge_weight": c.recipe.edge_weight, **c.accuracy}
                for c in cards.values()
            ],
            folder / "search.csv",
        )
        save_model(load_network(best / MODEL_FILE, recipe).state_dict(), cards[best], folder / MODEL_FILE)
    return cards[best]


def _trained(folder: Path, options: Options, data: _Data, progress: Progress) -> ModelCard:
    run = Run.checked(
        **{
            name: getattr(options, name)
            for name in ("recipe", "steps", "seed", "validate_every", "validation_patches", "precision", "keep")
        },
        data_digest=data.digest,
        start_digest=file_digest(options.start) if options.start else "",
    )
    trainer = Trainer(run, data.training, data.validation, options.start)

    def card() -> ModelCard:
        accuracy = {
            "validation_mae_hu": trainer.best_mae_hu,
            "validation_mae_hu_at_start": trainer.history[0]["validation_mae_hu"],
        }
        version = hashlib.sha256(run.model_dump_json().encode()).hexdigest()[:8]
        return ModelCard.checked(
            name=options.name or run.recipe.name,
            version=version,
            trained_on=data.trained_on,
            recipe=run.recipe,
            for_t1=data.for_t1,
            accuracy=accuracy,
        )

    def publish() -> None:
        save_model(trainer.best_weights, card(), folder / MODEL_FILE)
        write_csv(trainer.history, folder / "history.csv")
        save_figure(loss_curves(pd.DataFrame(trainer.history)), card().label, folder / "curves.png")

    trainer.train(folder / "checkpoint.pt", publish, progress)
    if rank() == 0:
        publish()  # a kill may have come between the last checkpoint and its model
    return card()
