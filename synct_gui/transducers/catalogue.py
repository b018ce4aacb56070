"""Transducers from the catalogue, from SynCT's JSON, from Kranion's .ini and from tables of element positions."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from synct_gui.core import transforms
from synct_gui.core.errors import InputError, naming
from synct_gui.core.files import catalogue, load_record, read_text, write_text
from synct_gui.io.text_tables import TableRow, parse_number, read_table
from synct_gui.transducers.transducer import MAX_ELEMENTS, Transducer

DEFAULT_TRANSDUCER, BODY_TRANSDUCER = "hemisphere-990", "body-256"
_KRANION_FOCUS_MM, _KRANION_OFF_FROM_MM, _KRANION_KHZ = 150.0, 155.0, 650.0
_FROM_APEX_FRAME = np.array([-1, 1, -1])
_FLAT_WITHIN_MM, _NEAREST_REFERENCE_MM = 0.05, 20.0
_COLUMNS = {
    **{axis: (f"{axis} mm",) for axis in "xyz"},
    "diameter": ("diameter mm",),
    "area": ("area mm2", "area mm²"),
    "frequency khz": (),
    **{f"n{axis}": (f"normal {axis}", f"axis {axis}") for axis in "xyz"},
}


class NeedsFrequency(InputError):
    pass


def transducer_names() -> list[str]:
    return sorted(catalogue("transducers"), key=lambda name: name != DEFAULT_TRANSDUCER)


def load_transducer(name_or_path: str | Path = DEFAULT_TRANSDUCER, frequency_khz: float | None = None) -> Transducer:
    path = Path(name_or_path)
    if path.suffix.lower() == ".ini":
        return _read_kranion(path, frequency_khz)
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx"):
        return _read_positions(path, frequency_khz)
    transducer = load_record(Transducer, "transducers", name_or_path)
    return transducer if frequency_khz is None else transducer.changed(frequency_khz=frequency_khz)


def save_transducer(transducer: Transducer, path: Path) -> None:
    write_text(path, transducer.model_dump_json(indent=2) + "\n")


def _array(
    path: Path, centres_mm: np.ndarray, diameters_mm: np.ndarray, axes: list | None = None, **values: object
) -> Transducer:
    if not np.ptp(diameters_mm) <= 0.1 * diameters_mm.mean():
        raise InputError(f"{path}: its elements differ in size by over 10%, but an array's must be equal.")
    layout = {"kind": "positions", "centres_mm": centres_mm.tolist(), "element_diameter_mm": float(diameters_mm.mean())}
    with naming(path):
        return Transducer.checked(name=path.stem[:80], layout=layout | {"axes": axes}, **values)


def _diameters_mm(areas_mm2: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(np.maximum(areas_mm2, 0) / np.pi)


def _read_kranion(path: Path, frequency_khz: float | None) -> Transducer:
    count, channels = None, {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        key, _, value = (part.strip() for part in line.partition("="))
        where = f"{path}, line {number}"
        if key.upper() == "NUM_OF_X_CHANNELS":
            count = int(parse_number(value, where))
        elif count is not None and (channel := re.fullmatch(r"XCH(\d{1,6})", key.upper())):
            if len(value.split()) != 4 or int(channel[1]) in channels:
                raise InputError(f"{where}: each channel is listed once, with x, y, z and area.")
            channels[int(channel[1])] = [parse_number(text, where) for text in value.split()]
    if not count:
        raise InputError(f"{path}: has no NUM_OF_X_CHANNELS line, so it is not a Kranion transducer.")
    if len(channels) != count or max(channels) != count - 1:
        raise InputError(
            f"{path}: should list channels 0 to {count - 1}, but lists {len(channels)} up to "
            f"{max(channels, default=0)}."
        )
    rows = np.array([channels[index] for index in range(count)])
    centres = (rows[:, :3] - (0, 0, _KRANION_FOCUS_MM)) * _FROM_APEX_FRAME
    off = np.linalg.norm(centres, axis=1) >= _KRANION_OFF_FROM_MM
    if off.all():
        raise InputError(
            f"{path}: no element lies within {_KRANION_OFF_FROM_MM:g} mm of Kranion's focus at (0, 0, 150)."
        )
    return _array(
        path,
        centres,
        _diameters_mm(rows[~off, 3]),
        source="A Kranion .ini file, which gives no frequency.",
        frequency_khz=frequency_khz or _KRANION_KHZ,
        focal_length_mm=_KRANION_FOCUS_MM,
        unused_elements=np.flatnonzero(off).tolist(),
    )


def _on_sphere(centres: np.ndarray) -> np.ndarray | None:
    """From the centre of the sphere through them, so that a table's origin may be the apex or the focus."""
    fit, _, rank, _ = np.linalg.lstsq(np.column_stack([2 * centres, np.ones(len(centres))]), np.sum(centres**2, axis=1))
    from_focus = centres - (fit[:3] if rank == 4 else 0)
    distance = np.linalg.norm(from_focus, axis=1)
    if np.ptp(distance) > 0.05 * distance.mean():
        return None
    return from_focus * (_FROM_APEX_FRAME if from_focus[:, 2].mean() < 0 else 1)


