"""The one-case report, with the six groups of items that ITRUSST asks a study to report."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from synct_gui.acoustics.sources.free_field import FreeField
from synct_gui.core.transforms import describe_point
from synct_gui.options.groups import OPTIONS, Signing
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES
from synct_gui.plan.results import AS_PLANNED, POSITION, UNCERTAINTY, Contact, DoseResult, FieldResult, RayResult
from synct_gui.reports import summaries
from synct_gui.reports.document import RESEARCH_ONLY, Block, Picture, Report, Section, Table, listed, versions
from synct_gui.reports.dose_methods import (
    SIMULATED,
    describe_ramp,
    grid_and_tissues,
    methods_paragraph,
    model_in_words,
    number,
)
from synct_gui.reports.quantities import QUANTITIES, range_key
from synct_gui.reports.rows import HEADINGS, columns_of, device_rows, limit_rows, table_rows
from synct_gui.reports.summaries import Summary, value_of
from synct_gui.thermal.indices import Indices
from synct_gui.thermal.levels import LEVELS, boils
from synct_gui.tissue.thermal import TISSUES

_JUDGED = {
    **{f"mechanical_index_by_tissue.{tissue}": f"MI in {tissue}" for tissue in TISSUES},
    **{f"temperature_rise_c.{tissue}": f"Rise in {tissue} (°C)" for tissue in TISSUES},
    **{f"peak_temperature_c.{tissue}": f"Temperature in {tissue} (°C)" for tissue in TISSUES},
    **{f"cem43.{tissue}": f"CEM43 in {tissue}" for tissue in TISSUES},
}
_BLANK = "_" * 36
_LEVELS = (
    "The ITRUSST levels mark non-significant risk and are not limits. Its thermal condition is any one of the rise, "
    "the temperature, the dose, and a thermal index for the exposure's length, which is not compared here. A figure "
    "below its level approves nothing: that judgement is the investigator's."
)
_NOT_A_HEAD = " They were set for the head, and an ablation passes them by design."


def _span(ends: tuple[float, float], scale: float = 1) -> str:
    return " to ".join(number(scale * end) for end in ends)


def _by_skull(result: DoseResult, summary: Summary, rows: dict[str, Callable[[Summary], Any]], caption: str) -> Table:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else number(value)

    lines = [(name, *(cell(read(summary[kind])) for kind in result.skulls)) for name, read in rows.items()]
    return Table(("", *(SKULL_NAMES[kind] for kind in result.skulls)), lines, caption)


def _level(key: str) -> str:
    return f"{LEVELS[key]:g}" if key in LEVELS else "none"


def _verdict(values: Summary, key: str) -> str:
    value, ends, level = value_of(values, key), values.get("ranges", {}).get(range_key(key)), LEVELS.get(key)
    if level is None:
        return _figure(values, key)
    verdict = "ABOVE" if value > level else "below, but its range is ABOVE" if ends and ends[1] > level else "below"
    return f"{_figure(values, key)}{f' ({_span(ends)})' if ends else ''}: {verdict}"


def _figure(values: Summary, key: str) -> str:
    name, _, tissue = key.partition(".")
    if "mechanical" not in name and boils(values["peak_temperature_c"], tissue):
        return "boils"
    value = value_of(values, key)
    return f"{value:.1f}" if name == "peak_temperature_c" else number(value)


def _beside_levels(result: DoseResult, summary: Summary) -> list[Block]:
    mappings = list(summary[result.case.planning_kind]["by_mapping"])
    shown, blocks = mappings if len(mappings) > 1 else [], list[Block]()
    for kind in result.skulls:
        values = summary[kind]
        rows = [
            (name, _level(key), _verdict(values, key), *(_figure(values["by_mapping"][m], key) for m in shown))
            for key, name in _JUDGED.items()
            if value_of(values, key) is not None
        ]
        headings = (SKULL_NAMES[kind], "ITRUSST level", "The worse, and its verdict" if shown else "Verdict")
        blocks.append(Table((*headings, *(f"Mapping: {name}" for name in shown)), rows))
    blocks.append(_LEVELS + _NOT_A_HEAD * (not result.case.is_head))
    if limits := limit_rows(summary):
        columns = columns_of(result.skulls)[:3]  # without the difference
        own, setting = summary[result.case.planning_kind], OPTIONS[result.plan.drive.level[0]].label
        caption = (
            f"With every MI and every rise under its level. The level is the setting “{setting}”, "
            f"and is limited by: {_JUDGED[own['highest_level']['limited_by']]}."
        )
        table = [[line[column] for column in columns] for line in (HEADINGS, *limits)]
        blocks.append(Table(table[0], table[1:], caption))
    return blocks


def _ranges(result: DoseResult) -> list[Block]:
    blocks: list[Block] = [
        "One assumption was changed at a time, while the elements kept their planned drive. These are the lowest and "
        "highest figures found, not confidence intervals. An error that the sCT's passes share is not among them. "
        "The trials are solved on the draft grid, and applied as ratios."
    ]
    for kind in result.skulls:
        own = [v for v in result.variations if v.skull == kind]
        causes = [cause for cause in dict.fromkeys(v.cause for v in own) if cause != AS_PLANNED]
        spans = [summaries.ranges(own, kind, cause) for cause in (*causes, None)]
        rows = [
            (q.label, number(q.scale * own[0].figures[key]), *(_span(each[key], q.scale) for each in spans))
            for name, q in QUANTITIES.items()
            if (key := range_key(name)) in own[0].figures
        ]
        tried = "; ".join(f"{cause}: {', '.join(v.change for v in own if v.cause == cause)}" for cause in causes)
        blocks.append(Table((SKULL_NAMES[kind], "As planned", *causes, "All"), rows, f"Tried. {tried}."))
    return blocks


def _device(
    fields: FieldResult, free: FreeField, indices: Indices, contact: Contact | None
) -> dict[str, dict[str, object]]:
    plan = fields.plan
    planning: Summary = dataclasses.asdict(indices) | fields.skulls[fields.case.planning_kind].summary()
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
            "Calibration": f"Serial number {tank.serial or 'not given'}, dated {tank.date}" if tank else "None",
            "Elements on": f"{plan.placement.switched_on.sum()} of {len(device.elements)}",
            "Aperture, focal length": f"{device.aperture_mm:.1f} mm, {device.focal_length_mm:g} mm",
            "Amplifier, matching and coupling": "Not modelled: add these to your protocol. The coupling is water.",
            "Target (RAS)": f"{plan.name} at {describe_point(pose.target_mm)} mm",
            "Tilt, standoff": f"{pose.tilt_deg[0]:.1f}°, {pose.tilt_deg[1]:.1f}°; {pose.standoff_mm:g} mm",
            "Coupling pad": f"{device.pad_mm:g} mm",
            **dict(device_rows({"device": summaries.device_summary(plan.placement, contact)} if contact else {})),
        },
        "Drive settings": {
            "Frequency": f"{device.frequency_khz:g} kHz",
            "Set by": "{0.label}, {1:g} {0.unit}".format(OPTIONS[plan.drive.level[0]], plan.drive.level[1]),
            "Surface pressure": f"{number(planning['source_pressure_pa'] / 1e3)} kPa",
            "Acoustic power in a pulse": f"{number(planning['acoustic_power_w'])} W",
            "Steering": steering,
            "Phase correction": plan.drive.correction.capitalize(),
        },
        "Free-field values": {
            "Peak pressure amplitude": f"{number(planning['water_peak_pressure_pa'] / 1e3)} kPa, calculated",
            "Its distance from the apex": f"{free.from_apex_mm:.1f} mm",
            "−3 dB size": widths(free.widths_3db_mm),
            "−6 dB size": widths(free.widths_6db_mm),
        },
        "Pulse timing": {
            "Pulse": "Continuous"
            if protocol.is_continuous
            else f"{protocol.pulse_ms:g} ms at {protocol.repetition_hz:g} Hz, {describe_ramp(protocol)}",
            "Duty cycle": f"{100 * protocol.duty_cycle:.4g}%",
            "Pulse train": f"{protocol.duration_s:g} s",
            "Repeats": f"{protocol.repeats}" + f", with {protocol.pause_s:g} s between" * (protocol.repeats > 1),
        },
    }
    return groups


def _in_place(result: DoseResult, summary: Summary, folder: Path) -> list[Section]:
    aim = "steered focus" if result.plan.pose.aims_off_target else "target"
    within = "the brain" if result.case.is_head else "the body"
    pressures: dict[str, Any] = {
        f"Peak pressure amplitude in {within} (kPa)": lambda s: s["peak_pressure_pa"] / 1e3,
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
    if not result.case.is_head:
        pressures = {name: read for name, read in pressures.items() if "cranial" not in name.casefold()}
    intensities = {
        "ISPPA in water (W/cm²)": lambda s: s["isppa_water_w_cm2"],
        "ISPTA in water (W/cm²)": lambda s: s["ispta_water_w_cm2"],
        f"ISPPA in {within} (W/cm²)": lambda s: s["isppa_w_cm2"],
        f"ISPTA in {within} (W/cm²)": lambda s: s["ispta_w_cm2"],
        f"Pulse-average intensity at the {aim} (W/cm²)": lambda s: s["isppa_target_w_cm2"],
    }
    treated = summaries.merged(summary, {kind: field.summary() for kind, field in result.fields.as_treated.items()})
    caption, errors = f"Pressures are under the {result.plan.solve.mapping.name} mapping. ", []
    if result.fields.distinct_delivered:
        caption += (
            "The rCT's column is what the drive planned on the sCT delivers. With its own phases the rCT would get "
            f"{number(summary[RCT]['target_pressure_pa'] / 1e3)} kPa at the target, and a peak of "
            f"{number(summary[RCT]['peak_pressure_pa'] / 1e3)} kPa."
        )
        errors = [Picture(folder / "phase_error.png", "How far each element's phase is from the rCT's own.")]
    return [
        Section(
            "In-situ estimates",
            [
                _by_skull(result, treated, pressures, caption),
                *errors,
                Picture(
                    folder / "pressure.png",
                    f"Pressure amplitude, under the {result.plan.solve.mapping.name} mapping. The cross is the aim.",
                ),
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


def placement_pictures(result: DoseResult) -> dict[str, FieldResult]:
    """By the name of each one's file."""
    in_turn = {f"on_head_{place}": each.fields for place, each in enumerate(result.sequence, start=1)}
    return in_turn or {"on_head": result.fields}


