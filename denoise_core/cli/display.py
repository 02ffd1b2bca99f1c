"""Progress and messages on stderr: a bar on a terminal, plain lines for a farm's log."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, Self, TypeVar

from ..batch.jobs import FileResult

Item = TypeVar("Item")
_BAR = "{percentage:3.0f}% |{bar}| {desc}, {elapsed} so far, {remaining} left"


class Display:
    def __init__(self, *, as_json: bool = False) -> None:
        self._as_json = as_json
        self._ended, self._percent = 0, -1
        self._warned: set[str] = set()
        self._bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=1, desc=self._count(), bar_format=_BAR, smoothing=0, leave=False)

    def progress(self, fraction: float) -> None:
        if self._bar is not None:
            self._bar.set_description_str(self._count(), refresh=False)
            self._bar.update(fraction - self._bar.n)
        elif int(fraction * 100) > self._percent:
            self._percent = int(fraction * 100)
            self._say(f"Progress: {self._percent}%")

    def counting(self, items: Iterable[Item], count: int) -> Iterator[Item]:
        for item in items:
            yield item
            self._ended += 1
            self.progress(self._ended / count)

    def report(self, result: FileResult) -> None:
        self._ended += 1
        for warning in result.warnings:
            self.warn(warning, f"{result.input}: ")
        if result.status == "failed":
            named = str(result.input) in result.message
            self._say(f"quell: error: {'' if named else f'{result.input}: '}{result.message}")
        if self._as_json:
            self._say(json.dumps(_fields(result), default=str), sys.stdout)
        elif result.status == "planned":
            passes, guides = ", ".join(result.passes), ", ".join(result.guides) or "none"
            self._say(f"{result.input} -> {result.output}: {passes}; guides: {guides}", sys.stdout)

    def warn(self, warning: str, where: str = "") -> None:
        """Print a warning, unless it was printed before: a shot's frames tend to repeat it."""
        if warning not in self._warned:
            self._warned.add(warning)
            self._say(f"quell: warning: {where}{warning}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _count(self) -> str:
        return f"{self._ended} file{'s' * (self._ended != 1)} done"

    def _say(self, line: str, stream: Any = None) -> None:
        stream = stream or sys.stderr
        if self._bar is not None:
            self._bar.write(line, stream)
        else:
            stream.write(line + "\n")  # A single write, since two threads print.
        stream.flush()


def _fields(result: FileResult) -> dict[str, object]:
    fields = asdict(result)
    if result.status != "planned":
        del fields["guides"], fields["peak_memory"]
    return fields
