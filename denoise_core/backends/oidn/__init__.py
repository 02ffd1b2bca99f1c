"""Quell's weights on Open Image Denoise's own library, for the GPUs that Quell has no kernels for.

`location` finds the library, `api` calls it, `survey` lists its devices, and `backend` runs on one.
"""
