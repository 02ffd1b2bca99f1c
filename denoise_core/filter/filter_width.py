"""How a pixel filter's softness is shared between subpixels and the filter that joins them.

Variances add when one filter follows another. Lengths are in pixels of the output.
"""

import math

# Standard deviations of Cycles' filters, at a width of 1.
BLACKMAN_HARRIS = 0.2773
GAUSSIAN = 0.25
BOX = math.sqrt(1 / 12)


def box_variance(count: int) -> float:
    """Return the variance of a plain mean of subpixels. No filter that uses them all is sharper."""
    return (1 - 1 / count**2) / 12


def variance_to_supply(count: int, deviation: float) -> float:
    """Return the variance that filtering down must add to give the output this `deviation`.

    The subpixels were traced with the same filter, but in their own, smaller units.
    """
    return max(deviation**2 * (1 - 1 / count**2), box_variance(count))
