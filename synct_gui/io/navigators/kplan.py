"""k-Plan's transducer positions: HDF5, in metres, with the origin on the device's apex."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import atomic_path
from synct_gui.io.navigators.trajectory import Origin, Trajectory, own_settings

_DEVICE_FROM_KPLAN = transforms.affine([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
_MOST_POSITIONS = 500


def read(path: Path) -> Iterator[Trajectory]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            for key in sorted(filter(str.isdecimal, file), key=int)[:_MOST_POSITIONS]:
                group = file[key]
                if group["position_transform"].shape != (1, 4, 4):
                    raise InputError("a position in it is not one 4 x 4 matrix.")
                matrix = group["position_transform"][0].T.astype(float)
                matrix[:3, 3] *= 1000
                name, comment = (np.asarray(group.attrs.get(each, b"")).item() for each in ("transform_label", "synct"))
                name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
                yield Trajectory(
                    name, matrix @ _DEVICE_FROM_KPLAN.T, settings=own_settings(comment), origin=Origin.APEX
                )
    except (OSError, RuntimeError):
        raise InputError("not an HDF5 file that can be read, as k-Plan's are.") from None


def write(trajectories: Sequence[Trajectory], path: Path) -> None:
    import h5py

    with atomic_path(path) as partial, h5py.File(partial, "w") as file:
        file.attrs["application_name"] = np.bytes_("k-Plan")
        file.attrs["file_type"] = np.bytes_("k-Plan Transducer Position")
        file.attrs["number_transforms"] = np.array([len(trajectories)], np.uint64)
        for number, each in enumerate(trajectories, start=1):
            matrix = (
                each.world_from_target @ transforms.affine(offset=(0, 0, each.apex_distance_mm)) @ _DEVICE_FROM_KPLAN
            )
            matrix[:3, 3] /= 1000
            group = file.create_group(str(number))
            group["position_transform"] = matrix.T[None].astype(np.float32)
            group.attrs["transform_label"] = np.bytes_(each.name.encode())
            group.attrs["synct"] = np.bytes_(each.comment)
