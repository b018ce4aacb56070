"""What a sonication's report says of how it was computed."""

from synct_gui import __version__
from synct_gui.acoustics.settings import MODEL_LIMITS
from synct_gui.io.scan import MODEL_DIGEST_NOTE
from synct_gui.options.choices import Extent, SolverName
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.results import DoseResult
from synct_gui.plan.targets import Plan
from synct_gui.reports.document import Block, Table, listed
from synct_gui.reports.summaries import Summary
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.body import FAT, MARROW, MUSCLE
from synct_gui.tissue.mapping import WATER, Mapping
from synct_gui.tissue.thermal import TISSUES, thermal_properties

SIMULATED = (
    f"Every figure here is simulated. {MODEL_LIMITS} Published skull models of this kind have missed hydrophone "
    "measurements of peak pressure by 20 to 31%."
)
_LISTED_HU = (500, 1000, 1500, 2000)


def number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def describe_ramp(protocol: Protocol) -> str:
    return f"with raised-cosine ramps of {protocol.ramp_ms:g} ms" if protocol.ramp_ms else "rectangular"


def model_in_words(result: DoseResult) -> list[Block]:
    if not (skull := result.case.skulls.get(SCT)):
        return [f"None was used: the {result.case.bone_noun} is from a real CT."]
    case = result.case
    sentences = [
        f"The sCT is a computer's estimate of the {case.bone_noun} from an MR. Its model is: {case.model_label}."
    ]
    if margins := skull.margins:
        side = int(result.plan.transducer.is_dome)
        sentences.append(
            "On other heads, most of them with simulated MR, the skull's thickness under such a beam was within "
            f"{margins.thickness_mm[side]:.1f} mm of the truth, and its density ratio (SDR) within "
            f"{margins.sdr[side]:.2f}, nine times in ten."
        )
    else:
        sentences.append("How far that model errs has not been calibrated.")
    if RCT not in result.skulls:
        sentences.append(f"No real CT of this {case.noun} was there to check it against.")
    sentences += skull.scan.model_credit
    if digest := skull.scan.notes.get(MODEL_DIGEST_NOTE):
        sentences.append(f"The model's file has the SHA-256 {digest}.")
    return [" ".join(sentences)]


def _mapping_table(mapping: Mapping, is_head: bool) -> Table:
    bone = zip(_LISTED_HU, *mapping.bone(_LISTED_HU), strict=True)
    rows = [(f"Bone at {hu} HU", *map(number, values)) for hu, *values in bone]
    of_head = {"Brain": mapping.brain, "Scalp": mapping.scalp or WATER}
    for name, material in (of_head if is_head else {"Fat": FAT, "Muscle": MUSCLE, "Marrow": MARROW}).items():
        rows.append((name, *(number(value) for _, value in material)))
    caption = " ".join(filter(None, (mapping.source, mapping.citation and f"Cite as: {mapping.citation}.")))
    heading = f"Mapping: {mapping.name}, with bone from {mapping.bone_from_hu:g} HU"
    if is_head and not mapping.scalp:
        caption += " The scalp is water to the sound, and absorbs as skin does for the heat."
    return Table((heading, "m/s", "kg/m³", "dB/cm/MHz"), rows, caption)


def _cells_mm(result: DoseResult) -> tuple[float, float]:
    """Of the sound, and of the heat."""
    kind = result.case.planning_kind
    grids = result.fields.skulls[kind].amplitude_pa.grid, result.skulls[kind].heating.rise_c.grid
    return float(grids[0].spacing_mm[0]), float(grids[1].spacing_mm[0])


