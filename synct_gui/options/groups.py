"""Every option of a scene. One that is not given leaves the plan's value, or the usual one."""

from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

from synct_gui.options.choices import ActiveRule, Correction, Device, Extent, GridPreset, KWaveSetup, SolverName
from synct_gui.options.contrasts import Contrast
from synct_gui.options.declaring import Option, Options, option

Point = tuple[float, float, float]
Frame = Literal["ct", "mr"]
DeviceSide = Literal["plus-z", "minus-z"]
MAX_DURATION_S, MAX_TOTAL_S = 3600.0, 4 * 3600.0

_image, _body, _target, _device, _solver, _drive, _protocol = (
    partial(option, section)
    for section in ("Images", "Outside the head", "Target", "Transducer", "Solver", "Drive", "Protocol")
)


@dataclass(frozen=True, kw_only=True)
class Inputs(Options):
    """What a case is made from."""

    ct: Path | None = _image(
        "The real CT: a file, or a DICOM folder or zip (add #SERIES to choose). Coordinates are then the CT's."
    )
    sct: Path | None = _image("A synthetic CT, in the MR's space.")
    mr: Path | None = _image("A T1, MP2RAGE, ZTE or PETRA. Without --sct, one is synthesised from it.")
    model: Path | None = _image("The model that synthesises it: a file, 'limbs' or 'starter'.")
    aligned: bool = _image("The MR and sCT are already in the CT's space.", False)
    mr2: Path | None = _image("An MP2RAGE's second inversion, or a second echo.")
    contrast: Contrast | None = _image("What the MR is. It is recognised by default.")
    lesion: Path | None = _body("Its label file, in the MR's space. Its middle is the target.")
    bones: Path | None = _body("A label file of the bones to show and score.")
    body: bool = _body("Look for no skull. Label files imply this, and so does a model that is not for heads.", False)


@dataclass(frozen=True, kw_only=True)
class PointOptions(Options):
    target: Point | None = _target("RAS millimetres. On a plan, this is a new target.", placeholder="X Y Z")


@dataclass(frozen=True, kw_only=True)
class TargetOptions(PointOptions):
    target_name: str | None = _target(
        "A name from `synct targets`, mni:X,Y,Z, acpc:X,Y,Z, a label, or a target of the plan or of --targets.",
        placeholder="NAME",
    )
    targets: Path | None = _target("Targets and poses from Slicer, ITK, Brainsight or Localite.")
    frame: Frame | None = _target("Whose coordinates a file of targets uses, where the two differ.")
    instrument_offset_mm: float | None = _target("From a tracked instrument's origin to the target.")
    device_side: DeviceSide | None = _target("Which way an ITK transform's z axis leads to the device, if in doubt.")
    ac: Point | None = _target("The anterior commissure, for acpc: targets.", placeholder="X Y Z")
    pc: Point | None = _target("The posterior commissure.", placeholder="X Y Z")
    template: Path | None = _target("Your own T1 template.")
    labels: Path | None = _target("Labels in the template's space.")
    label_names: Path | None = _target("A number and a name on each line.")


@dataclass(frozen=True, kw_only=True)
class RegionOptions(Options):
    region: Path | None = _target("A mask or an fMRI map, for the share of the focus in it and its mean pressure.")
    region_space: Literal["mr", "mni"] | None = _target("Its space, unless it has the MR's own grid.")
    region_threshold: float | None = _target("A map's region is what lies at or above this value.")


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Options):
    transducer: str | Path | None = _device(
        "A name from `synct transducers`, or a .json, .ini or .csv file.", placeholder="NAME|FILE"
    )
    frequency_khz: float | None = _device(
        "In place of the transducer's own.", label="Frequency", unit="kHz", limits=(50, 3000)
    )
    pad_mm: float | None = _device(
        "A coupling pad between the exit plane and the scalp.", label="Pad", unit="mm", limits=(0, 100)
    )
    active_rule: ActiveRule | None = _device("Which elements the averages and maps count.", usual=ActiveRule.INCIDENCE)


@dataclass(frozen=True, kw_only=True)
class PoseOptions(Options):
    tilt: tuple[float, float] | None = _device("Degrees about world x, then world y.", placeholder="RX RY")
    best_tilt: bool = _device("The tilt within ±10° with the most active elements; for a bowl, the best entry.", False)
    entry: Point | None = _device("Aim through this point.", placeholder="X Y Z")
    standoff_mm: float | None = _device(
        "From the target back to the geometric focus, in place of resting on the scalp.",
        label="Standoff",
        unit="mm",
        limits=(-200, 200),
        usual=0.0,
    )
    steer: Point | None = _device(
        "Move the electronic focus from the geometric one by this many mm.", placeholder="X Y Z"
    )
    depth_mm: float | None = _device(
        "Set a ring array to this depth from its exit plane.", label="Depth", unit="mm", limits=(0, 400), positive=True
    )
    elements_off: str | None = _device("Elements to switch off, such as 0-9,42; or 'inactive'.", placeholder="LIST")


@dataclass(frozen=True, kw_only=True)
class Hardware(Options):
    """What runs a solve. It changes no result, so it is in no plan and no key."""

    device: Device | None = _solver("A CUDA GPU is used if there is one.", label="Device")
    kwave_binary: Path | None = _solver("k-Wave's C++ program, if it is not on the PATH.")


@dataclass(frozen=True, kw_only=True)
class SolverOptions(Options):
    ppw: float | None = _solver(
        "Points per wavelength in water, in place of the grid's.", label="Points per λ", limits=(3, 16)
    )
    solver: SolverName | None = _solver("SynCT's own, or k-Wave.", label="Solver", usual=SolverName.NATIVE)
    kwave_setup: KWaveSetup | None = _solver(
        "Sources off the grid, or the paper's staircased bowls.", label="k-Wave set-up", usual=KWaveSetup.OFF_GRID
    )


