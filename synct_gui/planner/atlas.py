"""Place a target from a template, by an affine registration as in the paper."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from synct_gui.core import morphology, transforms
from synct_gui.core.cache import ArrayCache
from synct_gui.core.errors import InputError
from synct_gui.core.files import Record, load_record, read_text, resource
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.revision import revision
from synct_gui.core.sampling import coarsened, mask_at
from synct_gui.core.transforms import Point
from synct_gui.core.volume import Volume
from synct_gui.imaging.mr_masks import body_outline
from synct_gui.imaging.orientation import upright_from_scanned
from synct_gui.imaging.registration import register_template
from synct_gui.io.reading import read_scan
from synct_gui.io.text_tables import NoHeadings, parse_number, read_table
from synct_gui.plan.case import Case

# Colin27's commissures, by the raters of the AFIDs project (Lau et al. 2019).
_AC_MM, _PC_MM = (0.5, 4.0, -5.9), (0.3, -23.2, -3.7)
_COMMISSURES_APART_MM = (15.0, 40.0)
_NAME_COLUMNS = {"number": ("label", "index", "id", "value"), "name": ("label name", "region", "structure")}
_SPACING_MM = 2.0
_DURA_MM = 2.0
_SHAPE_DEPTH_MM = 30.0
_FITS = ArrayCache()
"""A fit takes seconds, and its matrix no memory to speak of."""


class Atlas(Record):
    """With no files, the bundled Colin27 in MNI space."""

    template: Path | None = None
    labels: Path | None = None
    label_names: Path | None = None
    """A number and a name on each line, as FreeSurfer, ITK-SNAP, Slicer and MRIcron keep them."""
    ac: Point | None = None
    pc: Point | None = None
    """The commissures in the plan's frame, in place of the template's."""


class Site(Record):
    title: str
    left_mm: Point
    right_mm: Point
    source: str


class _Sites(Record):
    sites: dict[str, Site]


@cache
def sites() -> dict[str, Site]:
    return load_record(_Sites, "atlas", "sites").sites


def named_points_mm() -> dict[str, Point]:
    """In MNI space."""
    return {f"{key}-{side}": getattr(site, f"{side}_mm") for key, site in sites().items() for side in ("left", "right")}


def _coordinates(name: str, prefix: str) -> Point | None:
    """Of a name such as mni:1,2,3."""
    found = re.fullmatch(rf"{prefix}[\s:(]*(.*?)[\s)]*", name.strip(), re.IGNORECASE)
    if not found or len(parts := re.split(r"[\s,;]+", found[1])) != 3:
        return None
    return transforms.as_point([parse_number(part, name) for part in parts])


def _acpc_point(name: str, atlas: Atlas) -> Point | None:
    point = None if atlas.labels else _coordinates(name, "ac-?pc")
    if (atlas.ac is None) != (atlas.pc is None) or (atlas.ac and not point) or (point and atlas.template):
        raise InputError("--ac and --pc go together, with a target such as acpc:-12,-3,-4 and no template.")
    return point


def _from_commissures(point: Point, world_from_mni: np.ndarray, atlas: Atlas) -> np.ndarray:
    """`point` is to the right of, in front of and above their middle, in the subject's own millimetres."""
    ac_mm, pc_mm = np.array([atlas.ac, atlas.pc]) if atlas.ac else transforms.apply(world_from_mni, [_AC_MM, _PC_MM])
    apart_mm = float(np.linalg.norm(ac_mm - pc_mm))
    is_plausible = _COMMISSURES_APART_MM[0] <= apart_mm <= _COMMISSURES_APART_MM[1]
    if atlas.ac and not (is_plausible and (ac_mm - pc_mm) @ transforms.unit(world_from_mni[:3, 1]) > 0.7 * apart_mm):
        raise InputError(f"The AC must lie about 25 mm in front of the PC. These are {apart_mm:.0f} mm apart.")
    forward, midplane_normal = (ac_mm - pc_mm) / apart_mm, np.linalg.inv(world_from_mni)[0, :3]
    up = transforms.unit(np.cross(midplane_normal, forward))
    return (ac_mm + pc_mm) / 2 + np.array(point) @ [np.cross(forward, up), forward, up]


def template_point(name: str, atlas: Atlas) -> Point:
    """For a built-in name, `mni:X,Y,Z`, `acpc:X,Y,Z`, or a label's name or number."""
    if atlas.labels:
        return _label_centre(name, atlas.labels, atlas.label_names)
    words = re.split(r"[\s_-]+", name.strip().casefold())
    for key in ("-".join(words), "-".join(words[::-1])):
        if key in named_points_mm():
            return named_points_mm()[key]
    if point := _coordinates(name, "mni") or _acpc_point(name, atlas):
        return point
    raise InputError(
        f"There is no target called {name}. Use one of {', '.join(sites())}, with -left or -right; mni:X,Y,Z; "
        "acpc:X,Y,Z; or labels of your own."
    )


