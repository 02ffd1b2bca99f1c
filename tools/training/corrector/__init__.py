"""Trains the corrector of subpixels. `docs/dev/corrector.md` has the commands."""

SIDE = 48
"""Of a crop, in pixels of the output."""
