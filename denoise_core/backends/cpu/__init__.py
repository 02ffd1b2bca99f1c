from ..reference import create  # noqa: F401
