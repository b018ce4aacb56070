"""Options that several commands share. Nothing heavy is imported here, so that --help is quick."""

import inspect
import json
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from synct_gui.options.contrasts import Contrast
from synct_gui.options.declaring import Options, flag_of
from synct_gui.options.groups import (
    DeviceOptions,
    Hardware,
    Inputs,
    PoseOptions,
    RegionOptions,
    SolveOptions,
    TargetOptions,
)

Parameter = tuple[Any, Any]
"""Its annotation and its default."""
Triple = tuple[float, float, float]
Out = Annotated[Path, typer.Option(help="The folder to write to.", show_default=False)]
Model = Annotated[
    Path | None,
    typer.Option(help="A .safetensors model, the paper's best_net_G.pth, 'limbs' or 'starter'.", metavar="FILE"),
]
Folds = Annotated[
    int | None, typer.Option(min=2, help="Cross-validate in so many groups of subjects.", show_default=False)
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", help="Change the recipe, such as patch=[64,64,32].", metavar="KEY=JSON", show_default=False),
]
Aligned = Annotated[bool, typer.Option("--aligned", help="Each pair is already registered, as SynthRAD's are.")]


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, _, text in (change.partition("=") for change in changes or ()):
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text
    return values


def _parameter(declared: Field) -> Parameter:
    option, kind = declared.metadata["option"], declared.type
    text, names = option.help, []
    if bool in (kind, *get_args(kind)):
        names = [flag_of(declared.name) + (f"/{flag_of(f'no_{declared.name}')}" if option.usual else "")]
    elif option.usual is not None:
        text += f" By default, {option.usual:{'g' if isinstance(option.usual, float) else ''}}."
    details = typer.Option(
        *names,
        help=text,
        metavar=option.placeholder or ("FILE" if Path in get_args(kind) else None),
        rich_help_panel=option.section,
        show_default=False,
        case_sensitive=False,
    )
    return Annotated[str | None if str in get_args(kind) else kind, details], declared.default


def parameters(*groups: type[Options]) -> dict[str, Parameter]:
    return {declared.name: _parameter(declared) for group in groups for declared in fields(group)}


_PLAN = typer.Argument(help="A saved plan. Options change it for this run.", show_default=False)
SCENE = {"plan": (Annotated[Path | None, _PLAN], None)} | parameters(
    Inputs, TargetOptions, RegionOptions, DeviceOptions, PoseOptions
)
SOLVE = parameters(SolveOptions, Hardware)
ContrastName = Annotated[Contrast | None, get_args(SCENE["contrast"][0])[1]]


def with_options(**groups: dict[str, Parameter]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command every option of each group. It receives a group as one dictionary, under the group's name."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**values: Any) -> None:
            command(
                **{group: {name: values.pop(name) for name in options} for group, options in groups.items()}, **values
            )

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = [p.replace(kind=keyword) for p in inspect.signature(command).parameters.values() if p.name not in groups]
        shared = [
            inspect.Parameter(name, keyword, default=default, annotation=kind)
            for options in groups.values()
            for name, (kind, default) in options.items()
        ]
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
        return run

    return decorate
