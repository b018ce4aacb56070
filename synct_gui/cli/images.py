"""The commands that turn images into images or scores."""

from pathlib import Path
from typing import Annotated

import typer

from synct_gui import api
from synct_gui.cli.options import ContrastName, Model, Out
from synct_gui.cli.terminal import print_table, progress_bar, say

OutImage = Annotated[Path, typer.Option(help="The .nii or .nii.gz file to write.", show_default=False)]


def synthesize(
    mr: Annotated[Path, typer.Argument(help="A T1, MP2RAGE, ZTE or PETRA; or the first echo.", show_default=False)],
    out: OutImage,
    mr2: Annotated[
        Path | None, typer.Argument(help="An MP2RAGE's second inversion, or a second echo.", show_default=False)
    ] = None,
    model: Model = None,
    contrast: ContrastName = None,
    skull_only: Annotated[bool, typer.Option("--skull-only", help="Keep only the skull and 2 mm around it.")] = False,
    overlap: Annotated[
        float | None, typer.Option(help="Of a ResNet's sliding window. Less is faster.", show_default=False)
    ] = None,
) -> None:
    """Make a synthetic CT in the MR's space, with its uncertainty beside it."""
    with progress_bar() as progress:
        notes = api.synthesize(
            mr, mr2, out=out, model=model, skull_only=skull_only, overlap=overlap, contrast=contrast, progress=progress
        )
    say("\n".join([*notes, f"Written to {out}"]))


def register(
    moving: Annotated[Path, typer.Argument(help="The image to move.", show_default=False)],
    to: Annotated[Path, typer.Option(help="The image that stays.", show_default=False)],
    out: OutImage,
    bones: Annotated[
        Path | None,
        typer.Option(help="The MR's bone labels: register a CT to it across a change of posture.", show_default=False),
    ] = None,
    moving_bones: Annotated[
        Path | None, typer.Option(help="The CT's bone labels; by default, by threshold.", show_default=False)
    ] = None,
    body: Annotated[
        bool, typer.Option("--body", help="Not a head: register a CT to a T1 bone by bone, with no labels.")
    ] = False,
) -> None:
    """Register one image to another. The transform is written beside the result, as an ITK .tfm file."""
    with progress_bar() as progress:
        transform = api.register(
            moving, to=to, out=out, bones=bones, moving_bones=moving_bones, body=body, progress=progress
        )
    say(f"Written to {out} and {transform}")


def evaluate(
    ct: Annotated[Path, typer.Option(help="The real CT.", show_default=False)],
    sct: Annotated[Path, typer.Option(help="The synthetic CT.", show_default=False)],
    out: Out,
    mask: Annotated[
        Path | None, typer.Option(help="Measure within this mask, in the CT's space.", show_default=False)
    ] = None,
    lesion: Annotated[Path | None, typer.Option(help="Also measure within this one.", show_default=False)] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Where bone starts, in HU: by default 400, and 150 in a lesion.", show_default=False),
    ] = None,
    register: Annotated[bool, typer.Option("--register", help="Register the sCT to the CT first.")] = False,
    aligned: Annotated[bool, typer.Option("--aligned", help="Score it however little its bones overlap.")] = False,
) -> None:
    """Score a synthetic CT against the real one."""
    from synct_gui.reports.rows import evaluation_rows

    with progress_bar() as progress:
        summary = api.evaluate(
            ct=ct,
            sct=sct,
            out=out,
            mask=mask,
            lesion=lesion,
            threshold=threshold,
            register=register,
            aligned=aligned,
            progress=progress,
        )
    headings, *rows = evaluation_rows(summary)
    print_table(headings, rows, [f"Written to {out}"])
