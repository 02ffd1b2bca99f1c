"""The Python interface: arrays in, an array out."""

from collections import ChainMap, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .backends.device_arrays import on_device
from .backends.protocol import Image
from .errors import OptionError, QuellError
from .filter.arrays import any_array
from .filter.picture import denoise_picture
from .filter.runner import Runner
from .filter.subpixels import PixelFilter
from .monitor import QUIET, Monitor, Progress
from .options import OPTIONS, Options
from .passes.frame import Denoised, Failed, Frame
from .passes.roles import find_role, find_roles
from .passes.stream import denoise_frames, denoise_still
from .passes.subpixels import at_output_size

_INSTEAD = {
    "passes": "Call Denoiser.denoise_passes, with select.",
    "temporal": "Call Denoiser.denoise_sequence, or denoise_files.",
}


class Denoiser:
    """Denoises pictures with one set of options, keeping weights, plans and buffers for the next.

    Takes the picture and machine options as keywords.
    """

    def __init__(self, **options: Any) -> None:
        self._options = Options.of(**options)
        for name, value in self._options.in_group("shot").items():
            if value != OPTIONS[name].default:
                raise OptionError(
                    f"{name} applies to a shot, not to single arrays. {_INSTEAD[name]}"
                )
        self._runner = Runner(self._options)
        self._filter = PixelFilter.of(self._options) if self._options.subpixels > 1 else None

    @property
    def backend(self) -> str:
        """The name of the back end in use."""
        return self._runner.backend.name

    def denoise(
        self,
        color: Any,
        albedo: Any = None,
        normal: Any = None,
        *,
        islands: Any = None,
        progress: Progress | None = None,
    ) -> Image:
        """The denoised colour, as a new float32 array of the same shape; with subpixels, smaller.

        With no colour, it is the albedo or the normal that is denoised. `islands` keeps the UV
        islands of a bake apart: height x width labels (0 for unused texels), or a mask.
        """
        monitor = Monitor(progress) if progress else QUIET
        result = denoise_picture(
            self._runner,
            self._options,
            color,
            albedo,
            normal,
            monitor,
            islands=islands,
            pixel_filter=self._filter,
        )
        main = next(each for each in (color, albedo, normal) if each is not None)
        return _with_axes_of(main, result)

    def denoise_passes(
        self,
        passes: Mapping[str, Any],
        albedo: Any = None,
        normal: Any = None,
        *,
        select: str | Iterable[str] = "all",
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """The passes of a render by name, with those that hold light denoised and still adding up.

        Guides that are not given are looked for among the passes. `select` takes the values of
        the `passes` option. Passes that are not denoised come back as the objects they were,
        or with subpixels, as new arrays of the output's size.
        """
        options = replace(self._options, passes=select)  # type: ignore[arg-type]
        frame = self._frame(passes, {"albedo": albedo, "normal": normal})
        outcome = denoise_still(self._runner, options, frame, progress or QUIET.progress)
        return self._result(passes, outcome)

    def denoise_sequence(
        self,
        frames: Iterable[Mapping[str, Any]],
        *,
        temporal: int = 2,
        select: str | Iterable[str] = "all",
        progress: Progress | None = None,
    ) -> Iterator[dict[str, Any]]:
        """As `denoise_passes` for each frame of a shot, steadied with its neighbours.

        It reads `temporal` frames ahead, and keeps their arrays until it is done with them.
        """
        options = replace(self._options, passes=select, temporal=temporal)  # type: ignore[arg-type]
        waiting: deque[Mapping[str, Any]] = deque()

        def numbered() -> Iterator[Frame]:
            for number, passes in enumerate(frames):
                waiting.append(passes)
                yield replace(self._frame(passes, {}), number=number)

        for outcome in denoise_frames(
            self._runner, options, numbered(), progress or QUIET.progress
        ):
            if isinstance(outcome, Failed):
                raise QuellError(f"Frame {outcome.frame.number}: {outcome.error}") from None
            yield self._result(waiting.popleft(), outcome)

    def _frame(self, passes: Mapping[str, Any], guides: Mapping[str, Any]) -> Frame:
        if not isinstance(passes, Mapping) or not all(isinstance(name, str) for name in passes):
            raise QuellError("The passes must be a dictionary from names to arrays.")
        if not find_role("color", passes):
            raise QuellError(
                f"There is no colour pass among {list(passes)}. Call the whole picture Combined."
            )
        roles = {role: f"({role})" for role, guide in guides.items() if guide is not None}
        arrays = {**passes, **{name: guides[role] for role, name in roles.items()}}
        arrays = {
            name: any_array(f"pass {name}", each) if on_device(each) else each
            for name, each in arrays.items()
        }
        frame = Frame(arrays, find_roles(arrays, roles))
        return at_output_size(frame, self._filter) if self._filter else frame

    def _result(self, passes: Mapping[str, Any], outcome: Denoised) -> dict[str, Any]:
        for warning in outcome.warnings:
            QUIET.warn(warning)
        new = ChainMap(dict(outcome.passes), outcome.frame.passes if self._filter else {})  # type: ignore[arg-type]
        return {
            name: _with_axes_of(given, new[name]) if name in new else given
            for name, given in passes.items()
        }

    def close(self) -> None:
        """Give memory and threads back. A later call takes them again."""
        self._runner.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _with_axes_of(given: Any, result: Image) -> Image:
    return result[..., 0] if np.ndim(given) == 2 else result


def denoise(
    color: Any,
    albedo: Any = None,
    normal: Any = None,
    *,
    islands: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Image:
    """Denoise one picture. For several, a `Denoiser` saves the set-up."""
    with Denoiser(**options) as denoiser:
        return denoiser.denoise(color, albedo, normal, islands=islands, progress=progress)
