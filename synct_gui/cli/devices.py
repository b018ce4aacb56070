"""The commands on a device alone."""

from pathlib import Path
from typing import Annotated, Any

import typer

from synct_gui import api
from synct_gui.cli.options import Out, parameters, with_options
from synct_gui.cli.terminal import print_table, progress_bar
from synct_gui.options.groups import WaterOptions


def transducers() -> None:
    """List the transducers in the catalogue."""
    from synct_gui.transducers.catalogue import load_transducer, transducer_names

    devices = [load_transducer(name) for name in transducer_names()]
    rows = [
        (
            device.name,
            f"{device.frequency_khz:g}",
            f"{device.focal_length_mm:g}",
            str(len(device.elements)),
            "{:g} to {:g}".format(*device.depth_range_mm) if device.depth_range_mm else "",
        )
        for device in devices
    ]
    headings = ("Name", "kHz", "Focal length (mm)", "Elements", "Depths (mm)")
    print_table(headings, rows, [f"{device.name}: {device.source}" for device in devices])


@with_options(options=parameters(WaterOptions))
def water(options: dict[str, Any], out: Out) -> None:
    """Show a device in water alone: its focus, from the exit plane."""
    summary = api.water(out=out, **options)

    from synct_gui.reports.water import water_rows

    print_table((summary["transducer"], ""), water_rows(summary), [f"Written to {out}"])


def calibrate(
    profiles: Annotated[
        Path, typer.Argument(help="Distances from the exit plane, and W/cm² for each depth.", show_default=False)
    ],
    transducer: Annotated[str, typer.Option(help="The nominal device.", metavar="NAME|FILE", show_default=False)],
    out: Annotated[Path, typer.Option(help="The .json file to write. A picture goes beside it.", show_default=False)],
    serial: Annotated[str, typer.Option(help="The device's serial number.", show_default=False)] = "",
    date: Annotated[str | None, typer.Option(help="Of the measurement, as YYYY-MM-DD. By default, today.")] = None,
    depth_mm: Annotated[
        float | None, typer.Option(help="What a single profile was set to, if its file does not say.")
    ] = None,
    frequency_khz: Annotated[float | None, typer.Option(help="In place of the transducer's own.")] = None,
) -> None:
    """Fit a ring array's phases and level to profiles from a tank."""
    with progress_bar() as progress:
        summary = api.calibrate(
            profiles,
            transducer=transducer,
            out=out,
            serial=serial,
            date=date,
            depth_mm=depth_mm,
            frequency_khz=frequency_khz,
            progress=progress,
        )

    from synct_gui.reports.water import FIT_HEADINGS, fit_rows

    print_table(FIT_HEADINGS, fit_rows(summary["profiles"]), [f"{summary['transducer']} is written to {out}"])
