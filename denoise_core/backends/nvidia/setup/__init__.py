"""CuPy and NVIDIA's libraries: in Python's own packages, or in a folder of their own for Blender.

`driver` asks what the machine has, `pins` says which wheels fit, `installer` puts them into a
folder, and `libraries` finds and loads them.
"""

VARIABLE = "QUELL_GPU_LIBRARIES"
"""The environment variable that names the folder of GPU libraries."""
