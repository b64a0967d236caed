"""When a device leaves the pool, and when it is tried again."""

import time
from collections.abc import Callable

from checkfarm_core.verdicts import Outcome

MOST_FAULTS = 3
# A build that will not install or launch would take out every device that it met.
DEVICE_FAULTS = frozenset({"simulator", "wda", "browser", "unknown_outcome", "device_lost"})
_LONGEST_REST = 900.0
# These end before the device has shown that it works.
_UNTELLING = frozenset({"stopped", "busy", "environment", "usage", "model", "replay", "internal"})


class Health:
    def __init__(self, rest: float = 30, clock: Callable[[], float] = time.monotonic) -> None:
        self.problem: str | None = None
        self.faults = 0  # In a row.
        self._first_rest = self._rest = rest
        self._clock = clock
        self._probe_at = 0.0

    @property
    def wants_probe(self) -> bool:
        return self.problem is not None and self._clock() >= self._probe_at

    def saw(self, outcome: Outcome) -> None:
        if outcome.class_ in DEVICE_FAULTS:
            self.faults += 1
            if self.faults >= MOST_FAULTS:
                self.take_out(f"It failed {self.faults} times in a row. {outcome.reason}")
        elif outcome.class_ not in _UNTELLING:
            self.faults, self._rest = 0, self._first_rest

    def take_out(self, why: str) -> None:
        """Each rest is twice the last, until an attempt has gone well."""
        self.problem, self._probe_at = why, self._clock() + self._rest
        self._rest = min(self._rest * 2, _LONGEST_REST)

    def bring_back(self) -> None:
        self.problem = None
