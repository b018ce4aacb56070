"""The accuracy of sCT models: docs/model-card.md explains each figure.

python -m tests.benchmarks.scorecard [MODEL ...] [--parts PART ...] [--no-sound] [--out FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from synct_gui.acoustics.simulation import make_solver
from synct_gui.comparison.images import ImagePair, overlap
from synct_gui.core import morphology
from synct_gui.core.cache import ArrayCache
from synct_gui.core.files import cache_folder
from synct_gui.core.hounsfield import AIR_BELOW_HU, BONE_HU
from synct_gui.core.progress import SILENT
from synct_gui.core.sampling import resample, resample_mask, values_at
from synct_gui.imaging.registration import register_rigid
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import Scan
from synct_gui.plan.case import RCT, SCT, Head
from synct_gui.plan.targets import Plan
from synct_gui.planner.cases import find_skull
from synct_gui.planner.measuring import measure
from synct_gui.planner.placing import rank_placements
from synct_gui.planner.simulating import problem_of
from synct_gui.planner.synthetic_ct import make_sct
from synct_gui.reports.summaries import ray_summary
from synct_gui.transducers.catalogue import load_transducer
from tests.benchmarks.scorecard_cases import KEPT_SKULLS, LIVING_T1S, TUNING_SKULLS, degraded, kept, simulated_heads
from tests.realdata import BOWL_TARGET, CT, DATA, LEFT_VIM, T1

VAULT_MM = 90
BOWL_TILTS_DEG = ((0, 0), (40, 0), (-40, 0), (0, 45), (0, -45))


def transfers(skull, plan):
    return make_solver(problem_of(Head({RCT: skull}), plan, RCT)).transfers(SILENT)


def delivered_percent(name, case, plan):
    """The sCT's time-reversal phases through the true skull, against that skull's own."""
    true = kept(f"{name}-transfers", lambda: transfers(case.skulls[RCT], plan))
    return 100 * abs(np.exp(-1j * np.angle(transfers(case.skulls[SCT], plan))) @ true) / np.abs(true).sum()


def bowl_excess_percent(case):
    """How much more a 64 mm bowl gets to the target through the sCT, at the placements that reach half of the best."""
    plan = Plan(transducer=load_transducer("bowl-64", 400), pose={"target_mm": BOWL_TARGET}, solve={"grid": "draft"})
    found = rank_placements(case, plan, ArrayCache(cache_folder() / "scorecard")).target_pressure_pa
    strong = found[RCT] > found[RCT].max() / 2
    return 100 * (np.mean(found[SCT][strong] / found[RCT][strong]) - 1)


def image_scores(case):
    real, synthetic = case.skulls[RCT], case.skulls[SCT]
    pair = ImagePair(real.scan.volume, synthetic.scan.volume.moved(case.world_from_mr))
    grid, true, found = pair.ct.grid, pair.ct.data, pair.sct.data
    skull = real.anatomy.skull
    top_mm = skull.grid.to_world(np.argwhere(skull.data))[:, 2].max()
    vault = pair.covered & (grid.to_world(np.outer(np.arange(grid.shape[2]), (0, 0, 1)))[:, 2] > top_mm - VAULT_MM)
    # Air within 20 mm of the cavity and under 5 mm of tissue: the sinuses and mastoids, and not the nose or throat.
    cavity, head = real.anatomy.cavity, real.anatomy.head
    spacing = cavity.grid.spacing_mm
    near = morphology.dilated(cavity.data, spacing, 20) & morphology.eroded(head.data, spacing, 5)
    near = pair.covered & resample_mask(cavity.with_data(near), grid).data
    bone, error = true >= BONE_HU, found - true
    either = pair.covered & (np.maximum(true, found) >= BONE_HU)
    bound = resample(synthetic.uncertainty_hu, grid).data
    missed_wall = (
        pair.covered & bone & (found < 200) & morphology.dilated(near & (true < AIR_BELOW_HU), grid.spacing_mm, 2)
    )
    return {
        "mae_hu": np.abs(error[bone & pair.covered]).mean(),
        "bias_hu": error[bone & pair.covered].mean(),
        "dice": overlap(bone & pair.covered, (found >= BONE_HU) & pair.covered),
        "vault_mae_hu": np.abs(error[bone & vault]).mean(),
        "vault_dice": overlap(bone & vault, (found >= BONE_HU) & vault),
        "air_dice": overlap(near & (true < AIR_BELOW_HU), near & (found < AIR_BELOW_HU)),
        "map_holds_percent": 100 * np.mean(np.abs(error[either]) <= bound[either]),
        "map_needs_gain": np.percentile(np.abs(error[either]) / bound[either].clip(1), 90),
        "map_at_missed_walls_hu": np.median(bound[missed_wall]),
        "map_in_vault_hu": np.median(bound[bone & vault]),
    }


def _errors(case, plan):
    found = ray_summary(measure(case, plan))
    row = {"overlap_percent": found["comparison"]["element_overlap_percent"]}
    for name, interval in (("sdr", "sdr_interval"), ("thickness_mm", "thickness_interval_mm")):
        true, synthetic = found[RCT][name], found[SCT][name]
        if true is not None and synthetic is not None:
            low, high = found[SCT].get(interval, (0, 0))
            row |= {name: true, f"{name}_error": synthetic - true, f"{name}_held": float(low <= true <= high)}
    return row


def ray_scores(case, plan):
    """Under the whole array; and, as the worst of five places, under a bowl."""
    bowls = [
        Plan(transducer=load_transducer("bowl-64"), pose=plan.pose.changed(tilt_deg=tilt, standoff_mm=45))
        for tilt in BOWL_TILTS_DEG
    ]
    local = pd.DataFrame([_errors(case, bowl) for bowl in bowls])
    return _errors(case, plan) | {
        "bowl_sdr_worst": local["sdr_error"].abs().max(),
        "bowl_thickness_worst_mm": local["thickness_mm_error"].abs().max(),
        "bowl_held": local[["sdr_held", "thickness_mm_held"]].mean().min(),
    }


def realigned_scores(case):
    """The vault's errors once the sCT is turned and moved to fit it, which leaves out the registration's own error."""
    ct, sct = case.skulls[RCT].anatomy.hu, case.skulls[SCT].anatomy.hu
    voxels = np.argwhere(morphology.dilated(ct.data >= BONE_HU, ct.grid.spacing_mm, 4))[::23]
    points, true = ct.grid.to_world(voxels), ct.data[tuple(voxels.T)]
    in_vault = points[:, 2] > points[true >= BONE_HU, 2].max() - VAULT_MM
    points, true, centre = points[in_vault], true[in_vault], points[in_vault].mean(axis=0)

    def found(change):
        return values_at(sct, Rotation.from_rotvec(change[3:] / 80).apply(points - centre) + centre + change[:3])

    fit = minimize(lambda change: np.abs(found(change).clip(0) - true.clip(0)).mean(), np.zeros(6), method="Powell")
    best = found(fit.x)
    return {
        "realigned_vault_mae_hu": np.abs(best - true)[true >= BONE_HU].mean(),
        "realigned_vault_dice": overlap(true >= BONE_HU, best >= BONE_HU),
    }


def scores(name, real, mr, world_from_mr, target_mm, model, sound):
    case = Head({RCT: real, SCT: find_skull(*make_sct([mr], model)).moved(world_from_mr)}, mr, world_from_mr)
    plan = Plan(pose={"target_mm": target_mm}, solve={"grid": "draft"})
    row = image_scores(case) | ray_scores(case, plan) | (realigned_scores(case) if name == "real-pair" else {})
    if sound and name == "real-pair":
        row["bowl_excess_percent"] = bowl_excess_percent(case)
    return row | ({"delivered_percent": delivered_percent(name, case, plan)} if sound else {})


def real_pair(model, sound):
    ct, mr = read_scan(CT), read_scan(T1)
    real, world_from_mr = kept("real-pair", lambda: (find_skull(ct), register_rigid(mr.volume, ct.volume)))
    yield {"case": "Visible Human", **scores("real-pair", real, mr, world_from_mr, LEFT_VIM, model, sound)}


def kept_skulls(model, sound, skulls=KEPT_SKULLS):
    """Simulated MR. Sound is solved under the first scanner only."""
    for skull in skulls:
        target_mm, pairs = simulated_heads(skull)
        for index, (scanner, (t1, ct)) in enumerate(pairs.items()):
            real = kept(f"{skull}-{index}", lambda ct=ct: find_skull(Scan(ct)))
            found = scores(skull, real, Scan(t1), np.eye(4), target_mm, model, sound and not index)
            yield {"case": f"{skull}, {scanner}", **found}


def tuning_skulls(model, _sound):
    """Skulls that the default was trained on, with other MRs. Margins are set here, and checked on the kept."""
    return kept_skulls(model, False, TUNING_SKULLS)


def living(model, _sound):
    """There is no CT, so each degraded T1's sCT is scored against that of the T1 as it was scanned."""
    for name in LIVING_T1S:
        scan = read_scan(DATA / "t1" / f"{name}.nii.gz")
        clean = find_skull(make_sct([scan], model)[0])
        plan = Plan(pose={"target_mm": tuple(clean.anatomy.cavity_centre_mm - (14, 0, 8))})
        for change, mr in degraded(scan).items():
            case = Head({RCT: clean, SCT: find_skull(*make_sct([mr], model))})
            row = image_scores(case) | _errors(case, plan) | {"holes_percent": 100 * case.skulls[SCT].vault.holes}
            yield {"case": f"{name}, {change}", **{k: v for k, v in row.items() if "map" not in k and "held" not in k}}


def main():
    parts = {part.__name__: part for part in (real_pair, kept_skulls, living, tuning_skulls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["default"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts)[:3])
    parser.add_argument("--no-sound", action="store_true", help="leave out the wave solves")
    parser.add_argument("--out", type=Path, help="a folder for the tables as CSV")
    asked = parser.parse_args()
    for model in asked.models:
        for part in asked.parts:
            table = pd.DataFrame(parts[part](model, not asked.no_sound)).set_index("case")
            if len(table) > 1:
                table.loc["mean"] = table.mean()
            print(f"\n{model}: {part}\n{table.round(3).to_string()}", flush=True)
            if asked.out:
                asked.out.mkdir(parents=True, exist_ok=True)
                table.to_csv(asked.out / f"{Path(model).stem}-{part}.csv")


if __name__ == "__main__":
    main()
