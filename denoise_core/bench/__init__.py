"""Quell's back ends timed beside Open Image Denoise, which needs the `pyoidn` package."""
