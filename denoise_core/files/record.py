"""The record: a note in an output's metadata that says what Quell did to it."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..options import OPTIONS, Options
from ..passes import names
from ..passes.names import Copies
from .fields import JPEG_LEAD, read_field
from .formats import EXR
from .image import Header
from .layout import find_passes

ATTRIBUTE = "quell/denoised"
FROM_RENDER = "quell/render"
"""The field that marks a record as the add-on's.

Blender copies such a record into every file of a frame, whether that file is denoised or not.
"""
OF_THIS_FILE = "file1"
"""The text of `FROM_RENDER` once the add-on has checked that this very file is denoised."""
TRACE_NOTE = "quell/trace"
"""The attribute that holds a trace file's `TraceNote`. Such a file has no record."""
SHOT_FIELD = "quell/shot"
"""The add-on's field for the range of an animation, as `FIRST-LASTxSTEP`, such as `1-240x1`."""
STATE_FIELD = "quell/state"
"""The add-on's field for the state of the scene that a frame was traced from.

Its last word is the state's digest, and what comes before is the name of the .blend file.
"""
# Formats other than EXR keep no custom attributes, so the record ends their description.
_DESCRIPTION, _LEAD = "ImageDescription", "Denoised by Quell "

FORMAT = 3
# Records without a format number left out the options that had these values.
_ONCE_LEFT_OUT = {
    "grain": 0.0,
    "noise": "auto",
    "negative": "clip",
    "mattes": "keep",
    "subpixels": 1,
    "filter_width": 1.5,
}


def make_record(
    options: Options,
    replaced: Iterable[str],
    made_from: object = None,
    copies: Mapping[str, Copies] | None = None,
) -> str:
    """Return a record as JSON.

    It leaves out the machine options, so that every machine of a farm writes the same file.
    """
    noisy = {layer: dict(own) for layer, own in (copies or {}).items() if own}
    record = {"format": FORMAT, "replaced": list(replaced), "options": _settings(options)}
    return json.dumps(record | {"from": made_from, "noisy": noisy})


def is_fresh(record: Mapping[str, Any], options: Options, made_from: object) -> bool:
    """Return whether an output's record matches these options and these inputs."""
    wanted = json.loads(make_record(options, (), made_from))
    return all(record.get(key) == wanted[key] for key in ("options", "from"))


def record_of_a_render(
    options: Options, replaced: Iterable[str], copies: Mapping[str, Copies]
) -> dict[str, str]:
    """Return the record of a render, as metadata fields for Blender to save."""
    return {ATTRIBUTE: make_record(options, replaced, copies=copies), FROM_RENDER: "1"}


def replaced_in(metadata: Mapping[str, str]) -> list[str]:
    """Return the denoised passes that the record in a render's metadata lists."""
    return list(json.loads(metadata[ATTRIBUTE])["replaced"]) if ATTRIBUTE in metadata else []


def add_record(spec: oiio.ImageSpec, format: str, record: str) -> None:
    for name in ATTRIBUTE, FROM_RENDER:
        spec.erase_attribute(name)
        spec.erase_attribute(JPEG_LEAD + name)
    if format == EXR:
        spec.attribute(ATTRIBUTE, record)
    else:
        lines = [line for line in _description(spec) if not line.startswith(_LEAD)]
        spec.attribute(_DESCRIPTION, "\n".join([*lines, _LEAD + record]))


def read_record(header: Header) -> dict[str, Any] | None:
    """Return a file's record, migrated to the present format, or None if it has none.

    A damaged record still counts: it lists no passes, and each of its options is None.
    """
    for spec in header.specs:
        notes = [line.removeprefix(_LEAD) for line in _description(spec) if line.startswith(_LEAD)]
        own = spec.get_string_attribute(ATTRIBUTE)
        for note in filter(None, [own, *notes, read_field(header, ATTRIBUTE)]):
            try:
                return _migrated(json.loads(note), header)
            except (ValueError, TypeError, KeyError, AttributeError):
                return _migrated({"format": FORMAT, "options": {}, "replaced": []}, header)
    return None


