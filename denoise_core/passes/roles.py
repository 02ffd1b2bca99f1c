"""Finding out from their names which pass is which."""

from collections.abc import Collection

from ..errors import QuellError
from .frame import Roles


def find_roles(names: Collection[str]) -> Roles:
    """The roles among the passes of one view of one layer."""
    if "Combined" not in names:
        raise QuellError(f"There is no colour pass among: {', '.join(names)}.")
    usual = ("Noisy Image", "Denoising Albedo", "Denoising Normal", "Vector")
    return Roles("Combined", *(name if name in names else None for name in usual))
