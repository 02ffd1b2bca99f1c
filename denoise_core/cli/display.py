"""Progress and messages on stderr: a bar on a terminal, plain lines for a farm's log."""

import json
import sys
from typing import Any, Self

from ..batch.jobs import Report

_BAR = "{percentage:3.0f}% |{bar}| {desc}, {elapsed} so far, {remaining} left"


class Display:
    def __init__(self, files: int, *, as_json: bool = False) -> None:
        self._files, self._as_json = files, as_json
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

    def report(self, report: Report) -> None:
        self._ended += 1
        for warning in report.warnings:
            self.warn(warning, f"{report.source}: ")
        if report.status == "failed":
            named = str(report.source) in report.message
            self._say(f"quell: error: {'' if named else f'{report.source}: '}{report.message}")
        if self._as_json:
            self._say(json.dumps(_fields(report)), sys.stdout)

    def warn(self, warning: str, where: str = "") -> None:
        """Once only, for the first file: the frames of a shot tend to be alike."""
        if warning not in self._warned:
            self._warned.add(warning)
            self._say(f"quell: warning: {where}{warning}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _count(self) -> str:
        return f"{self._ended} of {self._files} files"

    def _say(self, line: str, stream: Any = None) -> None:
        stream = stream or sys.stderr
        if self._bar is not None:
            self._bar.write(line, stream)
        else:
            stream.write(line + "\n")  # in one piece, since two threads write
        stream.flush()


def _fields(report: Report) -> dict[str, object]:
    return {
        "input": str(report.source),
        "output": None if report.status == "failed" else str(report.target),
        "frame": report.number,
        "status": report.status,
        "message": report.message,
        "passes": report.passes,
        "warnings": report.warnings,
        "backend": report.backend or None,
    }