@dataclass(frozen=True, kw_only=True)
class SolveOptions(SolverOptions):
    grid: GridPreset | None = _solver("How fine it is.", label="Grid", usual=GridPreset.STANDARD)
    extent: Extent | None = _solver(
        "The beam's path, or the whole head with its echoes.", label="Extent", usual=Extent.BEAM
    )
    mapping: str | Path | None = _solver(
        "From HU to bone: paper, k-plan, marsac, mcdannold or a .json file. "
        "With none named, a dose takes the worse of the first two.",
        label="HU mapping",
        usual="paper",
        placeholder="NAME|FILE",
    )
    air_as_water: bool | None = _solver(
        "Flood the sinuses, as the paper does.", label="Treat sinus air as water", usual=False
    )


_level = partial(_drive, positive=True)


@dataclass(frozen=True, kw_only=True)
class LevelOptions(Options):
    """All are during a pulse."""

    source_pressure_pa: float | None = _level(
        "Amplitude at the elements' surface.", label="Surface", unit="Pa", limits=(0, 1e7), usual=60e3
    )
    free_field_peak_pa: float | None = _level(
        "Or: the peak amplitude measured in water.", label="Peak in water", unit="Pa", limits=(0, 1e9)
    )
    free_field_isppa_w_cm2: float | None = _level(
        "Or: the peak pulse-average intensity in water.", label="ISPPA in water", unit="W/cm²", limits=(0, 20_000)
    )
    acoustic_power_w: float | None = _level("Or: the power during a pulse.", label="Power", unit="W", limits=(0, 5000))
    target_pressure_pa: float | None = _level(
        "Or: the amplitude wanted at the target, on the sCT if any.", label="At the target", unit="Pa", limits=(0, 1e8)
    )


@dataclass(frozen=True, kw_only=True)
class DriveOptions(LevelOptions):
    correction: Correction | None = _drive("Of the elements' phases.", label="Correction", usual=Correction.NONE)


_time = partial(_protocol, unit="s", limits=(0, MAX_TOTAL_S))


@dataclass(frozen=True, kw_only=True)
class ProtocolOptions(Options):
    duty_cycle: float | None = _protocol("A fraction; 1 is continuous. It sets the pulse length.", label="Duty cycle")
    pulse_ms: float | None = _protocol(
        "The length of a pulse.", label="Pulse", unit="ms", limits=(0, 1e3 * MAX_TOTAL_S), positive=True, usual=1.0
    )
    ramp_ms: float | None = _protocol(
        "A raised-cosine ramp at each end of a pulse, within its length.",
        label="Ramp",
        unit="ms",
        limits=(0, 1e5),
        usual=0.0,
    )
    repetition_hz: float | None = _protocol(
        "Of the pulses.", label="Repeated at", unit="Hz", limits=(0, 1e6), positive=True, usual=100.0
    )
    duration_s: float | None = _time(
        "Of one sonication, which is a train of pulses.",
        label="Duration",
        limits=(0, MAX_DURATION_S),
        positive=True,
        usual=80.0,
    )
    repeats: int | None = _protocol("How many sonications.", label="Sonications", limits=(1, 10_000), usual=1)
    pause_s: float | None = _time("Between sonications.", label="Pause between", usual=0.0)
    after_s: float | None = _time(
        "How long to follow the cooling; in a sequence, the wait before the next target.",
        label="Follow after",
        usual=60.0,
    )
    baseline_c: float | None = _protocol("Body temperature.", unit="°C", limits=(25, 42), usual=37.0)
    water_c: float | None = _protocol(
        "Cool the scalp with circulating water at this temperature.", label="Water at", unit="°C", limits=(0, 45)
    )
    perfusion: bool | None = _protocol("Blood carries heat away.", label="Perfusion", usual=True)
    absorbed_share: float | None = _protocol(
        "The share of bone's attenuation that becomes heat.",
        label="Bone absorbs",
        limits=(0, 1),
        positive=True,
        usual=1.0,
    )


@dataclass(frozen=True, kw_only=True)
class Signing(Options):
    """What heads a report. It is in no plan, since it may identify a person."""

    study_code: str | None = option("Report", "The study's code.", label="Study")
    participant_code: str | None = option("Report", "The participant's code, and never a name.", label="Participant")
    operator: str | None = option("Report", "Who will sonicate.", label="Operator")
    date: str | None = option("Report", "Of the session.", label="Date")


@dataclass(frozen=True, kw_only=True)
class PlanOptions(PointOptions, DeviceOptions, PoseOptions, SolveOptions, DriveOptions, ProtocolOptions):
    """All that changes how one target is reached."""


def _as_in(group: type[Options], name: str) -> Any:
    """The same option again."""
    return field(default=None, metadata=next(each.metadata for each in fields(group) if each.name == name))


@dataclass(frozen=True, kw_only=True)
class WaterOptions(LevelOptions):
    transducer: str | Path | None = _as_in(DeviceOptions, "transducer")
    frequency_khz: float | None = _as_in(DeviceOptions, "frequency_khz")
    depth_mm: float | None = _as_in(PoseOptions, "depth_mm")
    steer: Point | None = _as_in(PoseOptions, "steer")


@dataclass(frozen=True, kw_only=True)
class Scene(Inputs, TargetOptions, RegionOptions, PlanOptions, Hardware):
    pass


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Scene)}
