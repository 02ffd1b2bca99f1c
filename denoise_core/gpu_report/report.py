"""Running the checks in child processes, and putting what they find into words."""

import platform
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from ..backends.gpu import libraries, probe
from ..backends.gpu.child import run_child
from ..gpu_libraries.driver import find_driver
from .check import Finding, Mark

PARTS = (".pictures", ".speed", ".memory")
SECONDS_IN_ALL, SECONDS_A_PART = 560, 240
FAULTS = frozenset({Mark.WRONG, Mark.FAILED})

_WORDS = {Mark.UNJUDGED: "not judged"}
_TITLE_WIDTH = 40
_LAST_LINES = 30


def report(
    backends: Sequence[str], device: int, say: Callable[[str], None], started: float
) -> dict[str, set[Mark]]:
    """Check usable GPU back ends, tell `auto` of the result, and return the marks that each got.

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

    say(f"\nAfter {time.monotonic() - started:.0f} seconds:")
    marks = {name: Counter(finding.mark for finding in found) for name, found in findings.items()}
    for name, counts in marks.items():
        listed = (f"{count} {_WORDS.get(mark, mark)}" for mark, count in counts.items())
        say(f"  {name}: {', '.join(listed)}")
        if Mark.WRONG in counts:
            probe.record_fault(name, device, "It gave a wrong picture in the GPU report.")
    if len(backends) > 1:
        sound = [name for name in backends if FAULTS.isdisjoint(marks[name])]
        times = {name: sum(finding.milliseconds for finding in findings[name]) for name in sound}
        probe.record_winner(device, min(times, key=times.__getitem__, default=None))
    return {name: set(counts) for name, counts in marks.items()}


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
            Finding(Mark.FAILED, "\n".join([ending, *child.other_lines[-_LAST_LINES:]]))
        )
    findings += [Finding(Mark.UNJUDGED, "not run")] * (len(titles) - len(findings))
    return list(zip(titles, findings, strict=True))
