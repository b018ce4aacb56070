"""The one-case report, with the six groups of items that ITRUSST asks a study to report."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from synct_gui.acoustics.settings import MODEL_LIMITS
from synct_gui.core.transforms import describe_point
from synct_gui.io.scan import ACCURACY_NOTE, MODEL_DIGEST_NOTE
from synct_gui.options.groups import OPTIONS
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES
from synct_gui.plan.results import AS_PLANNED, DoseResult
from synct_gui.reports import summaries
from synct_gui.reports.document import RESEARCH_ONLY, Block, Picture, Report, Section, Table, listed, versions
from synct_gui.reports.quantities import QUANTITIES, range_key
from synct_gui.reports.rows import HEADINGS, columns_of, device_rows
from synct_gui.reports.summaries import Summary
from synct_gui.thermal import indices
from synct_gui.tissue.thermal import TISSUES, thermal_properties

_MODEL_LIMITS = (
    f"Every figure here is simulated. {MODEL_LIMITS} Published skull models of this kind have missed hydrophone "
    "measurements of peak pressure by 20 to 31%."
)
_LEVELS = (
    "The ITRUSST levels mark non-significant risk and are not limits. Its thermal condition is any one of the rise, "
    "the temperature, the dose, and a thermal index for the exposure's length, which is not compared here. A figure "
    "below its level approves nothing: that judgement is the investigator's."
)


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def _span(ends: tuple[float, float], scale: float = 1) -> str:
    return " to ".join(_number(scale * end) for end in ends)


def _by_skull(result: DoseResult, summary: Summary, rows: dict[str, Callable[[Summary], Any]], caption: str) -> Table:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else _number(value)

    lines = [(name, *(cell(read(summary[kind])) for kind in result.skulls)) for name, read in rows.items()]
    return Table(("", *(SKULL_NAMES[kind] for kind in result.skulls)), lines, caption)


def _beside_levels(result: DoseResult, summary: Summary) -> Table:
    rows = []
    for name, key, tissue, level in (
        ("MI, transcranial", "mechanical_index", "", indices.MECHANICAL_INDEX_LEVEL),
        *((f"Rise in {t} (°C)", "temperature_rise_c", t, indices.RISE_LEVEL_C) for t in TISSUES),
        *((f"Temperature in {t} (°C)", "peak_temperature_c", t, indices.TEMPERATURE_LEVEL_C) for t in TISSUES),
        *((f"CEM43 in {t}", "cem43", t, indices.CEM43_LEVELS[t]) for t in TISSUES),
    ):
        cells = []
        for values in (summary[kind] for kind in result.skulls):
            value = values[key][tissue] if tissue else values[key]
            ends = values.get("ranges", {}).get(f"{key}_{tissue}".strip("_"))
            verdict = (
                "ABOVE" if value > level else "below, but its range is ABOVE" if ends and ends[1] > level else "below"
            )
            cells.append(f"{_number(value)}{f' ({_span(ends)})' if ends else ''}: {verdict}")
        rows.append((name, f"{level:g}", *cells))
    return Table(("", "ITRUSST level", *(SKULL_NAMES[kind] for kind in result.skulls)), rows, _LEVELS)


def _ranges(result: DoseResult) -> list[Block]:
    blocks: list[Block] = [
        "One assumption was changed at a time, while the elements kept their planned drive. These are the lowest and "
        "highest figures found, not confidence intervals. An error that the sCT's passes share is not among them."
    ]
    for kind in result.skulls:
        own = [v for v in result.variations if v.skull == kind]
        causes = [cause for cause in dict.fromkeys(v.cause for v in own) if cause != AS_PLANNED]
        spans = [summaries.ranges(own, kind, cause) for cause in (*causes, None)]
        rows = [
            (q.label, _number(q.scale * own[0].figures[key]), *(_span(each[key], q.scale) for each in spans))
            for name, q in QUANTITIES.items()
            if (key := range_key(name)) in own[0].figures
        ]
        tried = "; ".join(f"{cause}: {', '.join(v.change for v in own if v.cause == cause)}" for cause in causes)
        blocks.append(Table((SKULL_NAMES[kind], "As planned", *causes, "All"), rows, f"Tried. {tried}."))
    return blocks


def _device(result: DoseResult, summary: Summary) -> list[Section]:
    plan, free, planning = result.plan, result.free_field, summary[result.case.planning_kind]
    device, pose, protocol = plan.transducer, plan.pose, plan.protocol

    steering = "None"
    if pose.depth_mm:
        steering = f"Dial a depth of {pose.depth_mm:g} mm from the exit plane"
    elif pose.is_steered:
        steering = f"{describe_point(pose.steer_mm)} mm, to {describe_point(pose.aim_mm)}"
    tank = device.calibration

    def widths(values: tuple[float, ...]) -> str:
        return " × ".join(f"{value:.1f}" for value in values) + " mm (across, across, along)"

    groups: dict[str, dict[str, object]] = {
        "Transducer and drive system": {
            "Transducer": f"{device.name}. {device.source}",
            "Calibration": f"Serial number {tank.serial or 'not given'}, measured on {tank.date}" if tank else "None",
            "Elements on": f"{plan.placement.switched_on.sum()} of {len(device.elements)}",
            "Aperture, focal length": f"{device.aperture_mm:.1f} mm, {device.focal_length_mm:g} mm",
            "Amplifier, matching and coupling": "Not modelled: add these to your protocol. The coupling is water.",
            "Target (RAS)": f"{plan.name} at {describe_point(pose.target_mm)} mm",
            "Tilt, standoff": f"{pose.tilt_deg[0]:.1f}°, {pose.tilt_deg[1]:.1f}°; {pose.standoff_mm:g} mm",
            "Coupling pad": f"{device.pad_mm:g} mm",
            **dict(device_rows(summary)),
        },
        "Drive settings": {
            "Frequency": f"{device.frequency_khz:g} kHz",
            "Set by": "{0.label}, {1:g} {0.unit}".format(OPTIONS[plan.drive.level[0]], plan.drive.level[1]),
            "Surface pressure": f"{_number(planning['source_pressure_pa'] / 1e3)} kPa",
            "Acoustic power in a pulse": f"{_number(planning['acoustic_power_w'])} W",
            "Steering, correction": f"{steering}; {plan.drive.correction}",
        },
        "Free-field values": {
            "Peak pressure amplitude": f"{_number(planning['water_peak_pressure_pa'] / 1e3)} kPa, calculated",
            "Its distance from the apex": f"{free.from_apex_mm:.1f} mm",
            "−3 dB size": widths(free.widths_3db_mm),
            "−6 dB size": widths(free.widths_6db_mm),
        },
        "Pulse timing": {
            "Pulse": "Continuous"
            if protocol.is_continuous
            else f"{protocol.pulse_ms:g} ms at {protocol.repetition_hz:g} Hz, rectangular, with no ramp",
            "Duty cycle": f"{100 * protocol.duty_cycle:.4g}%",
            "Pulse train": f"{protocol.duration_s:g} s",
            "Repeats": f"{protocol.repeats}" + f", with {protocol.pause_s:g} s between" * (protocol.repeats > 1),
        },
    }
    return [Section(title, [listed(values)]) for title, values in groups.items()]


def _in_place(result: DoseResult, summary: Summary, folder: Path) -> list[Section]:
    aim = "steered focus" if result.plan.pose.aims_off_target else "target"
    pressures: dict[str, Any] = {
        "Peak pressure amplitude in the brain (kPa)": lambda s: s["peak_pressure_pa"] / 1e3,
        "Its place (RAS mm)": lambda s: describe_point(s["peak_position_mm"]),
        f"Pressure at the {aim} (kPa)": lambda s: s["target_pressure_pa"] / 1e3,
        f"From the peak to the {aim} (mm)": lambda s: s["focal_shift_mm"],
        **{
            each.label: lambda s, key=key, each=each: each.text(s[key])
            for key, each in QUANTITIES.items()
            if key.startswith(("own_target", "region")) and key in summary[result.case.planning_kind]
        },
        "−6 dB volume (mm³)": lambda s: s["focal_volume_mm3"],
        "MI, transcranial": lambda s: s["mechanical_index"],
        "MI in water": lambda s: s["mechanical_index_water"],
        "MI in water, derated by 0.3 dB/cm/MHz": lambda s: s["mechanical_index_derated"],
        "Cranial thermal index, by the beam at the skull": lambda s: s["thermal_index_cranial"],
        "Cranial thermal index, by the aperture": lambda s: s["thermal_index_cranial_water"],
        f"Rise at the {aim} (°C)": lambda s: s["target_temperature_rise_c"],
    }
    intensities = {
        "ISPPA in water (W/cm²)": lambda s: s["isppa_water_w_cm2"],
        "ISPTA in water (W/cm²)": lambda s: s["ispta_water_w_cm2"],
        "ISPPA in the brain (W/cm²)": lambda s: s["isppa_w_cm2"],
        "ISPTA in the brain (W/cm²)": lambda s: s["ispta_w_cm2"],
        f"Pulse-average intensity at the {aim} (W/cm²)": lambda s: s["isppa_target_w_cm2"],
    }
    treated = summaries.merged(summary, {kind: field.summary() for kind, field in result.fields.as_treated.items()})
    caption, errors = "", []
    if result.fields.distinct_delivered:
        caption = (
            "The rCT's column is what the drive planned on the sCT delivers. With its own phases the rCT would get "
            f"{_number(summary[RCT]['target_pressure_pa'] / 1e3)} kPa at the target, and a peak of "
            f"{_number(summary[RCT]['peak_pressure_pa'] / 1e3)} kPa."
        )
        errors = [Picture(folder / "phase_error.png", "How far each element's phase is from the rCT's own.")]
    return [
        Section(
            "In-situ estimates",
            [
                _by_skull(result, treated, pressures, caption),
                *errors,
                Picture(folder / "pressure.png", "Pressure amplitude. The cross is the aim."),
                Picture(folder / "temperature.png", "The highest temperature rise, and the thermal dose."),
                Picture(folder / "temperature_curves.png", "Each tissue's hottest place over time, and the target."),
            ],
        ),
        Section(
            "Intensities",
            [
                _by_skull(
                    result, summary, intensities, "ISPTA is over one pulse train. ITRUSST sets no level for these."
                )
            ],
        ),
    ]


def _spelt(key: str) -> str:
    return " ".join(word.upper() if word in ("mae", "hu", "sdr") else word for word in key.capitalize().split("_"))


def _model_card(result: DoseResult) -> list[Block]:
    if SCT not in result.case.skulls:
        return ["No sCT was used."]
    notes = result.case.skulls[SCT].scan.notes
    accuracy = {_spelt(name): f"{value:.4g}" for name, value in notes.get(ACCURACY_NOTE, {}).items()}
    named = {"Model": result.case.model_label, "SHA-256": notes.get(MODEL_DIGEST_NOTE) or "none"}
    return [listed(named | accuracy, "Accuracy is what the model's file records, and was not measured on this head.")]


def _methods(result: DoseResult) -> list[Block]:
    solve, protocol, known = result.plan.solve, result.plan.protocol, thermal_properties()
    field = next(iter(result.fields.skulls.values()))
    water = (
        "still water" if protocol.water_c is None else f"water held at {protocol.water_c:g} °C, long enough to settle"
    )
    beyond = " Bone that the beam meets far behind the focus is not heated." if solve.extent == "beam" else ""
    properties = [(name, *(f"{value:g}" for _, value in getattr(known, name))) for name in TISSUES]
    return [
        f"{solve.method} The grid was of {field.amplitude_pa.grid.spacing_mm[0]:.2f} mm ({field.solver}).{beyond} "
        "All that is absorbed becomes heat, α p² / (ρ c). Pennes' "
        f"equation was followed for {protocol.total_s:g} s from {protocol.baseline_c:g} °C, "
        f"{'with' if protocol.perfusion else 'without'} perfusion, under {water}. The scalp is water to the sound and "
        "skin to the heat.",
        Table(("", "kg/m³", "J/kg/K", "W/m/K", "Perfusion (ml/min/kg)"), properties, known.source),
    ]


def dose_report(result: DoseResult, summary: Summary, rays: Sequence[Sequence[str]], folder: Path) -> Report:
    """`rays` are the rows of the ray metrics' table, and `folder` holds the pictures."""
    origin, columns = summaries.provenance(result), columns_of(result.skulls)
    recorded = {
        "Versions": ", ".join(f"{name} {number}" for name, number in versions().items()),
        **{f"{SKULL_NAMES.get(role, 'MR')} voxels, SHA-256": digest for role, digest in origin["image_sha256"].items()},
        "World from MR": json.dumps(result.case.world_from_mr.round(5).tolist()),
        "Every setting": "summary.json, under provenance",
    }
    return Report(
        "Sonication report",
        [
            " ".join([result.case.caption.removesuffix("For research only."), RESEARCH_ONLY]),
            _MODEL_LIMITS,
            *filter(None, [" ".join(result.notes)]),
        ],
        [
            Section("Beside the ITRUSST levels", [_beside_levels(result, summary)]),
            *([Section("Ranges", _ranges(result))] if result.variations else []),
            *_device(result, summary),
            *_in_place(result, summary, folder),
            Section(
                "Skull and elements",
                [
                    Table([HEADINGS[c] for c in columns], [[row[c] for c in columns] for row in rays]),
                    Picture(folder / "element_map.png", "Seen from behind the transducer."),
                ],
            ),
            Section("Model card", _model_card(result)),
            Section("Methods", _methods(result)),
            Section("Provenance", [listed(recorded)]),
        ],
    )
