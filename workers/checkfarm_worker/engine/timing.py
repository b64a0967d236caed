"""How long the engine waits for a screen. It goes on as soon as the screen is right."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    patience: float = 5.0  # For a control, an action's effect, or the expectations.
    stretch: float = 3.0  # A screen that is loading or moving gets this many times as long.
    glance: float = 1.5  # For an optional control; also longer than a clock's tick.
    gap: float = 0.1  # The least time between the starts of two reads.
    idle_gap: float = 0  # The same, once the screen has not changed for a third of a glance.
    now: Callable[[], float] = time.monotonic
    sleep: Callable[[float], None] = time.sleep
