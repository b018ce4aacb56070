"""Localite's lists of entries and targets, of instrument markers and of triggers."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.io.navigators.trajectory import Origin, Trajectory, aimed, numbers, own_settings, ras_from

# Its first axis is the beam, into the head.
_LOCALITE_FROM_DEVICE = transforms.affine([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
_PAUSE_OVER_USUAL = 3.0


def _is_set(marker: Element) -> bool:
    return marker.get("set", "").casefold() != "false"


def _pairs(root: Element, ras_from_file: np.ndarray) -> Iterator[Trajectory]:
    def point(marker: Element) -> np.ndarray:
        values = marker.findall("ColVec3D")[0].attrib
        return transforms.apply(ras_from_file, numbers([values[f"data{n}"] for n in range(3)], "ColVec3D"))

    def markers(parent: Element, tag: str) -> dict[str | None, Element]:
        found = ((item.get("index"), marker) for item in parent.findall(tag) for marker in item.findall("Marker"))
        return {index: marker for index, marker in found if _is_set(marker)}

    for parent in (root, *root.iter("EntryTargetPair")):
        entries = markers(parent, "Entry")
        for index, marker in markers(parent, "Target").items():
            target_mm, entry = point(marker), entries.get(index)
            matrix = aimed(target_mm, target_mm + np.eye(3)[2] if entry is None else point(entry))
            settings = own_settings(entry is not None and entry.get("description"))
            yield Trajectory(marker.get("description", ""), matrix, settings=settings)


def _device_of(marker: Element, ras_from_file: np.ndarray) -> np.ndarray:
    values = marker.findall("Matrix4D")[0].attrib
    stored = numbers([values[f"data{r}{c}"] for r in range(4) for c in range(4)], "Matrix4D").reshape(4, 4)
    if np.linalg.det(stored) < 0:
        stored[:3, 1] *= -1  # only the beam's direction matters, so a mirrored frame is put right
    return ras_from_file @ stored @ _LOCALITE_FROM_DEVICE


def _series(root: Element, ras_from_file: np.ndarray) -> Iterator[Trajectory]:
    """A pause in the triggers starts another series, whose pose is the middle of those that were tracked."""
    triggers = sorted(root.iter("TriggerMarker"), key=lambda trigger: float(trigger.attrib["recordingTime"]))
    pauses = np.diff([float(trigger.attrib["recordingTime"]) for trigger in triggers])
    starts = np.flatnonzero(pauses > _PAUSE_OVER_USUAL * np.median(pauses)) + 1 if len(pauses) else np.zeros(0, int)
    for number, members in enumerate(np.split(np.arange(len(triggers)), starts), start=1):
        poses = np.array([_device_of(triggers[n], ras_from_file) for n in members if _is_set(triggers[n])])
        # A trigger that the camera missed holds no pose, even where it is marked as set.
        poses = poses[np.abs(poses[:, :3, 3]).max(axis=1) > 0] if len(poses) else poses
        if len(poses):
            turn = Rotation.from_matrix(poses[:, :3, :3]).mean().as_matrix()
            matrix = transforms.affine(turn, np.median(poses[:, :3, 3], axis=0))
            yield Trajectory(f"Series {number}, {len(poses)} triggers", matrix, origin=Origin.RECORDED)


def read(text: str) -> Iterator[Trajectory]:
    if "<!DOCTYPE" in text.upper():
        raise InputError("it has a DOCTYPE, which no Localite file has.")
    root = ElementTree.fromstring(text.strip())
    if root.tag == "Transformation":
        raise InputError("it is Localite's registration of the patient, and holds no target or pose.")
    ras_from_file = ras_from(root.get("coordinateSpace", ""))
    yield from _pairs(root, ras_from_file)
    yield from _series(root, ras_from_file)
    for marker in root.iter("Marker"):
        if marker.find("Matrix4D") is not None and _is_set(marker):
            yield Trajectory(marker.get("description", ""), _device_of(marker, ras_from_file), origin=Origin.INSTRUMENT)


def write(trajectories: Sequence[Trajectory]) -> str:
    """Pairs of entry and target, which need no calibration. The entry is the transducer's apex."""
    root = Element("EntryTargetList", coordinateSpace="RAS")
    for index, trajectory in enumerate(trajectories):
        for tag, height_mm, colour, text in (
            ("Entry", trajectory.apex_distance_mm, "#00ff00", trajectory.comment),
            ("Target", 0, "#00ffff", "".join(filter(str.isprintable, trajectory.name))),
        ):
            item = ElementTree.SubElement(root, tag, alwaysVisible="false", index=str(index), selected="false")
            marker = ElementTree.SubElement(
                item, "Marker", color=colour, description=text, drawAura="false", radius="4.0", set="true"
            )
            position = transforms.apply(trajectory.world_from_target, (0, 0, height_mm))
            ElementTree.SubElement(
                marker, "ColVec3D", {f"data{n}": repr(value) for n, value in enumerate(position.tolist())}
            )
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=False) + "\n"
