"""Adding Quell's record to a file that a File Output node has written."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from ..errors import QuellError
from ..passes.names import is_copy
from .fields import WITH_FIELDS, add_fields
from .image import Header, read_header
from .record import ATTRIBUTE, FROM_RENDER, OF_THIS_FILE
from .survey import survey


def add_record(
    path: Path, fields: Mapping[str, str], clean: Collection[str], noisy: Collection[str]
) -> None:
    """Add a render's fields and its record to a file, unless one of its colour passes is noisy.

    `clean` and `noisy` name the file's denoised and noisy passes. Data passes are in neither.
    """
    header = read_header(path)
    if header.format not in WITH_FIELDS or (noisy and not _has_clean_colors(header, clean)):
        return
    record = json.loads(fields[ATTRIBUTE]) | {"replaced": list(clean), "noisy": {}}
    # If passes other than noisy copies are noisy, the scene's `passes` option overstates this file.
    if not all(is_copy(name, {}) for name in noisy):
        record["options"]["passes"] = "beauty"
    add_fields(header, {**fields, ATTRIBUTE: json.dumps(record), FROM_RENDER: OF_THIS_FILE})


def _has_clean_colors(header: Header, clean: Collection[str]) -> bool:
    try:
        pictures = survey(header, {"albedo": "none", "vector": "none"})
    except QuellError:
        return False
    return all(".".join(filter(None, (each.layer, each.roles.color))) in clean for each in pictures)