def _freely_facing(centres: np.ndarray, axes: np.ndarray, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """In the device's frame. Its origin is where their axes pass closest, or an aperture ahead of flat ones."""
    if not np.linalg.norm(axes, axis=1).min() > 0 or abs(transforms.unit(axes)[:, 2].mean()) < 0.3:
        raise InputError(f"{path}: each element needs a direction, and together they must face along z.")
    turn = _FROM_APEX_FRAME if axes[:, 2].mean() > 0 else 1
    centres, axes = centres * turn, transforms.unit(axes) * turn
    across = np.eye(3) - axes[:, :, None] * axes[:, None]
    reference, _, rank, _ = np.linalg.lstsq(across.sum(axis=0), np.einsum("nij,nj->i", across, centres), rcond=1e-3)
    if rank < 3 or np.sum((reference - centres) * axes, axis=1).min() <= 0:
        reference = centres.mean(axis=0) - (0, 0, max(_NEAREST_REFERENCE_MM, np.ptp(centres, axis=0).max()))
    return centres - reference, axes


def _element_diameters_mm(rows: list[TableRow], centres: np.ndarray) -> tuple[np.ndarray, str]:
    """And what was assumed."""
    if "diameter" in rows[0].cells:
        return np.array([row.number("diameter") for row in rows]), ""
    if "area" in rows[0].cells:
        return _diameters_mm(np.array([row.number("area") for row in rows])), ""
    diameter_mm = round(float(_spacings_mm(centres).min()), 2)
    assumed = f" It gives no size, so they are taken to be {diameter_mm:g} mm across: the largest that fit."
    return np.full(len(rows), diameter_mm), assumed


def _spacings_mm(centres: np.ndarray) -> np.ndarray:
    return KDTree(centres).query(centres, 2)[0][:, 1]


def _read_positions(path: Path, frequency_khz: float | None) -> Transducer:
    rows = read_table(path, _COLUMNS, required=("x", "y", "z"))
    if len(rows) > MAX_ELEMENTS:
        raise InputError(f"{path}: lists more than the limit of {MAX_ELEMENTS} elements.")
    centres = np.array([[row.number(axis) for axis in "xyz"] for row in rows])
    diameters, assumed = _element_diameters_mm(rows, centres)
    if not np.isfinite(diameters).all() or diameters.min() <= 0:
        raise InputError(f"{path}: needs a diameter or an area column, with a size above 0 for each element.")
    if (spacing_mm := np.median(_spacings_mm(centres))) < 0.5 * diameters.mean():
        raise InputError(
            f"{path}: its elements are {diameters.mean():.3g} mm across but {spacing_mm:.3g} apart, so they would "
            "overlap. Positions must be in millimetres: are these inches, centimetres or metres?"
        )
    if frequency_khz is None and "frequency khz" not in rows[0].cells:
        raise NeedsFrequency(f"{path}: gives no frequency. Add a frequency_khz column, or set the frequency.")
    axes, on_sphere = None, _on_sphere(centres)
    if {"nx", "ny", "nz"} <= set(rows[0].cells):
        centres, axes = _freely_facing(centres, np.array([[row.number(f"n{a}") for a in "xyz"] for row in rows]), path)
    elif on_sphere is not None and (centres[:, 2].any() or len(centres) == 1) and np.linalg.norm(on_sphere[0]) <= 500:
        centres = on_sphere
    elif np.ptp(centres[:, 2]) < _FLAT_WITHIN_MM:
        centres, axes = _freely_facing(centres, np.tile([0.0, 0, -1], (len(centres), 1)), path)
    else:
        raise InputError(f"{path}: the elements lie neither on a sphere nor in a plane, so each needs nx, ny and nz.")
    distance = np.linalg.norm(centres, axis=1) if axes is None else centres[:, 2].max(keepdims=True)
    if not 5 <= distance.mean() <= 500:
        raise InputError(f"{path}: the elements must lie 5 to 500 mm from their focus. Are the units millimetres?")
    return _array(
        path,
        centres,
        diameters,
        None if axes is None else axes.tolist(),
        source=f"A table of element positions.{assumed}",
        frequency_khz=frequency_khz or rows[0].number("frequency khz"),
        focal_length_mm=round(float(distance.mean()), 3),
    )
