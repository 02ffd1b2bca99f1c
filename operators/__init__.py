"""Quell's features in Blender: denoising renders, bakes and sequences, and the compositor node."""