def recorded_options(header: Header) -> dict[str, Any] | None:
    """Return the options with which Quell denoised a file, or None if it has not."""
    return (record := read_record(header)) and record["options"]


def noisy_copies(header: Header) -> dict[str, Copies]:
    """Return the noisy copies that the add-on made and that the file still has, by layer."""
    listed = record["noisy"] if (record := read_record(header)) else {}
    return {
        layer: {name: copy for name, copy in listed[layer].items() if copy in places}
        for (layer, _), places in find_passes(header).items()
        if layer in listed
    }


def can_restart(header: Header) -> bool:
    """Return whether denoising can start again from the file's noisy copies.

    It cannot once the command has denoised light passes, since it keeps no noisy copies of those.
    """
    record = read_record(header)
    if not record or read_field(header, FROM_RENDER):
        return True
    words = [word for full in record["replaced"] for word in full.split(".")]
    return not any(names.is_light_pass(word) or names.is_group(word) for word in words)


def earlier_denoising(
    header: Header, options: Options, color: str | None = None
) -> dict[str, Any] | None:
    """Return the options that a file was denoised with, or None if it may be denoised now.

    A file from the add-on may be denoised despite its record if it does not hold the denoised
    passes, or if it has their noisy copies and the options are different now. Noisy copies of a
    subpixel render do not count, since they have lost the subpixels. `color` is the pass that the
    user has named.
    """
    record, mark = read_record(header), read_field(header, FROM_RENDER)
    earlier = record and record["options"]
    if not (record and earlier and mark):
        return earlier
    # Ignore the mark's last letter, which the command changes in its copies of a file.
    if mark[:-1] == OF_THIS_FILE[:-1]:
        clean = [each for full in record["replaced"] for each in (full, full.rpartition(".")[2])]
        return earlier if color is None or names.matching(color, clean) else None
    there = {name for (layer, _), places in find_passes(header).items() if layer for name in places}
    is_repeat = earlier == json.loads(make_record(options, ()))["options"]
    has_copies = "Noisy Image" in there and earlier["subpixels"] == 1
    return earlier if "Combined" in there and (is_repeat or not has_copies) else None


def _settings(options: Options) -> dict[str, Any]:
    settings = options.in_group("picture") | options.in_group("shot")
    settings["weights"] = options.weights and options.weights.name
    # Without subpixels the filter width has no effect, so changing it must make no output stale.
    if options.subpixels == 1:
        settings["filter_width"] = OPTIONS["filter_width"].default
    return settings


def _migrated(stored: dict[str, Any], header: Header) -> dict[str, Any]:
    replaced = [str(name) for name in stored["replaced"]]
    left_out, noisy = {}, stored.get("noisy", {})
    if "format" not in stored:
        left_out, noisy = _ONCE_LEFT_OUT, _unlisted_copies(header, replaced)
    return {
        "format": FORMAT,
        "replaced": replaced,
        "options": dict.fromkeys(_settings(Options())) | left_out | dict(stored["options"]),
        "from": stored.get("from"),
        "noisy": {layer: dict(own) for layer, own in noisy.items() if own},
    }


def _unlisted_copies(header: Header, replaced: Iterable[str]) -> dict[str, Copies]:
    """Find the noisy copies by their names, for an old record that does not list them.

    Such a record describes only the last denoising, so any copy of one of Cycles' own passes
    counts.
    """
    is_render = header.specs[0].get_string_attribute(FROM_RENDER)
    kinds = names.is_light_pass, names.is_group, names.is_color_pass, names.is_shade

    def was_copied(layer: str, name: str, others: Collection[str]) -> bool:
        if any(kind(name) for kind in kinds) or names.cryptomatte_ranks(name, others):
            return name not in names.CYCLES_COPIES
        return bool(is_render) and any(f"{n}.".startswith(f"{layer}.{name}.") for n in replaced)

    return {
        layer: {
            name: copy
            for name in places
            if (copy := names.copy_name(name, ())) in places and was_copied(layer, name, places)
        }
        for (layer, _), places in find_passes(header).items()
    }


def _description(spec: oiio.ImageSpec) -> list[str]:
    return spec.get_bytes_attribute(_DESCRIPTION).decode(errors="replace").splitlines()
