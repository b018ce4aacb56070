"""Whole commands on the real scans, against the same commands of an earlier commit in the same run.

python -m tests.benchmarks.against_release COMMIT [JOB ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import synct
from tests.realdata import BOWL_TARGET, CT, LEFT_VIM, T1, UNPAIRED_T1

ROOT = Path(__file__).parents[2]
BOWL = ["--ct", CT, "--target", *BOWL_TARGET, "--transducer", "bowl-64"]
CTX = ["--target", *BOWL_TARGET, "--transducer", "ctx-500", "--standoff-mm", 0, "--duration-s", 80]
JOBS = {
    "help": ["--help"],
    "rays": ["rays", "--ct", CT, "--target", *LEFT_VIM, "--best-tilt", "--out", "out"],
    "pair": ["plan", "--ct", CT, "--mr", T1, "--target", *LEFT_VIM, "--out", "pair.synct"],
    "reopen": ["rays", "pair.synct", "--out", "out"],
    "synthesize": ["synthesize", UNPAIRED_T1, "--out", "sct.nii.gz"],
    "bowl": ["simulate", *BOWL, "--out", "out"],
    "dose": ["dose", "--mr", T1, *CTX, "--out", "dose"],
    "ranges": ["dose", "--ct", CT, *CTX, "--ranges", "--out", "ranges"],
    "paper": ["simulate", "--ct", CT, "--target", *LEFT_VIM, "--out", "out"],
}
WARM_UP = ["dose", *BOWL, "--frequency-khz", 100, "--duration-s", 1, "--out", "warm"]
"""It compiles the kernels of sound and heat, as a user's first run does."""


def checked_out(commit, folder):
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    (folder / "resources").rename(folder / "synct_gui" / "resources")
    return folder


def main(commit, *names):
    with tempfile.TemporaryDirectory() as folder:
        codes = [checked_out(each, Path(folder, name)) for name, each in (("then", commit), ("now", "HEAD"))]
        for code in codes:
            synct(*WARM_UP, code=code)
        for name in names or JOBS:
            (then_s, then_gb), (now_s, now_gb) = (synct(*JOBS[name], code=code) for code in codes)
            print(
                f"{name}: {then_s:.2f} s, {then_gb:.2f} GB then; {now_s:.2f} s, {now_gb:.2f} GB now; "
                f"{then_s / now_s:.2f} times as fast",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
