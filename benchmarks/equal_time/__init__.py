"""Quell's defaults against Blender's denoiser, at equal processor time for a 1080p frame."""
