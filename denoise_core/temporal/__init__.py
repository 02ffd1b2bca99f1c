"""Denoising a frame with its neighbours. `docs/dev/temporal.md` explains the method."""
