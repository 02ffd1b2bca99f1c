"""Back ends. Each is a package here with `create(options)`, which may raise `UnusableError`."""

from dataclasses import dataclass
from importlib import import_module

from ..options import OPTIONS, Options
from .gpu import probe
from .protocol import Backend, UnusableError

ON_GPU = ("cudnn", "cuda")

AUTOMATIC = (*ON_GPU, "cpu")
"""What `auto` tries in turn, unless `cuda` has proved itself on this machine."""


@dataclass(frozen=True)
class Verdict:
    name: str
    usable: bool
    text: str
    """What it runs on; or why it cannot run, and what to do."""


def create_backend(name: str, options: Options) -> Backend:
    backend: Backend = import_module(f".{name}", __package__).create(options)
    return backend


def choose_backend(options: Options) -> tuple[Backend, dict[str, str]]:
    """The back end that the options ask for, and why each faster one was passed over."""
    *preferred, last = preference(options)
    passed_over: dict[str, str] = {}
    for name in preferred:
        try:
            return create_backend(name, options), passed_over
        except UnusableError as error:
            passed_over[name] = str(error)
    try:
        return create_backend(last, options), passed_over
    except UnusableError as error:
        raise UnusableError(f"The {last} back end cannot be used. {error}") from None


def preference(options: Options) -> tuple[str, ...]:
    """The back ends that the options allow, in the order in which they are tried."""
    if options.backend != "auto":
        return (options.backend,)
    return ("cuda", "cudnn", "cpu") if probe.cuda_has_won(options.device) else AUTOMATIC


def verdicts(options: Options) -> list[Verdict]:
    """Every back end, tried afresh. With a GPU this takes seconds."""
    return [_verdict(name, options) for name in OPTIONS["backend"].choices if name != "auto"]


def _verdict(name: str, options: Options) -> Verdict:
    try:
        if name in ON_GPU:
            return Verdict(name, True, probe.examine(name, options.device))
        return Verdict(name, True, create_backend(name, options).hardware)
    except UnusableError as error:
        return Verdict(name, False, str(error))
