"""The Python interface: arrays in, an array out."""

from typing import Any, Self

import numpy as np

from .backends.protocol import Image
from .errors import OptionError
from .filter.picture import denoise_picture
from .filter.runner import Runner
from .monitor import QUIET, Monitor, Progress
from .options import OPTIONS, Options


class Denoiser:
    """Denoises pictures with one set of options, keeping weights, plans and buffers for the next.

    Takes the picture and machine options as keywords.
    """

    def __init__(self, **options: Any) -> None:
        self._options = Options.of(**options)
        for name, value in self._options.in_group("shot").items():
            if value != OPTIONS[name].default:
                raise OptionError(f"{name} applies to a shot, not to single arrays.")
        self._runner = Runner(self._options)

    @property
    def backend(self) -> str:
        """The name of the back end in use."""
        return self._runner.backend.name

    def denoise(
        self, color: Any, albedo: Any = None, normal: Any = None, *, progress: Progress | None = None
    ) -> Image:
        """The denoised colour, as a new float32 array of the same shape."""
        monitor = Monitor(progress) if progress else QUIET
        result = denoise_picture(self._runner, self._options, color, albedo, normal, monitor)
        return result.reshape(np.shape(color))

    def close(self) -> None:
        """Give memory and threads back. A later call takes them again."""
        self._runner.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def denoise(
    color: Any,
    albedo: Any = None,
    normal: Any = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Image:
    """Denoise one picture. For several, a `Denoiser` saves the set-up."""
    with Denoiser(**options) as denoiser:
        return denoiser.denoise(color, albedo, normal, progress=progress)
