"""The commands that make training data and models."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from synct_gui.cli.options import Out, Triple
from synct_gui.cli.terminal import print_table, progress_bar, say
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT

if TYPE_CHECKING:
    from synct_gui.sct.recipes import Recipe

RecipeName = Annotated[
    str | None, typer.Option(help="compact (default), skull-cgan, skull-autoencoder or bone-unet.", show_default=False)
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", help="Change the recipe, such as patch=[64,64,32].", metavar="KEY=JSON", show_default=False),
]
Aligned = Annotated[bool, typer.Option("--aligned", help="Each pair is already registered, as SynthRAD's are.")]


def _changed(recipe: "Recipe", changes: list[str] | None) -> "Recipe":
    values: dict[str, Any] = {}
    for key, _, text in (change.partition("=") for change in changes or ()):
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text
    return recipe.changed(**values)


def prepare(
    pairs: Annotated[
        Path,
        typer.Argument(
            help="A folder of subjects, or a table with the columns subject, mr, (mr2,) ct.", show_default=False
        ),
    ],
    out: Out,
    recipe: RecipeName = None,
    changes: Changes = None,
    aligned: Aligned = False,
) -> None:
    """Turn pairs of MR and CT into a training set, with a picture of each."""
    from synct_gui.sct.recipes import named_recipe
    from synct_gui.workflows import preparing

    with progress_bar() as progress:
        prepared = preparing.prepare(
            pairs, out, _changed(named_recipe(recipe or "compact"), changes), progress, aligned=aligned
        )
    say(f"{len(prepared.subjects)} subjects written to {out}. Look at each picture before training.")


def train(
    out: Out,
    data: Annotated[
        Path | None, typer.Argument(help="A prepared set, or pairs to prepare first.", show_default=False)
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Learn from the T1 simulator instead.")] = False,
    simulator_ct: Annotated[
        list[Path] | None,
        typer.Option(help="A head CT for the simulator, in place of InVesalius's.", show_default=False),
    ] = None,
    recipe: RecipeName = None,
    changes: Changes = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this model: default, starter or a file.", show_default=False)
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="In place of the recipe's epochs.", show_default=False)
    ] = None,
    split: Annotated[Triple, typer.Option(help="Proportions of subjects.", metavar="TRAIN VALIDATE TEST")] = (
        66,
        10,
        10,
    ),
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Train once for each subject, and test on it.")
    ] = False,
    search: Annotated[
        bool, typer.Option("--search", help="Try half and twice the L1 and edge weights, and keep the best.")
    ] = False,
    validate_every: Annotated[int, typer.Option(min=1, help="Steps.")] = 250,
    validation_patches: Annotated[int, typer.Option(min=1, max=4096)] = 48,
    precision: Literal["mixed", "full"] = "mixed",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    name: Annotated[str, typer.Option(help="What the window and exports call the model.", show_default=False)] = "",
    aligned: Aligned = False,
) -> None:
    """Train a model. The same command resumes it, and torchrun spreads it over GPUs."""
    from synct_gui.sct.card import model_path, read_card
    from synct_gui.sct.recipes import named_recipe
    from synct_gui.workflows.preparing import MANIFEST, read_training_set

    if simulated == bool(data):
        raise InputError("Give either a folder or table of data, or --simulated.")
    if start and not recipe:
        base = read_card(model_path(start)).recipe
    elif data and not recipe and (data / MANIFEST).is_file():
        base = read_training_set(data).recipe
    else:
        base = named_recipe(recipe or "compact")
    chosen = _changed(base, changes)

    from synct_gui.sct.training.loop import rank
    from synct_gui.workflows import training

    weights = model_path(start) if start else None
    options = training.Options(
        chosen,
        weights,
        steps,
        seed,
        validate_every,
        validation_patches,
        precision,
        split,
        leave_one_out,
        search,
        aligned,
        name,
    )
    with progress_bar() as shown:
        progress = SILENT if rank() else shown
        summary = (
            training.train(data, out, options, progress)
            if data
            else training.train_on_simulator(out, options, simulator_ct or (), progress)
        )
    if rank() == 0:
        print_table(
            ("", "HU"),
            [(key, f"{value:.0f}") for key, value in summary.items() if "mae" in key and isinstance(value, float)],
            [f"Written to {out}"],
        )


def phantoms(
    out: Out,
    count: Annotated[int, typer.Option(min=1, max=10_000)] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Of the first head; the next has the next.")] = 0,
    slice_mm: Annotated[float, typer.Option(min=1, max=8, help="Of the MR.")] = 1.0,
    two_echoes: Annotated[bool, typer.Option("--two-echoes", help="An opposed-phase and an in-phase image.")] = False,
) -> None:
    """Write simulated heads, each an MR and its CT."""
    from synct_gui.workflows.simulated_data import write_phantoms

    with progress_bar() as progress:
        write_phantoms(out, count, seed, slice_mm, two_echoes, progress)
    say(f"{count} simulated heads written to {out}")