def _label_names(path: Path) -> Iterator[tuple[str, float]]:
    """From a table with headings, or from lines that each start with a number."""
    with suppress(NoHeadings):
        yield from (
            (row.cells["name"], row.number("number")) for row in read_table(path, _NAME_COLUMNS, ("number", "name"))
        )
        return
    for line in read_text(path).splitlines():
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,;]+)', line)]
        if len(words) > 1 and re.fullmatch(r"[0-9]{1,9}", words[0]):
            yield words[1], int(words[0])
            yield " ".join(word for word in words[1:] if not re.fullmatch(r"[\d.]+", word)), int(words[0])


def _label_value(name: str, labels_path: Path, names_path: Path | None) -> float:
    if name.isdecimal():
        return int(name)
    if not names_path:
        raise InputError(f"{labels_path}: give the label's number, or a file of label names.")
    values = {value for known, value in _label_names(names_path) if known.casefold().split() == name.casefold().split()}
    if len(values) != 1:
        raise InputError(f"{names_path}: has {'several labels' if values else 'no label'} called {name}.")
    return values.pop()


def _label_centre(name: str, labels_path: Path, names_path: Path | None) -> Point:
    value = _label_value(name, labels_path, names_path)
    labels = read_scan(labels_path).volume
    mask = np.rint(labels.data) == value
    if not mask.any():
        raise InputError(f"{labels_path}: no voxel has the label {value:g}.")
    if morphology.largest_component(mask).sum() < 0.75 * mask.sum():
        raise InputError(
            f"{labels_path}: label {name} is in separate pieces, perhaps left and right, so it has no one centre."
        )
    return transforms.as_point(labels.grid.to_world(np.argwhere(mask).mean(axis=0)))


def atlas_target(case: Case, name: str, atlas: Atlas = Atlas(), progress: Progress = SILENT) -> Point:
    point = template_point(name, atlas)
    if not case.is_head:
        raise InputError(f"{name} is a target in the brain, and this is no head. Give the target's coordinates.")
    is_acpc = _acpc_point(name, atlas) is not None
    matrix = world_from_template(case, atlas, progress)
    target = _from_commissures(point, matrix, atlas) if is_acpc else transforms.apply(matrix, point)
    if not mask_at(case.reference.anatomy.body, target):
        raise InputError(
            f"{name} falls outside this skull, at {transforms.describe_point(target)}. Check the coordinates and the "
            "template."
        )
    return transforms.as_point(target.round(2))


def world_from_template(case: Case, atlas: Atlas = Atlas(), progress: Progress = SILENT) -> np.ndarray:
    """By default, from MNI space."""
    if not case.is_head:
        raise InputError("MNI space is a brain's, and this is no head.")
    subject = case.mr.volume if case.mr else case.reference.anatomy.hu
    template = read_scan(atlas.template or resource("samples", "colin27.nii.gz")).volume
    found = _FITS.get(
        lambda: {"matrix": _register(case, template, atlas, progress)},
        revision("imaging/*.py", "planner/atlas.py"),
        subject.digest,
        template.digest,
    )
    return case.world_from_mr @ found["matrix"] if case.mr else found["matrix"]


def _register(case: Case, template: Volume, atlas: Atlas, progress: Progress) -> np.ndarray:
    """To the MR's space; or, with no MR, to the world."""
    if atlas.template and not case.mr:
        raise InputError(f"{atlas.template}: a template of your own is registered to the MR, and this case has none.")
    brain = coarsened(read_scan(resource("samples", "colin27-brain-mask.nii.gz")).volume, _SPACING_MM)
    cavity = brain.with_data(
        morphology.dilated(morphology.closed(brain.data > 0.5, _SPACING_MM, 8.0), _SPACING_MM, _DURA_MM)
    )
    own = case.reference.anatomy.cavity
    own = own.moved(np.linalg.inv(case.world_from_mr)) if case.mr else own
    upright = upright_from_scanned(own, cavity)
    around = cavity.with_data(morphology.dilated(cavity.data, _SPACING_MM, 4.0))
    if case.mr:
        judged = body_outline(template) if atlas.template else around
        fit = register_template(template, judged, case.mr.volume.moved(upright), progress)
    else:  # a CT shows nothing inside the brain, so the two cavities' shapes are matched instead
        fit = register_template(_depths(cavity), around, _depths(own).moved(upright), progress)
    return np.linalg.inv(upright) @ fit


def _depths(mask: Volume) -> Volume:
    return mask.with_data(
        morphology.distance_to(~mask.data, mask.grid.spacing_mm, _SHAPE_DEPTH_MM) + _SHAPE_DEPTH_MM * mask.data
    )
