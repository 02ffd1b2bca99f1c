"""Running the checks in child processes, and putting what they find into words."""

import platform
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product

from ...backends import ON_NVIDIA
from ...backends.nvidia.setup import driver, libraries
from ...backends.selection import probe, self_test
from ...backends.selection.child import Child, NoAnswerError
from ...backends.selection.devices import find_device
from ...options import Options
from .check import Finding, Mark

PARTS = (".pictures", ".speed", ".memory")
SECONDS_IN_ALL, SECONDS_A_PART = 560, 240

_WORDS = {Mark.UNJUDGED: "not judged"}
_TITLE_WIDTH = 40


def report(backends: list[str], device: int, say: Callable[[str], None], started: float) -> bool:
    """Check the GPU back ends, disqualify any with a wrong picture, and return whether all pass.

    `started` is the `time.monotonic` from which the time limit counts.
    """
    say("\n".join(["", *_machine(device, on_nvidia=bool({*backends} & {*ON_NVIDIA}))]))
    marks = {name: Counter[Mark]() for name in backends}
    for part, name in product(PARTS, backends):
        say(f"\n{name}: {part.lstrip('.')}")
        seconds = min(SECONDS_A_PART, started + SECONDS_IN_ALL - time.monotonic())
        for title, finding in _run_part(part, name, device, seconds):
            text = finding.text.strip().replace("\n", "\n" + 10 * " ")
            say(f"  {finding.mark:<8}{title:<{_TITLE_WIDTH}} {text}")
            marks[name][finding.mark] += 1

    say(f"\nAfter {time.monotonic() - started:.0f} seconds:")
    for name, counts in marks.items():
        listed = (f"{count} {_WORDS.get(mark, mark)}" for mark, count in counts.items())
        say(f"  {name}: {', '.join(listed)}")
        if Mark.WRONG in counts:
            problem = "It gave a wrong picture in the GPU report."
            self_test.disqualify(name, Options(device=device), problem)
    return not any(counts[Mark.WRONG] or counts[Mark.FAILED] for counts in marks.values())


def _machine(device: int, *, on_nvidia: bool) -> Iterator[str]:
    yield f"{find_device(device).name}; {platform.platform()}; Python {platform.python_version()}"
    if on_nvidia:
        found = driver.find_driver()
        numbers = *found.gpus[device].capability, *found.cuda
        yield "Compute capability {}.{}; driver for CUDA {}.{}".format(*numbers)
        yield "; ".join(libraries.versions())
    yield f"Quell's back ends: {probe.fingerprint()[:12]}"


def _run_part(part: str, backend: str, device: int, seconds: float) -> list[tuple[str, Finding]]:
    deadline, titles, findings = time.monotonic() + seconds, ["starting"], []
    with Child("diagnostics.gpu_report.check", part, backend, device) as child:
        try:
            titles = child.receive(seconds)
            for _ in titles:
                mark, text = child.receive(deadline - time.monotonic())
                findings.append(Finding(Mark(mark), text))
        except NoAnswerError as end:
            findings.append(Finding(Mark.FAILED, "\n".join([str(end), *end.lines])))
    findings += [Finding(Mark.UNJUDGED, "not run")] * (len(titles) - len(findings))
    return list(zip(titles, findings, strict=True))
