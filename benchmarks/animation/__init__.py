"""Temporal denoising beside Blender's denoiser. `docs/dev/measuring.md` has the method."""
