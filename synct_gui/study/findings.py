"""From each subject's outcome to the cohort's tables, its methods and its file."""

import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synct_gui.acoustics.settings import MODEL_LIMITS
from synct_gui.comparison.cohort import CohortTables
from synct_gui.reports.document import versions
from synct_gui.reports.study import Findings
from synct_gui.study.index import StudyCase, StudyIndex
from synct_gui.study.scheduling import Failure, Outcome
from synct_gui.study.settings import StudySettings
from synct_gui.study.steps import Task

_BONE_SETTINGS: Any = {"aligned", "recipe", "steps", "folds"}
_HEAD_SETTINGS: Any = {
    "aligned": True,
    "stage": True,
    "targets": True,
    "plan": {"rays": True, "drive": True, "solve": {"grid", "ppw", "extent", "air_as_water", "solver"}},
}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Rounded as the CSV is, so that statistics on the exported table are the same."""
    return pd.DataFrame([{k: float(f"{v:.8g}") if isinstance(v, float) else v for k, v in row.items()} for row in rows])


def without_paths(reason: str, task: Task) -> str:
    """A name of a file or a folder may identify a patient, and may hold any sign.

    So each file is replaced by its whole name; and after any other path, all goes up to the next colon.
    """
    names = {str(task.steps.folder): "a file"}
    for role, address in task.subject.files.items():
        path = Path(str(address).partition("#")[0] if not address.exists() else address)
        within = [*path.rglob("*"), *(path.parent.glob("*") if path.is_file() else ())]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                within += [Path(path, name) for name in archive.namelist()]
        names |= {str(file): names.get(str(file), "a file") for file in (*within, path.parent)}
        names |= {
            str(file): f"its {role.upper()}" for file in (address, path, *within) if path in (file, *file.parents)
        }
    known = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if name in reason)
    if known:
        reason = re.sub(f"({known})([#/][^:\\n]*)?", lambda found: names[found[1]], reason)
    return " ".join(reason.split())


def gather(
    tasks: Sequence[Task], outcomes: Sequence[Outcome], folder: Path, cohort_notes: list[str]
) -> tuple[Findings, StudyIndex]:
    rows: dict[str, list[dict[str, Any]]] = {"subjects": [], "images": [], "rays": [], "fields": []}
    pictures: dict[tuple[int, str, str], Path] = {}
    active, cases = {}, []
    for number, (task, outcome) in enumerate(zip(tasks, outcomes, strict=True), start=1):
        who, notes, plans = {"case": number, "subject": task.subject.name}, [], {}
        for model, found in {} if isinstance(outcome, Failure) else outcome["models"].items():
            scores, label = found["images"], {**who, "model": model}
            data = {"data": "simulated" if scores["simulated"] else "real"}
            kind = {"lesion_type": task.subject.lesion_type or "not given"} if task.settings.body else {}
            rows["images"] += [label | kind | row | data for row in scores["rows"]]
            rows["rays"] += [label | {"target": ray["target"]} | ray["row"] | data for ray in found["rays"]]
            rows["fields"] += [label | row | data for row in found["fields"]]
            for ray in found["rays"]:
                real, synthetic = (np.array(list(states)) == "1" for states in ray["active"])
                active[number, model, ray["target"]] = real, synthetic
            pictures |= {
                (number, model, name.removeprefix("field ")): task.steps.folder / file
                for name, file in found["files"].items()
            }
            plans[model] = (task.steps.folder / found["files"]["plan"]).relative_to(folder).as_posix()
            notes += scores["notes"]
        failure = without_paths(outcome.reason, task) if isinstance(outcome, Failure) else ""
        digests = {"mr_sha256": "", "ct_sha256": ""} | {f"{role}_sha256": value for role, value in task.digests.items()}
        told = failure or " ".join(dict.fromkeys(notes))
        rows["subjects"].append({**who, "status": "failed" if failure else "done", "notes": told, **digests})
        cases.append(StudyCase(subject=task.subject.name, plans=plans, failure=failure))
    settings, labelled = tasks[0].settings, bool(tasks[0].subject.mr_bones)
    tables = CohortTables(**{name: _table(table) for name, table in rows.items()})
    noted = sum(row["status"] == "done" and bool(row["notes"]) for row in rows["subjects"])
    provenance: dict[str, object] = {
        "Versions": ", ".join(f"{name} {number}" for name, number in versions().items()),
        **{f"Model {model.name}, SHA-256": model.sha256 for model in settings.models},
        "Settings": json.dumps(
            settings.model_dump(mode="json", include=_BONE_SETTINGS if settings.body else _HEAD_SETTINGS)
        ),
    }
    findings = Findings(
        tables,
        settings.plan.transducer,
        active,
        pictures,
        [*cohort_notes, *([f"There are notes on the images of {noted} subject(s). See Subjects."] if noted else [])],
        _bone_methods(settings, tables, labelled) if settings.body else _head_methods(settings, tables),
        provenance,
    )
    return findings, StudyIndex(
        versions=versions(), settings=settings.recorded(), cases=tuple(cases), notes=tuple(cohort_notes)
    )


def _head_methods(settings: StudySettings, tables: CohortTables) -> str:
    plan, device = settings.plan, settings.plan.transducer
    sentences = [
        "Each MR was taken as aligned with its CT."
        if settings.aligned
        else "Each MR was registered rigidly to its CT, by mutual information.",
        f"The sCTs were: {', '.join(tables.models) or 'none'}.",
        "HU errors are over the CT's bone, from 400 HU; Dice and surface distance are over all that both images cover.",
    ]
    if len(tables.rays):
        sentences += [
            f"Targets were {', '.join(tables.rays['target'].unique())}; those with a name came from an affine "
            "registration of Colin27.",
            f"The {device.name} transducer, with {len(device.elements)} elements at {device.frequency_khz:g} kHz, was "
            "given the pose with most active elements on the sCT, and kept it for the CT. Rays follow Kranion at 700 "
            f"HU, and averages are over the elements active by the {plan.rays.active_rule} rule.",
        ]
    if len(tables.fields):
        sentences.append(
            f"{plan.solve.method} That was done under no correction, ray travel times and time reversal, and each "
            f"skull gave its own phases. For the delivered pressure, the sCT's were sent through the CT. {MODEL_LIMITS}"
        )
    return " ".join(sentences)


def _bone_methods(settings: StudySettings, tables: CohortTables, labelled: bool) -> str:
    fitted = "iterative closest points on each bone" if labelled else "a rigid fit of each bone, drawn as a T1"
    registered = (
        f"Each CT was registered to its MR by {fitted}, dual-quaternion blending between the bones, and a deformable "
        "fit that fades out towards them."
    )
    within = "the lesion and the bone that holds it" if labelled else "the CT's bones, their marrow and 2 mm around"
    return (
        f"{'Each CT was taken as aligned with its MR.' if settings.aligned else registered} The sCTs were: "
        f"{', '.join(tables.models) or 'none'}. A leave-one-out or cross-validated sCT comes from a model that was "
        f"trained and validated on other subjects alone. Differences are sCT minus CT, within {within}. Dice and "
        f"surface distance are at 150 HU.{" The lesion's surface distance takes a 3 cm margin." * labelled}"
    )
