"""How well a calibration predicts a depth that it was not given, on a real CTX-250's profiles.

python -m tests.benchmarks.calibration
"""

import datetime

from synct_gui.acoustics.sources.calibration import calibrated, measured_lobe
from synct_gui.io.tank_profiles import read_tank_profiles
from synct_gui.planner.tank import device_in_water
from synct_gui.transducers.catalogue import load_transducer
from tests.realdata import DATA


def main():
    profiles = read_tank_profiles(DATA / "transducers" / "ctx-250-001-axial-profiles.csv")
    nominal = load_transducer("ctx-250")
    print("set to (mm); then the centre's error (mm) and the length's: nominal, and with that depth left out")
    for left_out in profiles:
        fitted = calibrated(nominal, [p for p in profiles if p is not left_out], "", datetime.date.today())
        true = measured_lobe(left_out)[1]
        spans = [device_in_water(d, left_out.set_mm).span for d in (nominal.changed(depth_range_mm=None), fitted)]
        errors = (f"{s.centre_mm - true.centre_mm:+.2f} {s.length_mm / true.length_mm - 1:+.0%}" for s in spans)
        print(left_out.set_mm, *errors, sep="\t", flush=True)


if __name__ == "__main__":
    main()
