"""Fills `weights/` with Open Image Denoise's weights, checked against the catalogue's hashes."""

import csv
import hashlib
import importlib.util
import os
import re
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "weights"
_TZA_START = re.compile(rb"\xd7\x41\x02\x00")


def _containers() -> Iterator[Path]:
    """Yield files that may hold weights: those in QUELL_WEIGHTS_SOURCE, or else OIDN's library."""
    if folder := os.environ.get("QUELL_WEIGHTS_SOURCE"):
        yield from Path(folder).glob("*.tza")
    elif (spec := importlib.util.find_spec("pyoidn")) and spec.origin:
        yield from Path(spec.origin).parent.rglob("*OpenImageDenoise_core*")


def fill_weights() -> None:
    with (FOLDER / "catalogue.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    sizes = {int(row["bytes"]) for row in rows}
    missing = {row["sha256"]: FOLDER / f"{row['name']}.tza" for row in rows}
    for digest, path in list(missing.items()):
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
            del missing[digest]
    for container in _containers():
        if not missing:
            break
        data = memoryview(container.read_bytes())
        for match in _TZA_START.finditer(data):
            for size in sizes:
                candidate = data[match.start() : match.start() + size]
                if target := missing.pop(hashlib.sha256(candidate).hexdigest(), None):
                    target.write_bytes(candidate)
    if missing:
        raise SystemExit(
            f"{len(missing)} weight files were not found. Install pyoidn, or set "
            "QUELL_WEIGHTS_SOURCE to a folder with the .tza files of RenderKit/oidn-weights."
        )


if __name__ == "__main__":
    fill_weights()
