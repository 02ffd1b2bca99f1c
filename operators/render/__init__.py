"""Denoising the Render Result: while Cycles renders it, or afterwards."""
