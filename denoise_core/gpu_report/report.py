"""Running the checks in child processes, and putting what they find into words."""

import platform
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from ..backends.gpu import libraries, probe
from ..backends.gpu.child import run_child
from ..gpu_libraries.driver import find_driver
from .check import Finding, Mark

PARTS = (".pictures", ".speed", ".memory")
SECONDS_IN_ALL, SECONDS_A_PART = 560, 240

_TITLE_WIDTH = 40
_LAST_WORDS = 12


def report(
    backends: Sequence[str], device: int, say: Callable[[str], None], started: float
) -> bool:
    """Check usable GPU back ends, and tell `auto` of the best. Returns whether none has failed.

    `started` is the `time.monotonic` from which the time limit counts.
    """
    say("\n".join(["", *_machine(device)]))
    findings: dict[str, list[Finding]] = {name: [] for name in backends}
    for part, name in product(PARTS, backends):
        say(f"\n{name}: {part.lstrip('.')}")
        seconds = min(SECONDS_A_PART, started + SECONDS_IN_ALL - time.monotonic())
        for title, finding in _run_part(part, name, device, seconds):
            text = finding.text.strip().replace("\n", "\n" + 10 * " ")
            say(f"  {finding.mark:<8}{title:<{_TITLE_WIDTH}} {text}")
            findings[name].append(finding)

    marks = {name: [finding.mark for finding in found] for name, found in findings.items()}
    say(f"\nAfter {time.monotonic() - started:.0f} seconds:")
    for name, found in marks.items():
        counts = (found.count(mark) for mark in (Mark.OK, Mark.FAILED, Mark.SLOW, Mark.UNJUDGED))
        say("  {}: {} ok, {} failed, {} slow, {} not judged".format(name, *counts))
    sound = [name for name in backends if Mark.FAILED not in marks[name]]
    if len(backends) > 1:
        times = {name: sum(finding.milliseconds for finding in findings[name]) for name in sound}
        probe.record_winner(device, min(times, key=times.__getitem__, default=None))
    return len(sound) == len(backends)


def _machine(device: int) -> Iterator[str]:
    driver = find_driver()
    gpu = driver.gpus[device]
    yield "{}, compute capability {}.{}; driver for CUDA {}.{}".format(
        gpu.name, *gpu.capability, *driver.cuda
    )
    yield f"{platform.platform()}; Python {platform.python_version()}"
    yield "; ".join(libraries.versions())
    yield f"Quell's GPU code: {probe.fingerprint()[:12]}"


def _run_part(part: str, backend: str, device: int, seconds: float) -> list[tuple[str, Finding]]:
    child = run_child("gpu_report.check", part, backend, device, seconds=seconds)
    titles, *answers = child.answers or [["starting"]]
    findings = [Finding(Mark(mark), *rest) for mark, *rest in answers]
    if len(findings) < len(titles):
        ending = "time ran out" if child.status is None else f"crashed with status {child.status}"
        findings.append(
            Finding(Mark.FAILED, "\n".join([ending, *child.other_lines[-_LAST_WORDS:]]))
        )
    findings += [Finding(Mark.UNJUDGED, "not run")] * (len(titles) - len(findings))
    return list(zip(titles, findings, strict=True))
