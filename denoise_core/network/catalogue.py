"""The official weight files: which there are, and which one suits a job."""

import csv
import hashlib
from functools import cache
from pathlib import Path

from ..errors import QuellError
from .graph import Network
from .unet import load_unet

# The wheel keeps the weights inside the package; a checkout and the extension keep them beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"

_SIZE_SUFFIXES = {"best": "_large", "high": "_large", "balanced": "", "fast": "_small"}


@cache
def variants() -> dict[str, str]:
    """Return the SHA-256 of each variant's file, by the variant's name."""
    with (FOLDER / "catalogue.tsv").open(encoding="utf-8", newline="") as file:
        return {row["name"]: row["sha256"] for row in csv.DictReader(file, delimiter="\t")}


def color_family(*, hdr: bool, guides: int, clean_guides: bool) -> str:
    """Name the base variant for colour alone (0 guides), with albedo (1), or with both (2)."""
    suffix = ("", "_alb", "_calb_cnrm" if clean_guides else "_alb_nrm")[guides]
    return f"rt_{'hdr' if hdr else 'ldr'}{suffix}"


def sized(family: str, quality: str) -> str:
    """Name a family's variant for a quality, or its base variant if that size was not trained."""
    name = family + _SIZE_SUFFIXES[quality]
    return name if name in variants() else family


def load_variant(name: str) -> Network:
    if name not in variants():
        raise QuellError(f"There is no variant {name!r}. There are: {', '.join(variants())}.")
    path = FOLDER / f"{name}.tza"
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != variants()[name]:
        raise QuellError(f"The weights {path} are missing or damaged. Install Quell again.")
    return load_unet(path)
