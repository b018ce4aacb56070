"""The simulator's public scans, and the patches that the default model learns from."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.errors import InputError, naming
from synct_gui.core.files import require_writable
from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.parallel import parallel_map
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import CUBIC, resample
from synct_gui.core.volume import Volume
from synct_gui.imaging.modality import read_ct
from synct_gui.io.reading import read_scan
from synct_gui.options.contrasts import Contrast
from synct_gui.planner.samples import write_simulated
from synct_gui.planner.synthetic_ct import make_sct
from synct_gui.sct.contrasts.choice import head_image
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.simulator.brains import Brain, colin_brain, labelled_brain
from synct_gui.sct.simulator.heads import random_head
from synct_gui.sct.simulator.templates import ScannedTemplate, drawn_head, grafted_head, scanned_head
from synct_gui.sct.synthesis import network_input
from synct_gui.sct.training.self_taught import TaughtHead
from synct_gui.sct.training.simulated import Population

CRANIUM = Path("/usr/share/doc/invesalius-examples/examples/Cranium.inv3")
_SCANNED_SHARE, _GRAFTED_SHARE, _DRAWN_SHARE = 0.8, 0.14, 0.06
_THICKEST_TEACHING_MM = 1.6


def read_cranium(path: Path = CRANIUM) -> Volume:
    """The CT in InVesalius's example project, which holds it as raw voxels."""
    if not path.is_file():
        raise InputError(f"{path}: not found. Install Debian's invesalius-examples, or give head CTs of your own.")
    with tarfile.open(path) as archive:
        member = archive.extractfile(next(name for name in archive.getnames() if name.endswith("matrix.dat")))
        assert member
        stored = np.frombuffer(member.read(), "<i2").reshape(108, 256, 256)
    return Volume(np.ascontiguousarray(stored.T[::-1], np.float32), transforms.affine((0.957, 0.957, 1.5)))


def require_simulated_recipe(recipe: Recipe) -> None:
    if recipe.normalisation != "median" or recipe.channels != 1 or recipe.skull_only or set(recipe.spacing_mm) != {1}:
        raise InputError(
            "The simulator feeds the folded and compact recipes directly. For others, write pairs with `synct "
            "phantoms` and prepare those."
        )


def simulated_population(cts: Sequence[Path], label_maps: Sequence[Path], progress: Progress = SILENT) -> Population:
    """With no CT given, InVesalius's is used."""

    def template(path: Path) -> ScannedTemplate:
        ct = read_cranium(path) if path.suffix == CRANIUM.suffix else read_ct(path).volume
        with naming(path):
            return scanned_head(ct)

    def brain(path: Path) -> Brain:
        labels = read_scan(path).volume
        with naming(path):
            return labelled_brain(labels)

    brains = [colin_brain(), *parallel_map(brain, label_maps, progress.part(0, 0.4))]
    scanned = parallel_map(template, cts or [CRANIUM], progress.part(0.4, 1))
    shares = [*[_SCANNED_SHARE / len(scanned)] * len(scanned), _GRAFTED_SHARE, _DRAWN_SHARE]
    return Population([*scanned, grafted_head(), drawn_head()], shares, brains)


def taught_heads(t1s: Sequence[Path], teacher: Path, recipe: Recipe, progress: Progress = SILENT) -> list[TaughtHead]:
    heads = []
    for path, part in zip(t1s, progress.each("" for _ in t1s), strict=True):
        scan = read_scan(path)
        head = head_image([scan])
        if scan.volume.grid.spacing_mm.max() > _THICKEST_TEACHING_MM or head.contrast is not Contrast.T1:
            raise InputError(f"{path}: to teach, a scan must be a plain T1 of a head, with voxels of about 1 mm.")
        image, body = network_input([scan.volume], head.outline, recipe)
        hu = resample(make_sct([scan], teacher, part, contrast=Contrast.T1)[0].volume, body.grid, CUBIC, AIR_HU)
        heads.append(TaughtHead.of(image[0], hu.data))
    return heads


def write_phantoms(
    folder: Path,
    count: int,
    seed: int = 0,
    slice_mm: float = 1.0,
    two_echoes: bool = False,
    progress: Progress = SILENT,
) -> None:
    """A folder for each simulated head, as `read_cohort` reads them."""
    require_writable(folder)
    progress.report(0, "Preparing the simulator")
    template, brain = drawn_head(), colin_brain()
    for index in range(count):
        progress.report(index / count, f"Head {index + 1} of {count}")
        *channels, ct = random_head(template, brain, seed + index, slice_mm, two_echoes)
        for name, volume in (*zip(("mr", "mr2"), channels, strict=False), ("ct", ct)):
            write_simulated(
                volume, folder / f"simulated-{seed + index:04d}" / f"{name}.nii.gz", 1.0 if name == "ct" else slice_mm
            )
