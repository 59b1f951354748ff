"""How far to go along a direction, judged by the slope of the loss alone.

Near an optimum the loss stops changing in float64 long before its slope stops being informative.
And a convex loss has fallen at every point where it is still falling.
"""

import math
from collections.abc import Callable

LONGEST = 2.0**12
DAMPING = 0.01  # the share of the last step's progress that damps the next one
MOST_TRIALS = 60


def step_length(steepness: Callable[[float], float]) -> float:
    """A length at which the loss still falls: 1 if that is about right, else near the lowest.

    Args:
        steepness: The slope at a given length over the slope at 0. It declines from 1, and is
            negative past the lowest point of the line.

    Returns:
        The length, or 0 if the loss does not fall at any length that float64 holds.
    """
    short, long = 1.0, 2.0
    at_short, at_long = steepness(short), math.nan
    if at_short > 0:
        while long <= LONGEST and (at_long := steepness(long)) > 0:
            short, long, at_short = long, 2 * long, at_long
        if short <= 2:  # twice a Newton step would mirror the errors that one step removes
            return 1.0
    else:
        while not at_short >= 0:
            short, long, at_long = min(short / 2, short * short), short, at_short
            at_short = steepness(short) if short else 1.0
    for attempt in range(MOST_TRIALS):
        if at_short <= 0.1 or long > LONGEST:
            break
        share = (at_short - 0.05) / (at_short - at_long)
        # Interpolation suits a smooth slope. Bisection takes over on a kink or a wide bracket.
        smooth = attempt < 2 and long <= 2 * short and 0 < share < 1
        middle = short + share * (long - short) if smooth else (short or 5e-324) ** 0.5 * long**0.5
        if (at_middle := steepness(middle)) >= 0:
            short, at_short = middle, at_middle
        else:
            long, at_long = middle, at_middle
    return short