def grid_and_tissues(result: DoseResult) -> list[Block]:
    field, known = result.fields.skulls[result.case.planning_kind], thermal_properties()
    (sound_mm, heat_mm), shape = _cells_mm(result), " × ".join(map(str, field.amplitude_pa.grid.shape))
    ppw = WATER.wavelength_mm(result.plan.transducer.frequency_hz) / sound_mm
    grids: dict[str, object] = {
        "Sound": f"{shape} cells of {sound_mm:.2f} mm; {ppw:.1f} points per wavelength ({field.solver})",
        "Heat": f"Cells of {heat_mm:.2f} mm",
    }
    tissues = result.skulls[result.case.planning_kind].heating.cem43
    properties = [(name, *(f"{value:g}" for _, value in getattr(known, name))) for name in tissues]
    return [
        listed(grids),
        *(_mapping_table(mapping, result.case.is_head) for mapping in result.plan.dose_mappings),
        Table(("", "kg/m³", "J/kg/K", "W/m/K", "Perfusion (ml/min/kg)"), properties, known.source),
    ]


def _sonication(plan: Plan, isppa_water_w_cm2: float) -> str:
    device, protocol = plan.transducer, plan.protocol
    depth = f", set to a depth of {plan.pose.depth_mm:g} mm" if plan.pose.depth_mm else ""
    timing = "continuous sound"
    if not protocol.is_continuous:
        timing = f"{protocol.pulse_ms:g} ms pulses ({describe_ramp(protocol)}) at {protocol.repetition_hz:g} Hz"
    repeats = f", {protocol.repeats} times with {protocol.pause_s:g} s between" if protocol.repeats > 1 else ""
    return (
        f"{plan.name} with {device.name} ({device.frequency_khz:g} kHz, {device.aperture_mm:.0f} mm aperture{depth}), "
        f"at a free-field ISPPA of {number(isppa_water_w_cm2)} W/cm², "
        f"as {timing} for {protocol.duration_s:g} s{repeats}"
    )


def _joined(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}"


def methods_paragraph(result: DoseResult, summary: Summary) -> str:
    plan, kind = result.plan, result.case.planning_kind
    protocol, solve, figures, (sound_mm, heat_mm) = plan.protocol, plan.solve, summary[kind], _cells_mm(result)
    in_turn = [(each.fields.plan, each.indices[kind]) for each in result.sequence] or [
        (plan, result.skulls[kind].indices)
    ]
    sonications = "; then ".join(_sonication(each, indices.isppa_water_w_cm2) for each, indices in in_turn)
    skull = f"a synthetic CT made from the MR ({result.case.model_label})" if kind == SCT else "a CT"
    solver = "k-Wave" if solve.solver is SolverName.KWAVE else "finite differences in time"
    beyond = "" if solve.extent is Extent.HEAD else ", and carried on to the far bone by the hybrid angular spectrum"
    mappings = " and ".join(
        f"{mapping.name} ({mapping.citation or mapping.source or 'no source given'})" for mapping in plan.dose_mappings
    )
    worse = " The higher value of the two is reported." if len(plan.dose_mappings) > 1 else ""
    water = "still water" if protocol.water_c is None else f"water at {protocol.water_c:g} °C"

    tissues = [tissue for tissue in TISSUES if tissue in figures["cem43"]]

    def in_tissues(key: str) -> str:
        return _joined([number(figures[key][tissue]) for tissue in tissues])

    return (
        f"We simulated the sonication of {sonications}, in SynCT {__version__}. The {result.case.bone_noun} was taken "
        f"from {skull}. The linear steady-state field, without shear waves, was solved by {solver} "
        f"on a {sound_mm:.2f} mm grid{beyond}. "
        f"Hounsfield units were mapped to acoustic properties by: {mappings}.{worse} {solve.treatment_of_air} Heating "
        f"followed Pennes' equation on a {heat_mm:.2f} mm grid from {protocol.baseline_c:g} °C, "
        f"{'with' if protocol.perfusion else 'without'} perfusion, under {water}, with "
        f"{protocol.absorbed_share:.0%} of bone's attenuation absorbed. In {_joined(tissues)}, the mechanical "
        f"index was {in_tissues('mechanical_index_by_tissue')}; the highest temperature rise "
        f"{in_tissues('temperature_rise_c')} °C; and the thermal dose {in_tissues('cem43')} CEM43."
    )
