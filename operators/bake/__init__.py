"""Denoising baked and loaded images in place."""
