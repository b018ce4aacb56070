"""The `synct` command."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from synct_gui import __version__
from synct_gui.cli import devices, images, learning, planning, studies, validation
from synct_gui.cli.terminal import say
from synct_gui.core.errors import InputError, SynctError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _run_window(files: list[Path], sample: str | None = None, screenshot: Path | None = None) -> None:
    from synct_gui.gui.system_check import require_display

    require_display()
    from synct_gui.gui.application import run

    run(files, sample, screenshot)


@app.callback(invoke_without_command=True)
def _window_by_default(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Plan focused ultrasound on a synthetic CT. With no command, open the window. For research only."""
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        open_files([])


@app.command("open", rich_help_panel="Window")
def open_files(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="A plan, a study's folder, or images: each is told by what it holds.", show_default=False),
    ] = None,
) -> None:
    """Open the window with a plan or images."""
    for address in files or ():
        from synct_gui.io.reading import source_of

        source_of(address)
    _run_window(files or [])


@app.command(rich_help_panel="Window")
def demo(
    screenshot: Annotated[
        Path | None, typer.Option(help="Simulate, save the finished window as a picture, and exit.", show_default=False)
    ] = None,
    real_t1: Annotated[bool, typer.Option("--real-t1", help="Open Colin27, a real T1 with no CT, instead.")] = False,
) -> None:
    """Open the sample: a simulated head with both skulls."""
    _run_window([], "real" if real_t1 else "simulated", screenshot)


for _panel, _commands in {
    "Planning": (
        planning.rays,
        planning.simulate,
        planning.corrections,
        planning.placements,
        planning.dose,
        planning.delivered,
        planning.plan,
        planning.export,
        planning.targets,
    ),
    "Devices": (devices.transducers, devices.water, devices.calibrate),
    "Images": (images.synthesize, images.register, images.evaluate),
    "Cohorts": (studies.study,),
    "Models": (learning.prepare, learning.train, learning.phantoms),
    "Checks": (validation.validate,),
}.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # tables hold signs such as °, which not every terminal has
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="synct")
    except SynctError as error:
        say(f"synct: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        say(f"synct: {error}")
        sys.exit(1)
    except MemoryError:
        say("synct: this machine ran out of memory.")
        sys.exit(1)
