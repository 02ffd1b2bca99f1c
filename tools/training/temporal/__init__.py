"""Trains the networks of temporal denoising. `docs/dev/temporal.md` has the commands."""

SIDE = 80
SCORED_INDICES = (2, 3)
"""The indices of the frames that have a reference. Measuring flicker needs two."""
