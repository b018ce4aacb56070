"""The commands that take a scene."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from synct_gui import api
from synct_gui.cli.options import SCENE, SOLVE, Out, parameters, with_options
from synct_gui.cli.terminal import print_table, progress_bar, say
from synct_gui.options.groups import DriveOptions, LevelOptions, ProtocolOptions, Signing

Values = dict[str, Any]
Cache = Annotated[
    Path | None,
    typer.Option(help="Keep solves in this folder, and reuse them.", metavar="DIR", rich_help_panel="Solver"),
]
Mni = Annotated[bool, typer.Option("--mni", help="Also write the fields in MNI space.")]


def _report(summary: Values, folder: Path) -> None:
    from synct_gui.plan.targets import Plan
    from synct_gui.reports import rows
    from synct_gui.reports.deliveries import delivery_rows

    for name, each in summary.get("targets", {"": summary}).items():
        if "deliveries" in each:
            headings, *lines = delivery_rows(each)
            print_table((name, *headings[1:]), lines, each["notes"])
            continue
        plan = Plan.checked(**{part: each["provenance"]["plan"][part] for part in ("pose", "transducer")})
        table = [
            (name, *rows.HEADINGS[1:]),
            *rows.table_rows(each, plan),
            *rows.range_rows(each),
            *rows.limit_rows(each),
        ]
        headings, *lines = ([line[column] for column in rows.columns_of(each)] for line in table)
        notes = [*(f"{label}: {value}" for label, value in rows.device_rows(each)), *each["notes"]]
        if any(rows.ABOVE in cell for line in lines for cell in line):
            notes.insert(0, f"{rows.ABOVE} marks a figure that is ABOVE its ITRUSST level.")
        print_table(headings, lines, notes)
    print(summary["provenance"]["caption"], f"Written to {folder}", sep="\n")


@with_options(scene=SCENE)
def rays(
    scene: Values,
    out: Out,
    metric: Annotated[
        Literal["sdr", "thickness", "incidence", "active", "phase", "uncertainty", "air", "metal"],
        typer.Option(help="What the map shows."),
    ] = "sdr",
) -> None:
    """Measure each skull along every element's ray."""
    with progress_bar() as progress:
        summary = api.rays(out=out, metric=metric, progress=progress, **scene)
    _report(summary, out)


@with_options(scene=SCENE | parameters(DriveOptions) | SOLVE)
def simulate(
    scene: Values,
    out: Out,
    cache: Cache = None,
    rms: Annotated[bool, typer.Option("--rms", help="Also write the RMS fields.")] = False,
    mni: Mni = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the grid, the memory and the time.")] = False,
) -> None:
    """Simulate the pressure field through each skull."""
    with progress_bar() as progress:
        summary = api.simulate(out=out, cache=cache, rms=rms, mni=mni, dry_run=dry_run, progress=progress, **scene)
    say(summary["forecast"]) if dry_run else _report(summary, out)


@with_options(scene=SCENE | parameters(LevelOptions) | SOLVE)
def corrections(scene: Values, out: Out, cache: Cache = None) -> None:
    """Give the target pressure and the phases of all three corrections, from one solve for each skull."""
    with progress_bar() as progress:
        summary = api.corrections(out=out, cache=cache, progress=progress, **scene)
    _report(summary, out)


@with_options(scene=SCENE | parameters(DriveOptions) | SOLVE)
def placements(scene: Values, out: Out, cache: Cache = None) -> None:
    """Rank places for the device by the full-wave pressure that reaches the target despite small errors."""
    with progress_bar() as progress:
        summary = api.placements(out=out, cache=cache, progress=progress, **scene)
    for name, each in summary.get("targets", {"": summary}).items():
        print(f"{name}{': ' if name else ''}The best of {each['placements']['count']} is {each['best']['options']}")
    _report(summary, out)


@with_options(scene=SCENE | parameters(DriveOptions, ProtocolOptions, Signing) | SOLVE)
def dose(
    scene: Values,
    out: Out,
    cache: Cache = None,
    mni: Mni = False,
    ranges: Annotated[
        bool,
        typer.Option("--ranges", help="Repeat over the HU mappings, the sCT's uncertainty and a positioning error."),
    ] = False,
    position_error_mm: Annotated[
        float | None, typer.Option(help="For the ranges; 2 by default.", show_default=False)
    ] = None,
    longest: Annotated[
        bool, typer.Option("--longest", help="Also find the longest sonication that stays under the ITRUSST levels.")
    ] = False,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="Sonicate the targets in turn, with the heat carried over.")
    ] = False,
) -> None:
    """Give exposure indices and heating, and write a report as HTML and PDF."""
    with progress_bar() as progress:
        summary = api.dose(
            out=out,
            cache=cache,
            mni=mni,
            ranges=ranges,
            position_error_mm=position_error_mm,
            longest=longest,
            sequence=sequence,
            progress=progress,
            **scene,
        )
    _report(summary, out)


@with_options(scene=SCENE | parameters(DriveOptions, ProtocolOptions) | SOLVE)
def plan(
    scene: Values, out: Annotated[Path, typer.Option(help="The .synct file to write.", show_default=False)]
) -> None:
    """Save a scene as a plan, with its sCT and registration."""
    with progress_bar() as progress:
        api.save_plan(out=out, progress=progress, **scene)
    say(f"Written to {out}")


@with_options(scene=SCENE)
def export(
    scene: Values,
    what: Annotated[
        api.Export,
        typer.Option(help="'skull' is the sCT with only its bone.", show_default=False),
    ],
    out: Annotated[
        Path,
        typer.Option(
            help="A file for targets, sct and skull, whose ending picks the format; else a folder.", show_default=False
        ),
    ],
) -> None:
    """Write targets, Kranion's files, meshes or the sCT for another program."""
    with progress_bar() as progress:
        api.export(what=what, out=out, progress=progress, **scene)
    say(f"Written to {out}")


@with_options(scene=SCENE | parameters(DriveOptions) | SOLVE)
def delivered(
    scene: Values,
    log: Annotated[Path, typer.Option(help="Brainsight's samples or Localite's triggers.", show_default=False)],
    out: Out,
    cache: Cache = None,
) -> None:
    """Compare the poses that a navigator recorded with the planned one: the miss, and the pressure at the target."""
    with progress_bar() as progress:
        summary = api.delivered(log=log, out=out, cache=cache, progress=progress, **scene)
    _report(summary, out)


def targets() -> None:
    """List the named targets. Add -left or -right to a name."""
    from synct_gui.planner.atlas import sites

    rows = [(key, site.title, "{:g}, {:g}, {:g}".format(*site.left_mm)) for key, site in sites().items()]
    print_table(("Name", "Site", "Left, in MNI (mm)"), rows, [f"{key}: {site.source}" for key, site in sites().items()])
