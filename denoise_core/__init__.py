"""Quell's denoiser, without Blender. The names in `__all__` are its whole public interface."""

from typing import TYPE_CHECKING, Any

from .errors import Cancelled, QuellError

if TYPE_CHECKING:
    from .denoiser import Denoiser, denoise

__all__ = ["Cancelled", "Denoiser", "QuellError", "denoise"]


def __getattr__(name: str) -> Any:
    # Enabling the add-on reads the options from this package, and must not wait for NumPy.
    if name in __all__:
        from . import denoiser

        return getattr(denoiser, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
