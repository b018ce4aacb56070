"""3D Slicer's markups and fiducials."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.transforms import LPS_FROM_RAS
from synct_gui.io.navigators.trajectory import Trajectory, aimed, inert, numbers, own_settings, ras_from

_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


def _points(markup: dict[str, Any]) -> Iterator[Trajectory]:
    ras_from_file, units = ras_from(markup.get("coordinateSystem", "LPS")), markup.get("coordinateUnits", "mm")
    if (units[0] if isinstance(units, list) else units) != "mm":  # a list is a code, its scheme and its meaning
        raise InputError("its coordinates are not in millimetres.")
    for point in markup.get("controlPoints", []):
        status = point.get("positionStatus", "defined").strip().casefold()
        if status not in ("defined", "undefined", "preview", "missing"):
            raise InputError(f"a point's positionStatus is {status[:40]!r}, which Slicer does not write.")
        if status == "defined":
            axes = np.reshape(point.get("orientation", ras_from_file[:3, :3]), (3, 3)).astype(float)
            yield Trajectory(
                str(point.get("label") or ""),
                ras_from_file @ transforms.affine(axes, np.reshape(point["position"], 3)),
                settings=own_settings(point.get("description")),
            )


def read_markups(text: str) -> Iterator[Trajectory]:
    for markup in json.loads(text)["markups"]:
        points = list(_points(markup))
        if str(markup.get("type")).casefold() != "line":
            yield from points
        elif len(points) == 2:
            entry_mm, target_mm = (point.world_from_target[:3, 3] for point in points)
            yield Trajectory(str(markup.get("name") or "Line"), aimed(target_mm, entry_mm), other_end_mm=entry_mm)
        elif points:
            raise InputError("a line in it lacks one of its ends.")


def write_markups(trajectories: Sequence[Trajectory]) -> str:
    points = []
    for number, trajectory in enumerate(trajectories, start=1):
        in_lps = LPS_FROM_RAS @ trajectory.world_from_target
        points.append(
            {
                "id": str(number),
                "label": trajectory.name,
                "description": trajectory.comment,
                "position": in_lps[:3, 3].tolist(),
                "orientation": in_lps[:3, :3].ravel().tolist(),
                "positionStatus": "defined",
            }
        )
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2)


def read_fcsv(text: str) -> Iterator[Trajectory]:
    settings = {key.casefold(): value for key, value in re.findall(r"^\W*#\s*(\w+)\s*=\s*(.*)$", text, re.MULTILINE)}
    ras_from_file = ras_from(settings.get("coordinatesystem", "").strip(',;\t "'))
    header = settings.get("columns", _FCSV_COLUMNS).casefold()
    separator = max(",;\t", key=header.count)
    columns = [name.strip(' "') for name in header.split(separator)]
    for line, cells in enumerate(csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True), start=1):
        if any(cell.strip() for cell in cells) and not cells[0].lstrip().startswith("#"):
            row = {"ow": "0", "ox": "0", "oy": "0", "oz": "1"} | dict(zip(columns, cells, strict=False))
            position = numbers([row.get(name, "") for name in "xyz"], f"line {line}")
            angle_deg, *axis = numbers([row[name] for name in ("ow", "ox", "oy", "oz")], f"line {line}")
            turn = Rotation.from_rotvec(angle_deg * transforms.unit(axis) if any(axis) else np.zeros(3), degrees=True)
            matrix = transforms.affine(turn.as_matrix(), transforms.apply(ras_from_file, position))
            yield Trajectory(row.get("label", ""), matrix, settings=own_settings(row.get("desc")))


def write_fcsv(trajectories: Sequence[Trajectory]) -> str:
    out = io.StringIO()
    out.write(f"# Markups fiducial file version = 4.11\n# CoordinateSystem = RAS\n# columns = {_FCSV_COLUMNS}\n")
    for number, trajectory in enumerate(trajectories, start=1):
        turn = Rotation.from_matrix(trajectory.world_from_target[:3, :3]).as_rotvec(degrees=True)
        angle_deg = float(np.linalg.norm(turn))
        axis = turn / angle_deg if angle_deg else (0, 0, 1)
        values = [f"{value:.8f}" for value in (*trajectory.world_from_target[:3, 3], angle_deg, *axis)]
        row = [number, *values, 1, 1, 0, inert(trajectory.name), trajectory.comment, ""]
        csv.writer(out, lineterminator="\n").writerow(row)
    return out.getvalue()
