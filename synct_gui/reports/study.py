"""A cohort's report, and the figures and tables beside it."""

import math
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from synct_gui.comparison.cohort import RAY_MEASURES, CohortTables, column
from synct_gui.comparison.statistics import FEWEST_SUBJECTS, spread
from synct_gui.core.files import atomic_path
from synct_gui.reports.document import RESEARCH_ONLY, Block, Picture, Report, Section, Table, listed, write_html
from synct_gui.reports.figures import study as study_figures
from synct_gui.reports.figures.plans import save_figure
from synct_gui.reports.figures.study import IMAGE_MEASURES
from synct_gui.reports.quantities import CORRECTION_NAMES, QUANTITIES
from synct_gui.reports.tables import write_csv
from synct_gui.transducers.transducer import Transducer

_TOO_FEW = "too few subjects"
_STATISTICS = (
    "Pearson's r and the first Wilcoxon test take every target as independent, as the paper does. The rest respects "
    "that targets share a skull: the second test and the bias's interval use each subject's mean, r's interval "
    "resamples whole subjects, and the limits of agreement add the variances within and between subjects. Intervals "
    "are of 95%, and no p-value is corrected for the number of tests."
)
_PAPER_RAYS = "Liu et al.: SDR, thickness and active elements 4.8, 5.6 and 0.65% apart; r 0.94, 0.92 and 0.98."
_PAPER_FIELDS = "Liu et al.: peak 12.4, 7.3 and 7.5%; position 1.3, 0.6 and 0.0 mm; volume 25.5, 20.4 and 2.4%."
_PAPER_BONE = {
    "bone": "The bone-metastases paper: 116 ± 26 HU, −14 ± 66 HU, Dice 0.85 ± 0.05 and 2.05 ± 0.48 mm.",
    "lesion": "The same paper: 132 ± 62 HU, −31 ± 106 HU, Dice 0.75 ± 0.2 and 2.73 ± 2.28 mm.",
}


@dataclass(frozen=True, eq=False)
class Findings:
    tables: CohortTables
    transducer: Transducer
    active: Mapping[tuple[int, str, str], tuple[np.ndarray, np.ndarray]]
    """The rCT's and the sCT's elements, by case, model and target."""
    pictures: Mapping[tuple[int, str, str], Path]
    """By case, model, and target or kind."""
    notes: list[str]
    methods: str
    provenance: dict[str, object]

    @property
    def is_simulated(self) -> bool:
        return bool(len(self.tables.images) and (self.tables.images["data"] == "simulated").any())


def _number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:z.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def _mean_sd(mean: float, deviation: float) -> str:
    return _number(mean) + ("" if math.isnan(deviation) else f" ± {_number(deviation)}")


def _p(value: float, subjects: int) -> str:
    return (
        _TOO_FEW
        if subjects < FEWEST_SUBJECTS
        else "< 0.001"
        if value < 0.001
        else "–"
        if math.isnan(value)
        else f"{value:.3f}"
    )


def _between(low: float, high: float) -> str:
    return "–" if math.isnan(low) else f"{_number(low)} to {_number(high)}"


def _with_interval(row: Mapping[Any, Any], name: str) -> str:
    key = {"sct_sdr": "sct_sdr_interval", "sct_thickness_mm": "sct_thickness_interval_mm"}.get(name)
    low, high = (row.get(f"{key}_{end}") for end in ("low", "high"))
    return _number(row[name]) + ("" if pd.isna(low) else f" ({low:.2f} to {high:.2f})")


