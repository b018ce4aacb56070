import json
import os
import sys

import pytest
from hypothesis import settings

from synct_gui.cli.main import main
from synct_gui.core.gpu import load_triton
from synct_gui.plan.targets import Plan
from synct_gui.planner.cases import open_case
from synct_gui.transducers.catalogue import load_transducer, save_transducer
from synct_gui.transducers.pose import Pose
from tests import phantoms
from tests.realdata import DATA

pytest_plugins = ["tests.remembered", "tests.stub_physics", "tests.windows"]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")
load_triton()  # one process both draws windows and trains

EGG = (40.0, 44.0, 42.0)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the long end-to-end tests")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not DATA.is_dir():
        if os.environ.get("SYNCT_REQUIRE_DATA"):
            pytest.fail(f"the real scans are required, and {DATA} is absent")
        pytest.skip(f"the real scans are not in {DATA}; set SYNCT_DATA")


@pytest.fixture(autouse=True)
def _own_user_folders(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user")))


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A small egg-shaped head: its CT, its MR, and an sCT with a thinner diploë signal and one flatter side."""
    folder = tmp_path_factory.mktemp("Jane_Doe")
    return {
        "ct": phantoms.save(phantoms.head_ct(radii=EGG), folder / "Jane_Doe_ct.nii.gz", "LPS"),
        "sct": phantoms.save(phantoms.head_ct(radii=(39.0, 45.0, 42.0), diploe_hu=1050), folder / "sct.nii.gz", "LPS"),
        "mr": phantoms.save(phantoms.head_mr(radii=EGG), folder / "Jane_Doe_t1.nii.gz", "ASR"),
    }


@pytest.fixture(scope="session")
def case(files):
    return open_case(**files, aligned=True)


@pytest.fixture(scope="session")
def plan():
    """Off centre, so that some elements are inactive; at a low frequency, so that a solve takes a second."""
    target = tuple(phantoms.CENTRE + (15, 0, 5))
    return Plan(pose=Pose(target_mm=target), transducer=load_transducer(frequency_khz=200), solve={"ppw": 4})


@pytest.fixture(scope="session")
def scene(files, tmp_path_factory):
    """The keywords of a scene that opens at once, with a dozen elements."""
    device = load_transducer(frequency_khz=100).changed(
        name="dozen", layout={"kind": "spiral", "count": 12, "element_diameter_mm": 8, "half_angle_deg": 60}
    )
    save_transducer(device, path := tmp_path_factory.mktemp("device") / "dozen.json")
    return {"ct": files["ct"], "sct": files["sct"], "transducer": path, "ppw": 3, "target": (-36, 25, 305)}


@pytest.fixture
def synct(monkeypatch, capsys):
    """Run a command in this process. Returns its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["synct", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code or 0, printed.out + printed.err

    return run


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())
