"""Steadying a frame with its neighbours. `docs/dev/steadying.md` explains the method."""
