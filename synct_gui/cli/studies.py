"""The command that runs a whole cohort."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from synct_gui import api
from synct_gui.cli.options import (
    SOLVE,
    Aligned,
    Changes,
    ContrastName,
    Folds,
    Out,
    parameters,
    parse_changes,
    with_options,
)
from synct_gui.cli.terminal import progress_bar, say
from synct_gui.options.groups import DeviceOptions, LevelOptions


@with_options(plan=parameters(DeviceOptions, LevelOptions) | SOLVE)
def study(
    plan: dict[str, Any],
    cohort: Annotated[
        Path,
        typer.Argument(help="A CSV or .xlsx with the columns subject, mr and ct, or a folder.", show_default=False),
    ],
    out: Out,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model to test. Repeat it to compare several.", metavar="FILE", show_default=False),
    ] = None,
    stage: Annotated[Literal["images", "rays", "simulate"], typer.Option(help="The last stage to run.")] = "simulate",
    target_name: Annotated[
        list[str] | None, typer.Option(help="In place of both Vims, such as mni:X,Y,Z. Repeatable.", show_default=False)
    ] = None,
    aligned: Aligned = False,
    contrast: ContrastName = None,
    body: Annotated[
        bool, typer.Option("--body", help="A study of bones. Labels imply this, and so does a model for limbs.")
    ] = False,
    recipe: Annotated[
        str | None, typer.Option(help="What a study of bones trains: limbs or bone-unet.", show_default=False)
    ] = None,
    folds: Folds = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Of each training, in a study of bones.", show_default=False)
    ] = None,
    changes: Changes = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address, or its .json file.", show_default=False)
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Subjects at once; by default, as many as fit.", show_default=False)
    ] = None,
) -> None:
    """Compare sCT with CT over a cohort, as either paper does. The same command resumes it."""
    with progress_bar() as progress:
        index = api.study(
            cohort,
            out=out,
            models=model or (),
            stage=stage,
            target_names=target_name or (),
            aligned=aligned,
            contrast=contrast,
            body=body,
            recipe=recipe,
            folds=folds,
            steps=steps,
            recipe_changes=parse_changes(changes),
            scheduler=scheduler,
            workers=workers,
            progress=progress,
            **plan,
        )
    cases = index["cases"]
    failed = [f"Subject {case['subject']} failed: {case['failure']}" for case in cases if case["failure"]]
    say("\n".join([*failed, f"{len(cases) - len(failed)} of {len(cases)} subjects are in {out / 'report.html'}"]))
    if failed:
        raise typer.Exit(1)
