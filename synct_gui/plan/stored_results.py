"""Results to and from a plan's file. The arrays of result n are named n_SKULL_WHAT."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from synct_gui.acoustics.simulation import Corrections, Simulation
from synct_gui.acoustics.sources.free_field import FreeField
from synct_gui.core import transforms
from synct_gui.core.volume import Volume
from synct_gui.plan.case import RCT, Case
from synct_gui.plan.results import CorrectionResult, Dose, DoseResult, FieldResult, Solved
from synct_gui.plan.schema import StoredDose, StoredField, StoredHeating, StoredResult, StoredSkull, StoredTarget
from synct_gui.thermal.heating import Heating

Arrays = dict[str, np.ndarray]
_OF_DOSE = ("by_mapping", "longest_duration_s", "duration_is_limited")
_HIGHEST = ("temperature_rise_c", "peak_temperature_c", "cem43", "hottest_mm")


def volume_arrays(name: str, volume: Volume) -> Arrays:
    return {name: volume.data, f"{name}_affine": volume.world_from_voxel}


def volume_in(arrays: Mapping[str, np.ndarray], name: str) -> Volume:
    return Volume(np.ascontiguousarray(arrays[name], np.float32), arrays[f"{name}_affine"].reshape(4, 4))


def stored_results(results: Sequence[Solved], arrays: Arrays) -> list[StoredResult]:
    """A dose's own field comes first, so that a newer one of the same target takes its place on reading."""
    behind_doses = [r.fields for r in results if isinstance(r, DoseResult) and r.fields not in results]
    ordered = [*behind_doses, *sorted(results, key=lambda result: isinstance(result, DoseResult))]
    return [
        StoredResult(
            target=StoredTarget.of(result.plan),
            revision=result.revision,
            notes=result.notes,
            skulls={kind: _stored_skull(found, f"{number}_{kind}", arrays) for kind, found in result.skulls.items()},
            delivered=_stored_delivered(result, f"{number}_delivered", arrays)
            if isinstance(result, FieldResult)
            else None,
            dose=_stored_dose(result, ordered.index(result.fields)) if isinstance(result, DoseResult) else None,
        )
        for number, result in enumerate(ordered)
    ]


def _stored_delivered(result: FieldResult, prefix: str, arrays: Arrays) -> Any:
    if distinct := result.distinct_delivered:
        return _stored_skull(distinct, prefix, arrays)
    return result.delivered and "as the rCT's"


def _stored_dose(result: DoseResult, fields: int) -> StoredDose:
    free = vars(result.free_field) | {"peak_mm": transforms.as_point(result.free_field.peak_mm)}
    return StoredDose.checked(
        fields=fields, variations=result.variations, position_error_mm=result.position_error_mm, **free
    )


def _stored_skull(found: Simulation | Corrections | Dose, prefix: str, arrays: Arrays) -> StoredSkull:
    if isinstance(found, Dose):
        heating = found.heating
        arrays |= volume_arrays(f"{prefix}_rise", heating.rise_c) | volume_arrays(f"{prefix}_dose", heating.dose_cem43)
        arrays[f"{prefix}_curves"] = np.stack([heating.times_s, *heating.curves_c.values()])
        highest = {name: getattr(heating, name) for name in _HIGHEST}
        stored = StoredHeating(curves=tuple(heating.curves_c), **highest)
        return StoredSkull(heating=stored, **{name: getattr(found, name) for name in ("indices", *_OF_DOSE)})
    field, corrections = None, found.corrections if isinstance(found, Simulation) else found
    if isinstance(found, Simulation):
        field = StoredField(**{name: getattr(found, name) for name in StoredField.model_fields})
        arrays |= volume_arrays(f"{prefix}_amplitude", found.amplitude_pa) | {f"{prefix}_drive": found.drive_pa}
        if found.far_face_pa:
            arrays[f"{prefix}_far_face"] = found.far_face_pa.data
    if corrections:
        arrays |= {f"{prefix}_drive_{name}": drive for name, drive in corrections.drive_pa.items()}
        if corrections.transfers is not None:
            arrays[f"{prefix}_transfers"] = corrections.transfers
    return StoredSkull(field=field, target_pressure_pa=corrections.target_pressure_pa if corrections else None)


def _restored_skull(stored: StoredSkull, prefix: str, arrays: Mapping[str, np.ndarray]) -> Any:
    if stored.heating and stored.indices:
        times_s, *curves = arrays[f"{prefix}_curves"]
        maps = (volume_in(arrays, f"{prefix}_{name}") for name in ("rise", "dose"))
        highest = {name: getattr(stored.heating, name) for name in _HIGHEST}
        curves_c = dict(zip(stored.heating.curves, curves, strict=True))
        heating = Heating(next(maps), next(maps), times_s, curves_c, **highest)
        return Dose(stored.indices, heating, **{name: getattr(stored, name) for name in _OF_DOSE})
    corrections = None
    if pressures := stored.target_pressure_pa:
        drives_pa = {name: arrays[f"{prefix}_drive_{name}"] for name in pressures}
        corrections = Corrections(drives_pa, pressures, arrays.get(f"{prefix}_transfers"))
    if not stored.field:
        return corrections
    amplitude, drive = volume_in(arrays, f"{prefix}_amplitude"), arrays[f"{prefix}_drive"]
    face = amplitude.with_data(arrays[f"{prefix}_far_face"]) if f"{prefix}_far_face" in arrays else None
    return Simulation(amplitude, drive_pa=drive, corrections=corrections, far_face_pa=face, **dict(stored.field))


def restored_results(case: Case, records: Sequence[StoredResult], arrays: Mapping[str, np.ndarray]) -> list[Solved]:
    results: list[Any] = []
    for number, record in enumerate(records):
        skulls = {kind: _restored_skull(skull, f"{number}_{kind}", arrays) for kind, skull in record.skulls.items()}
        shared = case, record.target.restored(), record.notes, skulls
        if dose := record.dose:
            free = FreeField(
                dose.peak_gain, np.array(dose.peak_mm), dose.from_apex_mm, dose.widths_3db_mm, dose.widths_6db_mm
            )
            own = results[dose.fields], free, dose.variations, dose.position_error_mm
            results.append(DoseResult(*shared, *own, stored_revision=record.revision))
        elif isinstance(next(iter(skulls.values())), Corrections):
            results.append(CorrectionResult(*shared, stored_revision=record.revision))
        else:
            delivered = skulls[RCT] if record.delivered else None
            if isinstance(record.delivered, StoredSkull):
                delivered = _restored_skull(record.delivered, f"{number}_delivered", arrays)
            results.append(FieldResult(*shared, delivered, stored_revision=record.revision))
    return results
