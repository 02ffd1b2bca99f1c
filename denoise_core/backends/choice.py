"""Which back end runs: the one that was named, or the fastest that is sound."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ..options import OPTIONS, Options
from . import ON_TRIAL, create_backend, devices, machine, module_of
from .cpu import integers, library
from .oidn import location
from .oidn.api import DeviceType
from .oidn.survey import chosen_device
from .protocol import FaultError, UnusableError
from .trial.verdicts import examine


@dataclass(frozen=True)
class Verdict:
    name: str
    usable: bool
    text: str
    """What it runs on; or why it cannot run, and what to do."""
    seconds: float | None = None
    """For one run of the large network at 1080p, if it has been timed."""
    is_fault: bool = False


@dataclass(frozen=True)
class Ranking:
    order: list[str]
    """The back ends to use, each if those before it fail."""
    passed_over: list[Verdict]


def rank(options: Options) -> Ranking:
    if options.backend != "auto":
        return Ranking([options.backend], [])
    rivals = [judge(name, options) for name in _rivals(options)]
    sound = [each for each in rivals if each.usable]
    unusable = [each for each in rivals if not each.usable]
    kernel = "cpu16" if integers.is_faster(options) else "cpu"
    if sound:  # The kernel needs no trial to be trusted, only to be timed against a rival.
        ranked = fastest_first([*sound, judge(kernel, options)])
        return Ranking([each.name for each in ranked], unusable)
    if machine.gpu_drivers() and not location.find_library():
        # A GPU goes unused for want of a library.
        unusable = [
            replace(each, is_fault=True) if each.name == "oidn" else each for each in unusable
        ]
    return Ranking([kernel], unusable)


def chosen(options: Options) -> str | None:
    """The back end that a denoise would start on, if any can run."""
    return next((name for name in rank(options).order if judge(name, options).usable), None)


def verdicts(options: Options) -> list[Verdict]:
    """On every back end. Those that have had no trial get one, which takes seconds."""
    return [judge(name, options) for name in OPTIONS["backend"].choices if name != "auto"]


def fastest_first(found: list[Verdict]) -> list[Verdict]:
    return sorted(found, key=lambda each: (not each.usable, each.seconds or float("inf")))


def judge(name: str, options: Options) -> Verdict:
    if name == "reference":  # It is no rival, and too slow to be timed.
        return Verdict(name, True, create_backend(name, options).hardware)
    try:
        return Verdict(name, True, *examine(name, options))
    except UnusableError as error:
        if name not in ON_TRIAL:  # It may have failed only for want of a child process.
            with suppress(UnusableError):
                return Verdict(name, True, module_of(name).create(options).hardware)
        return Verdict(name, False, str(error), is_fault=isinstance(error, FaultError))


def _rivals(options: Options) -> list[str]:
    """Those that might beat the kernel. With a plain processor, no child is started to tell."""
    on_nvidia, amx = bool(devices.nvidia_gpus()), library.has_amx()
    if not (on_nvidia or amx or machine.gpu_drivers()):
        return []
    rivals = list(ON_TRIAL) if on_nvidia else ["oidn"]
    with suppress(UnusableError):  # Its verdict will say why.
        if chosen_device(options.device).type == DeviceType.CPU and not amx:
            rivals.remove("oidn")
    return rivals
