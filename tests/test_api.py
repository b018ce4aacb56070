import re
import shutil
from pathlib import Path

import pytest

from synct_gui import api
from synct_gui.cli.main import app
from tests.conftest import summary_in
from tests.phantoms import CENTRE, THICKNESS_MM


@pytest.mark.long
def test_the_documented_examples_run(files, tmp_path, monkeypatch, capsys):
    for role, name in (("mr", "t1.nii.gz"), ("ct", "ct.nii.gz")):
        shutil.copy(files[role], tmp_path / name)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs" / "python.md").read_text(), re.S)
    exec("\n".join(examples), {})
    printed = capsys.readouterr().out.splitlines()
    low, high = (float(line.split()[1]) for line in printed[4:6])
    assert high == pytest.approx(3 * low, rel=0.01) and "kilohertz" in printed[-5]
    assert float(printed[-2].split()[1]) == pytest.approx(THICKNESS_MM, abs=0.5)
    assert api.Planner("head.synct").latest(api.FieldResult, "deep").plan.drive.correction == "ray"


def test_a_function_returns_what_its_command_writes(synct, files, tmp_path):
    assert synct("rays", "--ct", files["ct"], "--target", *CENTRE, "--tilt", 3, -4, "--out", tmp_path)[0] == 0
    assert api.rays(ct=str(files["ct"]), target=CENTRE, tilt=(3, -4)) == summary_in(tmp_path)
    with pytest.raises(api.InputError, match="tlit"):
        api.rays(ct=files["ct"], target=CENTRE, tlit=(3, -4))


def test_every_job_of_the_command_line_has_a_function():
    commands = {command.name or command.callback.__name__ for command in app.registered_commands}
    assert commands - set(api.__all__) == {"open", "demo", "plan", "targets", "transducers", "validate"}
