"""The Python interface: arrays in, an array out."""

from collections import ChainMap, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .backends.device_arrays import deliver, on_device, to_host
from .backends.protocol import Image
from .errors import OptionError, QuellError
from .filter.arrays import any_array, as_array
from .filter.picture import Kind
from .filter.pixel_filter import PixelFilter
from .filter.runner import Runner
from .monitor import QUIET, Progress
from .options import OPTIONS, Options
from .passes.buffers import RenderBuffers
from .passes.roles import Roles, find_role, find_roles
from .pipeline import Denoised, Failed, denoise_frames, denoise_still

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
        """Return the denoised colour as a new float32 array of the same shape.

        With subpixels, the result has the smaller size of the output. With no colour, it is the
        albedo or the normal that is denoised. `islands` keeps the UV islands of a bake apart:
        height x width labels (0 for unused texels), or a mask.
        """
        given = {Kind.COLOR: color, Kind.ALBEDO: albedo, Kind.NORMAL: normal}
        kinds = [kind for kind in given if given[kind] is not None]
        if color is None and len(kinds) != 1:
            raise QuellError("There is no colour. Give one, or else an albedo or a normal alone.")
        arrays = {kind.title: as_array(kind.title, given[kind], (1, 3, 4)) for kind in kinds}
        main, *guides = arrays
        if guides and self._options.lightmap != "none":
            raise QuellError("The lightmap weights take no albedo or normal. Leave them out.")
        if self._filter:
            self._filter.check(main, arrays[main])
        roles = Roles(main, **{name: name for name in guides})
        buffers = RenderBuffers(
            arrays, roles, pixel_filter=self._filter, kind=kinds[0], islands=islands
        )
        result = self._still(self._options, buffers, progress).passes[main]
        return _with_axes_of(given[kinds[0]], deliver(self._runner.backend, result, arrays[main]))

    def denoise_passes(
        self,
        passes: Mapping[str, Any],
        albedo: Any = None,
        normal: Any = None,
        *,
        select: str | Iterable[str] = "all",
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Denoise the passes that hold light, so that they still add up, and return all by name.

        Guides that are not given are looked for among the passes. `select` takes the values of the
        `passes` option. Passes that are not denoised come back as the objects they were, or with
        subpixels, as new arrays of the output's size.
        """
        options = replace(self._options, passes=select)  # type: ignore[arg-type]
        buffers = self._buffers(passes, {"albedo": albedo, "normal": normal})
        return self._result(passes, self._still(options, buffers, progress))

    def denoise_sequence(
        self,
        frames: Iterable[Mapping[str, Any]],
        *,
        temporal: int = 2,
        select: str | Iterable[str] = "all",
        progress: Progress | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Denoise each frame of a shot with its neighbours, and yield its passes by name.

        Each frame is a dictionary of passes, as for `denoise_passes`. The method reads `temporal`
        frames ahead, and keeps their arrays for as long as they are needed as neighbours.
        """
        options = replace(self._options, passes=select, temporal=temporal)  # type: ignore[arg-type]
        waiting: deque[Mapping[str, Any]] = deque()

        def numbered() -> Iterator[RenderBuffers]:
            for number, passes in enumerate(frames):
                waiting.append(passes)
                yield replace(self._buffers(passes, {}), number=number)

        for outcome in denoise_frames(
            self._runner, options, numbered(), progress or QUIET.progress
        ):
            if isinstance(outcome, Failed):
                raise QuellError(f"Frame {outcome.buffers.number}: {outcome.error}") from None
            yield self._result(waiting.popleft(), _with_warnings_logged(outcome))

    def _buffers(self, passes: Mapping[str, Any], guides: Mapping[str, Any]) -> RenderBuffers:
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
        return RenderBuffers(arrays, find_roles(arrays, roles), pixel_filter=self._filter)

    def _still(
        self, options: Options, buffers: RenderBuffers, progress: Progress | None
    ) -> Denoised:
        return _with_warnings_logged(
            denoise_still(self._runner, options, buffers, progress or QUIET.progress)
        )

    def _result(self, passes: Mapping[str, Any], outcome: Denoised) -> dict[str, Any]:
        new = ChainMap(dict(outcome.passes), outcome.noisy if self._filter else {})  # type: ignore[arg-type]
        return {
            name: _with_axes_of(given, to_host(new[name])) if name in new else given
            for name, given in passes.items()
        }

    def close(self) -> None:
        """Release the denoiser's memory and threads. It can still be used afterwards."""
        self._runner.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _with_warnings_logged(outcome: Denoised) -> Denoised:
    for warning in outcome.warnings:
        QUIET.warn(warning)
    return outcome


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
    """Denoise one picture. For several, use a `Denoiser`, which sets up only once."""
    with Denoiser(**options) as denoiser:
        return denoiser.denoise(color, albedo, normal, islands=islands, progress=progress)
