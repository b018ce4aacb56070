"""The commands that turn images into images or scores."""

from pathlib import Path
from typing import Annotated

import typer

from synct_gui.cli.options import Model, Out
from synct_gui.cli.terminal import print_table, progress_bar, say

OutImage = Annotated[Path, typer.Option(help="The .nii or .nii.gz file to write.", show_default=False)]


def _check_output(out: Path, *inputs: Path | None) -> None:
    from synct_gui.core.errors import InputError
    from synct_gui.core.files import require_writable
    from synct_gui.imaging.nifti import require_nifti_name

    require_nifti_name(out)
    require_writable(out.parent)
    if any(path and path.resolve() == out.resolve() for path in inputs):
        raise InputError(f"{out}: is one of the inputs, and would be overwritten.")


def synthesize(
    mr: Annotated[Path, typer.Argument(help="A T1, or the first echo.", show_default=False)],
    out: OutImage,
    mr2: Annotated[
        Path | None, typer.Argument(help="The second echo, for a model that takes two.", show_default=False)
    ] = None,
    model: Model = None,
    skull_only: Annotated[bool, typer.Option("--skull-only", help="Keep only the skull and 2 mm around it.")] = False,
    overlap: Annotated[
        float | None, typer.Option(help="Of a ResNet's sliding window. Less is faster.", show_default=False)
    ] = None,
) -> None:
    """Make a synthetic CT in the MR's space, with its uncertainty beside it."""
    from synct_gui.imaging.nifti import read_nifti
    from synct_gui.workflows.synthetic_ct import describe_sct, make_sct, save_sct

    _check_output(out, mr, mr2)
    with progress_bar() as progress:
        sct, uncertainty = make_sct(
            [read_nifti(path) for path in (mr, mr2) if path],
            model,
            progress.part(0, 0.9, "Making the sCT"),
            overlap=overlap,
        )
        save_sct(sct, uncertainty, out, skull_only=skull_only)
        notes = describe_sct(sct, model)
    say("\n".join([*notes, f"Written to {out}"]))


def register(
    moving: Annotated[Path, typer.Argument(help="The image to move.", show_default=False)],
    to: Annotated[Path, typer.Option(help="The image that stays.", show_default=False)],
    out: OutImage,
) -> None:
    """Rigidly register one image to another. The transform is written beside the result, as an ITK .tfm file."""
    from synct_gui.workflows.registering import register_files

    _check_output(out, moving, to)
    with progress_bar() as progress:
        transform = register_files(moving, to, out, progress.part(0, 1, "Registering"))
    say(f"Written to {out} and {transform}")


def evaluate(
    ct: Annotated[Path, typer.Option(help="The real CT.", show_default=False)],
    sct: Annotated[Path, typer.Option(help="The synthetic CT.", show_default=False)],
    out: Out,
    mask: Annotated[
        Path | None, typer.Option(help="Measure within this mask, in the CT's space.", show_default=False)
    ] = None,
    lesion: Annotated[Path | None, typer.Option(help="Also measure within this one.", show_default=False)] = None,
    threshold: Annotated[float, typer.Option(help="Where bone starts, in HU. The bone-lesion paper uses 150.")] = 400.0,
    register: Annotated[bool, typer.Option("--register", help="Register the sCT to the CT first.")] = False,
) -> None:
    """Score a synthetic CT against the real one."""
    from synct_gui.workflows import evaluating

    with progress_bar() as progress:
        summary = evaluating.evaluate(ct, sct, out, mask, lesion, threshold, progress, register=register)
    regions = {name: summary[key] for name, key in (("Bone", "comparison"), ("Lesion", "lesion")) if key in summary}
    keys = {
        "MAE (HU)": "mae_hu",
        "Mean difference (HU)": "mean_difference_hu",
        "Dice": "dice",
        "Surface RMS (mm)": "surface_rms_mm",
    }
    rows = [
        (label, *("–" if r[key] is None else f"{r[key]:.2f}" for r in regions.values())) for label, key in keys.items()
    ]
    print_table(("", *regions), rows, [f"Written to {out}"])