def _agreement_tables(statistics: pd.DataFrame, caption: str) -> list[Block]:
    described, tested = [], []
    for row in statistics.to_dict("records"):
        name, scale = QUANTITIES[row["measure"]].label, QUANTITIES[row["measure"]].scale
        name = ", ".join(filter(None, (name, CORRECTION_NAMES.get(row["correction"], "").lower())))
        described.append(
            (
                name,
                *(_mean_sd(scale * row[f"{kind}_mean"], scale * row[f"{kind}_sd"]) for kind in ("rct", "sct")),
                _mean_sd(row["absolute_percent_mean"], row["absolute_percent_sd"]),
                _number(scale * row["bias"]),
                _between(scale * row["bias_low"], scale * row["bias_high"]),
                _between(scale * row["lower_limit"], scale * row["upper_limit"]),
            )
        )
        tests = (_p(row[test], row["subjects"]) for test in ("pearson_p", "wilcoxon_p", "wilcoxon_p_by_subject"))
        count = f"{row['pairs']} in {row['subjects']}"
        tested.append(
            (name, count, _number(row["pearson_r"]), _between(row["pearson_low"], row["pearson_high"]), *tests)
        )
    blocks: list[Block] = [
        Table(("", "rCT", "sCT", "Apart (%)", "Bias", "Its interval", "Limits of agreement"), described, caption)
    ]
    if statistics["subjects"].max() < FEWEST_SUBJECTS:
        return [*blocks, f"There are {_TOO_FEW} for tests or intervals, which need {FEWEST_SUBJECTS}."]
    headings = (
        "",
        "Targets in subjects",
        "Pearson's r",
        "Its interval",
        "Its p",
        "Wilcoxon p",
        "Wilcoxon p, by subject",
    )
    return [*blocks, Table(headings, tested)]


def _image_means(name: str, rows: pd.DataFrame) -> tuple[str, ...]:
    return name, str(len(rows)), *(_mean_sd(*spread(column(rows, measure))) for measure in IMAGE_MEASURES)


