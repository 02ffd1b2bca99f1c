"""Draws contact sheets of captioned pictures, and prints Markdown tables."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from denoise_core.filter.arrays import Array

from .measures import tone_map

Row = Mapping[str, Array]
"""Pictures by their captions, with rows bottom-up and values from 0 to 1."""


def shown(image: Array) -> Array:
    """Tone map a picture for display, with a little more contrast than the measures use."""
    return tone_map(image) ** 1.4 * 1.15


def sheet(rows: Sequence[Row], zoom: int = 1) -> Image.Image:
    pixels = np.vstack([np.hstack([image[::-1] for image in row.values()]) for row in rows])
    enlarged = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    result = Image.fromarray(np.rint(255 * enlarged.clip(0, 1)).astype(np.uint8))
    pen = ImageDraw.Draw(result)
    for down, row in enumerate(rows):
        for across, caption in enumerate(row):
            corner = across * result.width // len(row) + 6, down * result.height // len(rows) + 4
            pen.text(corner, caption, "white", stroke_width=1, stroke_fill="black", font_size=13)
    return result


def print_table(table: Sequence[Mapping[str, str]]) -> None:
    for cells in (table[0], ["---"] * len(table[0]), *(row.values() for row in table)):
        print("|", " | ".join(cells), "|")
    print(flush=True)
