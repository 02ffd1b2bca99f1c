"""Quell's weights on Open Image Denoise's own library, for the GPUs that Quell has no kernels for.

`location` finds the library, `api` calls it, and `backend` runs on one of its devices.
"""
