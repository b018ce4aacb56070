"""Drive a stepper, period by period, until the field stops changing."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from synct_gui.acoustics.solver import SETTLED_CHANGE, SETTLED_PERIODS
from synct_gui.acoustics.stencil import Scheme, Stepper
from synct_gui.core.errors import SimulationError
from synct_gui.core.progress import Progress

RAMP_PERIODS = 4
USUAL_SETTLING_PERIODS = 35
MOST_SETTLING_PERIODS = 400
_CHECK_EVERY_PERIODS = 5
_STEPS_PER_PASS = 4


class Oscillation:
    """A stepper under a sinusoidal source."""

    def __init__(self, stepper: Stepper, scheme: Scheme) -> None:
        self.stepper, self.periods, self._scheme = stepper, 0, scheme
        passes = max(3, -(-scheme.steps_per_period // _STEPS_PER_PASS))
        self._stops = np.linspace(0, scheme.steps_per_period, passes + 1).round().astype(int)
        # The field is a sinusoid and perhaps an offset, so three readings a period give its complex amplitude.
        phase = self._stops[1:] * scheme.step_rad
        fit = np.linalg.pinv(np.stack([np.cos(phase), -np.sin(phase), np.ones(passes)], axis=1))
        self._weights = (fit[0] + 1j * fit[1]).astype(np.complex64)

    def period(self) -> Iterator[np.complex64]:
        """Advance one period, pausing to yield the weight of the present level in the complex amplitude."""
        for (start, stop), weight in zip(pairwise(self._stops), self._weights, strict=True):
            time = self.periods + np.arange(start, stop) / self._scheme.steps_per_period
            ramp = np.sin(np.pi / 2 * np.minimum(1, time / RAMP_PERIODS)) ** 2
            self.stepper.advance(ramp * np.exp(2j * np.pi * time))
            yield weight
        self.periods += 1

    def amplitude_at(self, nodes: np.ndarray) -> np.ndarray:
        return sum((weight * self.stepper.read(nodes) for weight in self.period()), np.zeros(len(nodes), np.complex64))

    def settle(
        self,
        travel_periods: float,
        nodes: np.ndarray,
        observe: Callable[[np.ndarray], np.ndarray],
        change: Callable[[np.ndarray, np.ndarray], float],
        progress: Progress,
    ) -> np.ndarray:
        """Run until what `observe` makes of the amplitude at the nodes has settled, and return that."""
        arrival = int(travel_periods) + RAMP_PERIODS
        history: list[np.ndarray] = []
        back = SETTLED_PERIODS // _CHECK_EVERY_PERIODS
        changed = np.inf
        while self.periods <= arrival + MOST_SETTLING_PERIODS:
            done = self.periods / (arrival + USUAL_SETTLING_PERIODS)
            progress.report(done if done < 0.8 else 1 - 0.04 / (done - 0.6), f"period {self.periods}")
            if self.periods < arrival or (self.periods - arrival) % _CHECK_EVERY_PERIODS:
                list(self.period())
                continue
            amplitude = self.amplitude_at(nodes)
            if not np.abs(amplitude).max() < 1e9:  # sources are of order one
                raise SimulationError("The simulation diverged. Try a finer grid, or a tissue mapping with less contrast.")
            history.append(observe(amplitude))
            if len(history) > back and (changed := change(history[-1], history[-1 - back])) < SETTLED_CHANGE:
                return history[-1]
        raise SimulationError(
            f"The field had not settled after {self.periods} periods: it still changed by {changed:.1%} in "
            f"{SETTLED_PERIODS}. The medium may have too little absorption."
        )
