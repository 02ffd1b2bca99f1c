"""Quell's denoiser, without Blender. The names in `__all__` are its whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import Cancelled, QuellError

if TYPE_CHECKING:
    from .batch.execution import denoise_files
    from .batch.jobs import FileResult
    from .denoiser import Denoiser, denoise

__all__ = ["Cancelled", "Denoiser", "FileResult", "QuellError", "denoise", "denoise_files"]


def __getattr__(name: str) -> Any:
    # Enabling the add-on reads the options from this package, and must not wait for NumPy.
    if name in __all__:
        module = ".batch.execution" if name in ("FileResult", "denoise_files") else ".denoiser"
        return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
