"""Trains the networks that steady animation. `docs/dev/steadying.md` has the commands."""

SIDE = 96
JUDGED = (2, 3)
"""The indices of the frames that have a reference. Flicker takes two."""
