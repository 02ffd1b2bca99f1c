"""Trains the corrector of subpixels. `docs/dev/corrector.md` has the commands."""

SIDE = 48
"""The width and height of a training crop, in output pixels."""

# Crops are rendered in numbered batches. One batch in three shows an interior, and two in three
# from MORE_INTERIORS on. Batches from POINTS_OF_LIGHT on show small lights, and those from
# OUT_OF_FOCUS on show bokeh.
MORE_INTERIORS, POINTS_OF_LIGHT, OUT_OF_FOCUS, BATCHES = 33, 78, 92, 100
