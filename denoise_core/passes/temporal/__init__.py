"""Steadying a frame with its neighbours. `docs/animation.md` explains the method."""