def _first_lines(result: DoseResult, summary: Summary) -> list[str]:
    above = [
        name for key, name in _JUDGED.items() if any(key in summary[kind]["above_levels"] for kind in result.skulls)
    ]
    verdict = f"ABOVE its ITRUSST level: {'; '.join(above)}." if above else "No figure is above its ITRUSST level."
    mappings = " and ".join(summary[result.case.planning_kind]["by_mapping"])
    basis = (
        f"the worse of the HU mappings {mappings}" if " and " in mappings else f"under the HU mapping {mappings} alone"
    )
    varied = {variation.cause for variation in result.variations}
    fixed = [
        *(
            [f"the sCT's own error in the {result.case.bone_noun}"]
            if SCT in result.skulls and UNCERTAINTY not in varied
            else []
        ),
        *(["the device's position"] if POSITION not in varied else []),
        "the tissues' thermal properties",
    ]
    return [
        f"{verdict} Each is {basis}. Not varied: {', '.join(fixed)}.",
        f"{result.case.caption.removesuffix('For research only.')}{RESEARCH_ONLY} {SIMULATED}",
        *filter(None, [" ".join(result.notes)]),
    ]


def _sonications(result: DoseResult, contact: Contact | None, folder: Path) -> list[Section]:
    kind, pictures = result.case.planning_kind, [folder / f"{name}.png" for name in placement_pictures(result)]
    caption = "The device (yellow), its pad (blue) and the target (green)."
    if not result.sequence:
        groups = _device(result.fields, result.free_field, result.skulls[kind].indices, contact)
        on_head = Section(f"The device on the {result.case.noun}", [Picture(pictures[0], caption)])
        return [on_head, *(Section(title, [listed(values)]) for title, values in groups.items())]
    sections, start_s = [], 0.0
    for place, (each, picture) in enumerate(zip(result.sequence, pictures, strict=True), start=1):
        groups, plan = _device(each.fields, each.free_field, each.indices[kind], each.contact), each.fields.plan
        own: dict[str, object] = {"Starts at": f"{start_s:g} s"}
        own["Pressure at the aim"] = f"{number(each.fields.skulls[kind].focus.at_aim / 1e3)} kPa"
        own |= {name: value for values in groups.values() for name, value in values.items()}
        sections.append(Section(f"Sonication {place}: {plan.name}", [Picture(picture, caption), listed(own)]))
        start_s += plan.protocol.total_s
    return sections


