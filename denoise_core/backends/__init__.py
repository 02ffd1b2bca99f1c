"""Back ends. Each is a package here with `create(options)`, which may raise `UnusableError`."""

from importlib import import_module

from ..options import Options
from .protocol import Backend, UnusableError

AUTOMATIC = ("cpu",)
"""What `auto` tries, fastest first."""


def create_backend(name: str, options: Options) -> Backend:
    backend: Backend = import_module(f".{name}", __package__).create(options)
    return backend


def choose_backend(options: Options) -> tuple[Backend, dict[str, str]]:
    """The back end that the options ask for, and why each faster one was passed over."""
    *preferred, last = AUTOMATIC if options.backend == "auto" else (options.backend,)
    passed_over = {}
    for name in preferred:
        try:
            return create_backend(name, options), passed_over
        except UnusableError as error:
            passed_over[name] = str(error)
    return create_backend(last, options), passed_over
