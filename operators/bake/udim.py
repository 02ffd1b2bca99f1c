"""UDIM tiles as one array. Python reaches only the first tile, so they pass through files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bpy
import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.filter.arrays import Array

_FIRST, _COLUMNS = 1001, 10


@dataclass(frozen=True)
class Grid:
    """Tiles of one size, and the smallest box of the UV plane that holds them."""

    numbers: tuple[int, ...]
    size: tuple[int, int]
    """The height and width of one tile."""

    @property
    def _places(self) -> Array:
        return np.array([divmod(number - _FIRST, _COLUMNS) for number in self.numbers])

    @property
    def corner(self) -> Array:
        """The box's lower left corner, as (u, v)."""
        return self._places.min(axis=0)[::-1]

    @property
    def extent(self) -> Array:
        return np.ptp(self._places, axis=0)[::-1] + 1

    def windows(self) -> dict[int, tuple[slice, ...]]:
        starts = (self._places - self.corner[::-1]) * self.size
        return {
            number: tuple(slice(at, at + side) for at, side in zip(start, self.size, strict=True))
            for number, start in zip(self.numbers, starts, strict=True)
        }


def read(image: Any) -> dict[Grid, Array]:
    sizes = {tile.number: (tile.size[1], tile.size[0]) for tile in image.tiles}
    if lacking := [str(number) for number, size in sizes.items() if not all(size)]:
        raise QuellError(
            f"'{image.name}' has no pixels in {', '.join(lacking)}. Fill or remove it."
        )
    grids = [
        Grid(tuple(number for number in sizes if sizes[number] == size), size)
        for size in dict.fromkeys(sizes.values())
    ]
    result = {}
    with _saved(image, as_copy=True) as pattern:
        for grid in grids:
            pixels = result[grid] = np.zeros((*(grid.extent[::-1] * grid.size), 4), np.float32)
            for number, window in grid.windows().items():
                with _loaded(image, pattern, number) as tile:
                    values = np.empty(len(tile.pixels), np.float32)
                    tile.pixels.foreach_get(values)
                pixels[window] = values.reshape(*grid.size, -1)
    return result


def replace(image: Any, clean: dict[Grid, Array]) -> str:
    """Replace the tiles, and return the name of a packed copy of the old ones.

    The copy is needed because Undo cannot restore tiles.
    """
    path, was_packed = image.filepath_raw, bool(image.packed_files)
    with _saved(image, as_copy=False) as pattern:
        try:
            image.filepath_raw = pattern
            if image.alpha_mode != _alpha_mode(image):
                image.alpha_mode = _alpha_mode(image)
            if was_packed:
                image.unpack(method="REMOVE")
            noisy = image.copy()
            noisy.name = f"{image.name} (noisy)"
            noisy.pack()
            for grid, pixels in clean.items():
                for number, window in grid.windows().items():
                    with _loaded(image, pattern, number) as tile:
                        tile.pixels.foreach_set(pixels[window].ravel())
                        tile.save()
            image.reload()
        finally:
            _mark_as_changed(image)
            image.filepath_raw = path
    if was_packed:
        image.pack()
    image.update_tag()
    return str(noisy.name)


@contextmanager
def _saved(image: Any, *, as_copy: bool) -> Iterator[str]:
    """Save the tiles into a temporary folder, and yield the pattern of their paths.

    They keep the image's format, and so its bit depth, unless it has none yet or that is lossy.
    """
    own = image.file_format
    is_new = all(tile.is_generated_tile for tile in image.tiles)
    if is_new or own in ("JPEG", "JPEG2000", "WEBP", "AVIF"):
        image.file_format = "OPEN_EXR" if image.is_float else "PNG"
    with TemporaryDirectory(prefix="quell-udim-") as folder:
        try:
            pattern = str(Path(folder, "tile.<UDIM>.image"))
            image.save(filepath=pattern, save_copy=as_copy)
            yield pattern
        finally:
            if as_copy or not is_new:
                image.file_format = own


@contextmanager
def _loaded(image: Any, pattern: str, number: int) -> Iterator[Any]:
    tile: Any = bpy.data.images.load(pattern.replace("<UDIM>", str(number)))
    try:
        tile.colorspace_settings.name = image.colorspace_settings.name
        tile.alpha_mode = _alpha_mode(image)
        yield tile
    finally:
        bpy.data.images.remove(tile)


def _alpha_mode(image: Any) -> str:
    """Return the alpha mode of the saved tiles. Blender always saves an EXR premultiplied."""
    is_straight_exr = image.file_format == "OPEN_EXR" and image.alpha_mode == "STRAIGHT"
    return "PREMUL" if is_straight_exr else str(image.alpha_mode)


def _mark_as_changed(image: Any) -> None:
    """Mark every tile as changed, so that Blender keeps it in memory and offers to save it."""
    active = image.tiles.active_index
    if bpy.app.background and not bpy.ops.ed.undo_history.poll():  # type: ignore[call-arg]
        bpy.ops.ed.undo_push()  # Without an undo history, Invert would crash.
    for index in range(len(image.tiles)):
        image.tiles.active_index = index
        with bpy.context.temp_override(edit_image=image):
            bpy.ops.image.invert(invert_r=False, invert_g=False, invert_b=False, invert_a=False)
    image.tiles.active_index = active