def _skull(result: DoseResult, rays: Sequence[Sequence[str]], folder: Path) -> Section:
    columns = columns_of(result.skulls)
    table = Table([HEADINGS[column] for column in columns], [[row[column] for column in columns] for row in rays])
    if not result.plan.transducer.is_array:
        return Section(f"The {result.case.bone_noun} under the beam", [table])
    return Section(
        f"{result.case.bone_noun.capitalize()} and elements",
        [table, Picture(folder / "element_map.png", "Seen from behind the transducer.")],
    )


def dose_report(result: DoseResult, summary: Summary, rays: RayResult, folder: Path, signing: Signing) -> Report:
    """`folder` holds the pictures."""
    origin = summaries.provenance(result)
    recorded = {
        "Versions": ", ".join(f"{name} {release}" for name, release in versions().items()),
        **{f"{SKULL_NAMES.get(role, 'MR')} voxels, SHA-256": digest for role, digest in origin["image_sha256"].items()},
        "World from MR": json.dumps(result.case.world_from_mr.round(5).tolist()),
        "Every setting": "summary.json, under provenance",
    }
    signed = {
        each.metadata["option"].label: getattr(signing, each.name) or _BLANK for each in dataclasses.fields(signing)
    }
    estimates = _in_place(result, summary, folder)
    if result.sequence:
        about = f"Heat, dose and indices are the whole sequence's. Pressures and the target are {result.plan.name}'s."
        estimates[0] = Section(estimates[0].title, [about, *estimates[0].blocks])
    return Report(
        "Sonication report",
        _first_lines(result, summary),
        [
            Section("Session", [listed({**signed, "Signature": _BLANK})]),
            Section("Beside the ITRUSST levels", _beside_levels(result, summary)),
            *([Section("Ranges", _ranges(result))] if result.variations else []),
            *_sonications(result, rays.contact, folder),
            *estimates,
            _skull(result, table_rows(summaries.ray_summary(rays), result.plan), folder),
            Section("The synthetic CT", model_in_words(result)),
            Section("Grid and tissues", grid_and_tissues(result)),
            Section("Provenance", [listed(recorded)]),
            Section("Methods, for a paper", [methods_paragraph(result, summary)]),
        ],
    )
