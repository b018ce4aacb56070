"""When the sound is on, and how the head is kept meanwhile."""

import math
from typing import Self

from pydantic import model_validator

from synct_gui.core.errors import InputError
from synct_gui.options.groups import MAX_TOTAL_S
from synct_gui.options.settings import Settings, usual

_FEWEST_CYCLES = 5
_FASTEST_RESOLVED_HZ = 4.0
_MOST_RESOLVED_PULSES = 8
_ROUNDING = 1e-9

Phase = tuple[float, float]
"""A length in seconds, and the share of it for which the sound is on."""


class Protocol(Settings):
    pulse_ms: float = usual("pulse_ms")
    repetition_hz: float = usual("repetition_hz")
    duration_s: float = usual("duration_s")
    repeats: int = usual("repeats")
    pause_s: float = usual("pause_s")
    after_s: float = usual("after_s")
    baseline_c: float = usual("baseline_c")
    water_c: float | None = None
    """Of circulating water on the scalp. Without it, the coupling is still and starts at the baseline."""
    perfusion: bool = usual("perfusion")
    ramp_ms: float = usual("ramp_ms")
    absorbed_share: float = usual("absorbed_share")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.pulse_ms * self.repetition_hz > 1e3 + _ROUNDING:
            raise ValueError(
                f"a pulse of {self.pulse_ms:g} ms does not fit in the {1e3 / self.repetition_hz:g} ms between pulses "
                f"at {self.repetition_hz:g} Hz"
            )
        if self.pulse_ms > 1e3 * self.duration_s + _ROUNDING and not self.is_continuous:
            raise ValueError(f"a pulse of {self.pulse_ms:g} ms is longer than the sonication, {self.duration_s:g} s")
        if 2 * self.ramp_ms > self.pulse_ms + _ROUNDING:
            raise ValueError(f"two ramps of {self.ramp_ms:g} ms do not fit in a pulse of {self.pulse_ms:g} ms")
        if self.total_s > MAX_TOTAL_S:
            raise ValueError(f"the protocol lasts {self.total_s:g} seconds, and the limit is {MAX_TOTAL_S:g}")
        return self

    @property
    def duty_cycle(self) -> float:
        return min(1.0, self.pulse_ms * self.repetition_hz / 1e3)

    @property
    def is_continuous(self) -> bool:
        return self.duty_cycle > 1 - _ROUNDING

    @property
    def share_of_full_pulse(self) -> float:
        """Of a rectangular pulse's energy. A ramp's amplitude is a raised cosine, whose mean square is 3/8."""
        return 1 - 2 * (1 - 3 / 8) * self.ramp_ms / self.pulse_ms

    @property
    def has_fast_pulses(self) -> bool:
        """So that they heat as their average does."""
        return self.is_continuous or self.repetition_hz > _FASTEST_RESOLVED_HZ

    @property
    def total_s(self) -> float:
        return self.repeats * (self.duration_s + self.pause_s) - self.pause_s + self.after_s

    def retimed(self, duty_cycle: float | None = None, **values: float | bool | None) -> Self:
        """A duty cycle sets the pulse length; or, if that is given too, the repetition rate."""
        if duty_cycle is None:
            return self.changed(**values)
        if not 0 < duty_cycle <= 1:
            raise InputError(f"The duty cycle is a fraction above 0 and at most 1 (0.1 is 10%), not {duty_cycle:g}.")
        pulse_ms, repetition_hz = values.get("pulse_ms"), values.get("repetition_hz")
        if pulse_ms is None:
            values["pulse_ms"] = 1e3 * duty_cycle / (repetition_hz or self.repetition_hz)
        elif repetition_hz is None and pulse_ms > 0:
            values["repetition_hz"] = 1e3 * duty_cycle / pulse_ms
        protocol = self.changed(**values)
        if not math.isclose(protocol.duty_cycle, duty_cycle, rel_tol=0.01):
            raise InputError(
                f"Pulses of {pulse_ms:g} ms at {repetition_hz:g} Hz have a duty cycle of {protocol.duty_cycle:g}, not "
                f"{duty_cycle:g}."
            )
        return protocol

    def cycles(self, frequency_hz: float) -> float:
        """In one pulse."""
        return frequency_hz * (self.duration_s if self.is_continuous else self.pulse_ms / 1e3)

    def require_cycles(self, frequency_hz: float) -> None:
        if self.cycles(frequency_hz) < _FEWEST_CYCLES:
            raise InputError(
                f"A pulse of {self.pulse_ms:g} ms holds fewer than {_FEWEST_CYCLES} cycles at "
                f"{frequency_hz / 1e3:g} kHz. The pulse length is in milliseconds."
            )

    def phases(self) -> list[Phase]:
        train = self._train()
        phases = [*(train + [(self.pause_s, 0.0)]) * (self.repeats - 1), *train, (self.after_s, 0.0)]
        return [(seconds, on * self.share_of_full_pulse) for seconds, on in phases if seconds > _ROUNDING]

    def _train(self) -> list[Phase]:
        """Fast pulses are averaged, all but the last, at whose end the tissue is hottest."""
        if self.is_continuous:
            return [(self.duration_s, 1.0)]
        period_s, pulse_s = 1 / self.repetition_hz, self.pulse_ms / 1e3
        earlier, gap_s = math.ceil(self.duration_s * self.repetition_hz - _ROUNDING) - 1, period_s - pulse_s
        left_s = self.duration_s - earlier * period_s
        last = [(min(pulse_s, left_s), 1.0), (left_s - pulse_s, 0.0)]
        if self.repetition_hz <= _FASTEST_RESOLVED_HZ or earlier < _MOST_RESOLVED_PULSES:
            return [(pulse_s, 1.0), (gap_s, 0.0)] * earlier + last
        averaged_s = earlier * period_s - gap_s / 2
        return [(averaged_s, earlier * pulse_s / averaged_s), (gap_s / 2, 0.0), *last]
