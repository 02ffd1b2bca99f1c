"""CuPy and NVIDIA's libraries in a folder of their own, for a Python that lacks them: Blender's.

`driver` asks what the machine has, `pins` says which wheels fit, `installer` puts them into a
folder, and `load` makes that folder usable.
"""

from .loader import VARIABLE, load

__all__ = ["VARIABLE", "load"]
