"""The library's devices. Listing them starts every GPU's driver, so a child process does it."""

from pathlib import Path

from ..protocol import FaultError, UnusableError
from ..trial.probe import Outcome, State, ask, conclude
from . import api, location


def require_library() -> str:
    if library := location.find_library():
        return library
    raise UnusableError(location.why_missing())


def library_stamp() -> tuple[str, int]:
    """Changes when the library does."""
    path = Path(require_library())
    return str(path), path.stat().st_mtime_ns if path.is_file() else 0


def physical_devices() -> list[api.PhysicalDevice]:
    listed = ask(library_stamp(), "backends.oidn.survey").unwrap()
    return [api.PhysicalDevice(*each) for each in listed]


def chosen_device(number: int | None) -> api.PhysicalDevice:
    """The one that the `device` option means; if that is unset, the library's own first choice."""
    from ..devices import find_device  # That list is made from this module's.

    supported = physical_devices()
    if not supported:
        raise UnusableError("Open Image Denoise supports no device of this machine.")
    if number is None:
        return supported[0]
    device = find_device(number)
    if device.in_oidn is None:
        raise UnusableError(f"Open Image Denoise does not support the {device.name}.")
    return device.in_oidn


def main() -> None:
    def survey() -> Outcome:
        return Outcome(State.SOUND, api.list_physical_devices(api.open_library(require_library())))

    conclude(survey)


def open_device(number: int | None, threads: int) -> api.Device:
    physical, library = chosen_device(number), api.open_library(require_library())
    if physical not in api.list_physical_devices(library):
        raise FaultError(f"The {physical.name} is no longer where it was. Run: quell doctor")
    return api.Device(library, physical, threads)
