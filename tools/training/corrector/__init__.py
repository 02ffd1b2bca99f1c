"""Trains the corrector of subpixels. `docs/dev/corrector.md` has the commands."""

SIDE = 48
"""Of a crop, in pixels of the output."""

# Crops come in batches. One in three shows an interior at first, and later two in three. The last
# show small lights, in focus and then out of it.
MORE_INTERIORS, POINTS_OF_LIGHT, OUT_OF_FOCUS, BATCHES = 33, 78, 92, 100
