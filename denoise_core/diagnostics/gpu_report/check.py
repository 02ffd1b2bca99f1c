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
    WRONG = "WRONG"  # a picture
    FAILED = "FAILED"  # anything else
    UNJUDGED = "-"


class Finding(NamedTuple):
    mark: Mark
    text: str


Checks = dict[str, Callable[[], Finding]]
"""By their titles."""


def agreement(*pairs: tuple[Image, Image]) -> Finding:
    """Of each of the GPU's pictures with the CPU's."""
    agrees, figures = compare(*pairs)
    return Finding(Mark.OK if agrees else Mark.WRONG, figures)


def main(part: str, backend: str, device: int) -> None:
    """Answers with the titles of the checks in the module `part`, and then with each finding."""
    faulthandler.enable(all_threads=False)
    checks: Checks = import_module(part, __package__).checks(backend, device)
    answer(list(checks))
    for check in checks.values():
        try:
            answer(check())
        except Exception:
            answer(Finding(Mark.FAILED, traceback.format_exc(limit=-3)))
