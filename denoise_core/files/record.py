"""The note in an output's metadata that says what Quell did to it."""

import json
from collections.abc import Iterable
from typing import Any

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..options import Options
from .formats import EXR
from .image import Header

ATTRIBUTE = "quell/denoised"
# Other formats keep no attributes of ours, so the note is the last line of their description.
_DESCRIPTION, _LEAD = "ImageDescription", "Denoised by Quell "


def make_record(options: Options, replaced: Iterable[str]) -> str:
    """It leaves the machine out, so that every machine of a farm writes the same file."""
    settings = options.in_group("picture") | options.in_group("shot")
    settings["weights"] = options.weights and options.weights.name
    return json.dumps({"replaced": list(replaced), "options": settings})


def add_record(spec: oiio.ImageSpec, format: str, record: str) -> None:
    if format == EXR:
        spec.attribute(ATTRIBUTE, record)
    else:
        lines = [line for line in _description(spec) if not line.startswith(_LEAD)]
        spec.attribute(_DESCRIPTION, "\n".join([*lines, _LEAD + record]))


def recorded_options(header: Header) -> dict[str, Any] | None:
    """The options with which Quell denoised a file, or None if it has not."""
    for spec in header.specs:
        notes = [line.removeprefix(_LEAD) for line in _description(spec) if line.startswith(_LEAD)]
        for note in filter(None, [spec.get_string_attribute(ATTRIBUTE), *notes]):
            try:
                return dict(json.loads(note)["options"])
            except (ValueError, TypeError, KeyError):
                return {}
    return None


def _description(spec: oiio.ImageSpec) -> list[str]:
    return spec.get_bytes_attribute(_DESCRIPTION).decode(errors="replace").splitlines()
