"""What a check is, and the child process that runs a list of them."""

import faulthandler
import traceback
from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from typing import NamedTuple

from ...backends.protocol import Image
from ...backends.selection.child import answer
from ...backends.selection.harness import compare


class Mark(StrEnum):
    OK = "ok"
    WRONG = "WRONG"  # The check gave a wrong picture.
    FAILED = "FAILED"  # The check failed in any other way.
    UNJUDGED = "-"


class Finding(NamedTuple):
    mark: Mark
    text: str


Checks = dict[str, Callable[[], Finding]]
"""The functions that run the checks, by title."""


def agreement(*pairs: tuple[Image, Image]) -> Finding:
    """Compare each pair of a GPU's picture and the CPU's, and mark any mismatch as wrong."""
    agrees, figures = compare(*pairs)
    return Finding(Mark.OK if agrees else Mark.WRONG, figures)


def main(part: str, backend: str, device: int) -> None:
    """Run the checks in the module `part`. Send the parent their titles, and then each finding."""
    faulthandler.enable(all_threads=False)
    checks: Checks = import_module(part, __package__).checks(backend, device)
    answer(list(checks))
    for check in checks.values():
        try:
            answer(check())
        except Exception:
            answer(Finding(Mark.FAILED, traceback.format_exc(limit=-3)))