class _Writer:
    def __init__(self, findings: Findings, folder: Path) -> None:
        self._found, self._tables, self._folder = findings, findings.tables, folder / "figures"
        self._mark = "Simulated data, not real scans. " * findings.is_simulated + "For research only."
        self.written: set[Path] = set()

    def _drawn(self, name: str, figure: Figure, caption: str) -> Picture:
        self.written.add(path := self._folder / f"{name}.svg")
        save_figure(figure, self._mark, path)
        return Picture(path, caption)

    def _copied(self, name: str, key: tuple[int, str, str], caption: str) -> Picture:
        source = self._found.pictures[key]
        self.written.add(path := self._folder / f"{name}{source.suffix}")
        with atomic_path(path) as partial:
            shutil.copyfile(source, partial)
        return Picture(path, caption)

    def sections(self) -> list[Section]:
        tables = self._tables
        sections = [Section("Image similarity", self._images())] if tables.models else []
        for number, model in enumerate(tables.models, start=1):
            images, rays, fields, statistics = (
                table[table["model"] == model] if len(table) else table
                for table in (tables.images, tables.rays, tables.fields, tables.agreement)
            )
            of_model, prefix = f": {model}" * (len(tables.models) > 1), f"model_{number}"
            if (images["region"] == "bone").any():
                sections.append(Section(f"Bone and lesion by patient{of_model}", self._patients(prefix, images)))
            if len(rays):
                sections.append(Section(f"Skull metrics{of_model}", self._rays(prefix, rays, fields, statistics)))
            if len(fields):
                sections.append(Section(f"Simulated pressure{of_model}", self._fields(prefix, fields, statistics)))
        return sections

    def _images(self) -> list[Block]:
        tables = self._tables
        bone = tables.images[tables.images["region"] != "lesion"]
        means = [_image_means(str(model), rows) for model, rows in bone.groupby("model", sort=False)]
        paper = (
            _PAPER_BONE["bone"]
            if (bone["region"] == "bone").any()
            else "Liu et al., on ten heads: an MAE of 192 ± 28 HU."
        )
        blocks: list[Block] = [
            Table(("Model", "Subjects", *IMAGE_MEASURES.values()), means, f"Mean ± standard deviation. {paper}"),
            self._drawn("image_errors", study_figures.image_boxes(bone, "model"), "Each dot is a subject."),
        ]
        if compared := [
            (
                r["first_model"],
                r["second_model"],
                _number(r["bias"]),
                _between(r["bias_low"], r["bias_high"]),
                _p(r["t_test_p"], r["subjects"]),
            )
            for r in tables.between_models.to_dict("records")
        ]:
            blocks.append(
                Table(("First", "Second", "MAE, second − first (HU)", "Its interval", "Paired t-test p"), compared)
            )
        for number, (model, rows) in enumerate(bone.groupby("model", sort=False), start=1):
            case = int(bone.sort_values("mae_hu")["case"].iloc[len(bone) // 2])
            case = case if case in rows["case"].to_numpy() else int(rows["case"].iloc[0])
            for kind, text in (
                ("difference", "CT, sCT and their difference"),
                ("surface", "the sCT's bone, by its distance to the CT's"),
            ):
                if (key := (case, str(model), kind)) in self._found.pictures:
                    blocks.append(
                        self._copied(
                            f"model_{number}_{kind}", key, f"Case {case}, of median error, by {model}: {text}."
                        )
                    )
        return blocks

    def _patients(self, prefix: str, images: pd.DataFrame) -> list[Block]:
        blocks: list[Block] = []
        for region, rows in images.groupby("region", sort=False):
            rows = rows.sort_values(["lesion_type", "case"])
            lines = [
                (f"{row['case']}. {row['subject']}", row["lesion_type"], *(_number(row[m]) for m in IMAGE_MEASURES))
                for row in rows.astype(dict.fromkeys(IMAGE_MEASURES, float)).to_dict("records")
            ]
            by_type = rows.groupby("lesion_type") if rows["lesion_type"].nunique() > 1 else ()
            for kind, group in (*by_type, ("all", rows)):
                _, count, *means = _image_means("", group)
                lines.append((f"Mean of {count}", str(kind), *means))
            blocks.append(
                Table((f"In the {region}", "Lesion type", *IMAGE_MEASURES.values()), lines, _PAPER_BONE[str(region)])
            )
            if region == "lesion":
                blocks.append(
                    self._drawn(
                        f"{prefix}_lesions",
                        study_figures.image_boxes(rows, "lesion_type"),
                        "In the lesion, by its type.",
                    )
                )
        return blocks

    def _rays(self, prefix: str, rays: pd.DataFrame, fields: pd.DataFrame, statistics: pd.DataFrame) -> list[Block]:
        statistics, overlap = statistics[statistics["correction"] == ""], column(rays, "element_overlap_percent")
        keys = list(rays[["case", "model", "target"]].itertuples(index=False, name=None))
        extremes = {
            f"{word} (target {n + 1})": self._found.active[keys[n]]
            for word, n in (("Best", overlap.argmax()), ("Worst", overlap.argmin()))
        }
        shown = [f"{kind}_{measure}" for measure in list(RAY_MEASURES)[:3] for kind in ("rct", "sct")]
        targets = [
            (
                str(n + 1),
                f"{row['case']}. {row['subject']}",
                row["target"],
                *(_with_interval(row, name) for name in shown),
                _number(overlap[n]),
            )
            for n, row in enumerate(rays.astype(dict.fromkeys(shown, float)).to_dict("records"))
        ]
        headings = (
            "Target",
            "Case",
            "Name",
            "SDR, rCT",
            "sCT",
            "Thickness, rCT",
            "sCT",
            "Active, rCT",
            "sCT",
            "Overlap (%)",
        )
        return [
            *_agreement_tables(statistics, f"Mean ± standard deviation; the bias is sCT − rCT. {_PAPER_RAYS}"),
            self._drawn(
                f"{prefix}_skull_metrics",
                study_figures.ray_agreement(rays, statistics),
                "Each dot is a target. Below: the bias, and the limits of agreement.",
            ),
            self._drawn(
                f"{prefix}_overlap",
                study_figures.overlap_bars(rays),
                f"The two skulls agree on {_mean_sd(*spread(overlap))}% of the elements; by Kranion's rule, on "
                f"{_mean_sd(*spread(column(rays, 'element_overlap_kranion_percent')))}%. Liu et al.: 97.0 ± 1.5%.",
            ),
            self._drawn(
                f"{prefix}_element_maps",
                study_figures.element_maps(self._found.transducer, extremes),
                "The targets with the most and the least overlap.",
            ),
            self._drawn(
                f"{prefix}_phases",
                study_figures.phase_boxes(rays, fields),
                "How far the elements' phases differ, less their common offset.",
            ),
            Table(headings, targets, "In brackets is the sCT's 90% interval."),
        ]

    def _fields(self, prefix: str, fields: pd.DataFrame, statistics: pd.DataFrame) -> list[Block]:
        apart = {
            "Peak pressure (%)": "peak_pressure_difference_percent",
            "Target pressure (%)": "target_pressure_difference_percent",
            "Focal position (mm)": "focal_distance_mm",
            "Focal volume (%)": "focal_volume_difference_percent",
            "Phases (rad)": "phase_difference_rad",
        }
        means = [
            (
                CORRECTION_NAMES[str(correction)],
                *(_mean_sd(*spread(np.abs(column(rows, name)))) for name in apart.values()),
            )
            for correction, rows in fields.groupby("correction", sort=False)
        ]
        reversed_ = fields[fields["correction"] == "time-reversal"].sort_values(
            "peak_pressure_difference_percent", key=abs
        )
        case, model, target = reversed_[["case", "model", "target"]].iloc[len(reversed_) // 2]
        planned = {
            "Promised by the sCT (kPa)": ("sct_target_pressure_pa", 1e-3),
            "rCT's own phases (kPa)": ("rct_target_pressure_pa", 1e-3),
            "Delivered (kPa)": ("delivered_target_pressure_pa", 1e-3),
            "Of the rCT's own (%)": ("delivered_percent", 1),
            "Its focal shift (mm)": ("delivered_focal_shift_mm", 1),
        }
        delivered = [
            (
                CORRECTION_NAMES[str(correction)],
                *(_mean_sd(*spread(scale * column(rows, name))) for name, scale in planned.values()),
            )
            for correction, rows in fields.groupby("correction", sort=False)
        ]
        return [
            Table(("", *apart), means, f"Absolute differences between sCT and rCT. {_PAPER_FIELDS}"),
            Table(("", *planned), delivered, "At the target. Delivered is the sCT's drive, sent through the rCT."),
            *_agreement_tables(statistics[statistics["correction"] != ""], "Pressures are amplitudes."),
            self._drawn(
                f"{prefix}_pressures",
                study_figures.pressure_bars(fields),
                "Pale: the peak in the brain. Solid: at the target.",
            ),
            self._drawn(f"{prefix}_focus", study_figures.field_boxes(fields), "Each dot is a target."),
            self._copied(
                f"{prefix}_field",
                (case, model, target),
                f"Case {case}, {target}, with time reversal: the target of median difference.",
            ),
        ]


def write_study(findings: Findings, folder: Path) -> None:
    """Files of an earlier run that no longer belong are removed."""
    writer, subjects = _Writer(findings, folder), findings.tables.subjects
    sections = writer.sections()
    for name, table in findings.tables.named().items():
        if len(table):
            writer.written.add(folder / "tables" / f"{name}.csv")
            write_csv(table, folder / "tables" / f"{name}.csv")
        else:
            (folder / "tables" / f"{name}.csv").unlink(missing_ok=True)
    for old in set(folder.glob("figures/model_*")) - writer.written:
        old.unlink()
    failed = int((subjects["status"] == "failed").sum())
    notices = [
        RESEARCH_ONLY,
        *["These results are from simulated data, not from real scans."] * findings.is_simulated,
        *[f"{failed} of {len(subjects)} subjects failed, and are in none of the results. See Subjects."] * bool(failed),
        *findings.notes,
    ]
    people = [
        (
            str(row["case"]),
            row["subject"],
            row["status"],
            row["notes"],
            f"{row['mr_sha256'][:12]}, {row['ct_sha256'][:12]}",
        )
        for row in subjects.to_dict("records")
    ]
    sections += [
        Section(
            "Subjects",
            [
                Table(
                    ("Case", "Subject", "Status", "Notes", "MR, CT SHA-256"),
                    people,
                    "tables/subjects.csv has the whole hashes.",
                )
            ],
        ),
        Section("Methods", [findings.methods, *[_STATISTICS] * bool(len(findings.tables.rays))]),
        Section("To run it again", [listed(findings.provenance, "study.json has every setting.")]),
    ]
    write_html(
        Report(f"sCT against CT in {len(subjects) - failed} of {len(subjects)} subjects", notices, sections),
        folder / "report.html",
    )
