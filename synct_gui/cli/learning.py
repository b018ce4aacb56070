"""The commands that make training data and models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from synct_gui import api
from synct_gui.cli.options import Aligned, Changes, Folds, Out, Triple, parse_changes
from synct_gui.cli.terminal import print_table, progress_bar, say

RecipeName = Annotated[
    str | None,
    typer.Option(
        help="compact (default), folded, skull-cgan, skull-autoencoder, limbs or bone-unet.", show_default=False
    ),
]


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
    with progress_bar() as progress:
        names = api.prepare(
            pairs,
            out=out,
            recipe=recipe or "compact",
            recipe_changes=parse_changes(changes),
            aligned=aligned,
            progress=progress,
        )
    say(f"{len(names)} subjects written to {out}. Look at each picture before training.")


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
    simulator_labels: Annotated[
        list[Path] | None,
        typer.Option(help="A head's label map, whose brain the simulator uses too.", show_default=False),
    ] = None,
    simulator_t1: Annotated[
        list[Path] | None,
        typer.Option(help="A real 1 mm T1, whose own sCT is learnt from degraded copies of it.", show_default=False),
    ] = None,
    vault_steps: Annotated[int, typer.Option(min=0, help="Also train the vault's stage, for this many steps.")] = 0,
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
    folds: Folds = None,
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
    with progress_bar() as progress:
        summary = api.train(
            data,
            out=out,
            simulated=simulated,
            simulator_ct=simulator_ct or (),
            simulator_labels=simulator_labels or (),
            simulator_t1=simulator_t1 or (),
            vault_steps=vault_steps,
            recipe=recipe,
            recipe_changes=parse_changes(changes),
            start=start,
            progress=progress,
            steps=steps,
            seed=seed,
            validate_every=validate_every,
            validation_patches=validation_patches,
            precision=precision,
            split=split,
            leave_one_out=leave_one_out,
            folds=folds,
            search=search,
            aligned=aligned,
            name=name,
        )
    from synct_gui.sct.training.loop import rank

    if rank() == 0:
        print_table(
            ("", "HU"),
            [(key, f"{value:.0f}") for key, value in summary.items() if "mae" in key and isinstance(value, float)],
            [f"Written to {out}"],
        )
        runs = summary.get("folds", [summary])
        if any(fold["validation_mae_hu"] >= fold["validation_mae_hu_at_start"] for fold in runs):
            say("Training did not lower the validation error. Try more pairs, more steps or a lower learning rate.")


def phantoms(
    out: Out,
    count: Annotated[int, typer.Option(min=1, max=10_000)] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Of the first head; the next has the next.")] = 0,
    slice_mm: Annotated[float, typer.Option(min=1, max=8, help="Of the MR.")] = 1.0,
    two_echoes: Annotated[bool, typer.Option("--two-echoes", help="An opposed-phase and an in-phase image.")] = False,
) -> None:
    """Write simulated heads, each an MR and its CT."""
    with progress_bar() as progress:
        api.phantoms(out=out, count=count, seed=seed, slice_mm=slice_mm, two_echoes=two_echoes, progress=progress)
    say(f"{count} simulated heads written to {out}")
