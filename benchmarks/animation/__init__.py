"""Compares temporal denoising with Blender's denoiser. `docs/dev/measuring.md` has the method."""
