"""The public interface over arrays that are as strict as CuPy's."""

import numpy as np
import pytest
from gpu_backends.stand_ins.arrays import DeviceArray
from support.pictures import noisy_render, psnr

from denoise_core import Denoiser, QuellError, denoise

QUICK = {"quality": "fast", "prefilter": "fast"}


class Tensor:
    """What another framework hands over: DLPack, and no more."""

    def __init__(self, array):
        self._array, self.shape = array, array.shape

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self):
        return self._array


def with_alpha(color):
    return np.dstack([color, np.linspace(0, 1, color[..., 0].size).reshape(color.shape[:2])])


@pytest.mark.parametrize("wrapped", [lambda array: array, Tensor], ids=["cupy", "dlpack"])
def test_device_arrays_never_touch_the_host(backend_name, gpu, wrapped):
    color, albedo, normal = noisy_render(14, 16)
    images = with_alpha(color), albedo.astype(np.float16), normal
    denoiser = Denoiser(backend=backend_name, **QUICK)
    expected = denoiser.denoise(*images)
    given = [wrapped(gpu.asarray(image)) for image in images]
    gpu.reset_counts()
    result = denoiser.denoise(*given)
    # All that comes down is whether the rows of each image are finite, and some flags: whether
    # the colour is black, negative or overflows, and whether its alpha is coverage.
    assert (gpu.uploaded, gpu.downloaded, gpu.waits) == (0, 3 * 14 * 16 + 6, 7)
    assert isinstance(result, DeviceArray)
    assert np.array_equal(result.get(), expected)


def test_the_cpu_takes_and_gives_device_arrays(gpu):
    images = noisy_render(9, 9)
    result = denoise(*map(gpu.asarray, images), backend="cpu", **QUICK)
    assert np.array_equal(result.get(), denoise(*images, backend="cpu", **QUICK))


def test_passes_may_be_tensors_of_another_framework(gpu):
    color, albedo, normal = images = noisy_render(9, 9)
    denoiser = Denoiser(backend="cpu", **QUICK)
    expected = denoiser.denoise_passes({"Combined": color}, albedo, normal)
    color, albedo, normal = (Tensor(gpu.asarray(image)) for image in images)
    result = denoiser.denoise_passes({"Combined": color}, albedo, normal)
    assert np.array_equal(result["Combined"], expected["Combined"])


def test_an_array_on_another_gpu_is_refused(gpu):
    denoiser, gpu.index = Denoiser(backend="cuda", **QUICK), 1
    with pytest.raises(QuellError, match="give device=1"):
        denoiser.denoise(gpu.asarray(noisy_render(9, 9)[0]))


@pytest.mark.parametrize("on_device", [False, True], ids=["host", "device"])
@pytest.mark.parametrize(
    "options",
    [
        {"prefilter": "accurate"},
        {"quality": "best"},
        {"wrap": "x"},
        {"strength": 0.5, "alpha": "denoise"},
        {"islands": np.arange(7 * 9).reshape(7, 9) // 32 + 1},
    ],
    ids=lambda options: "+".join(options),
)
def test_options_give_the_cpus_picture(cudnn, gpu, options, on_device):
    color, albedo, normal = noisy_render(7, 9)
    color[3, 3] = np.nan
    images = with_alpha(color), albedo, normal
    expected = denoise(*images, backend="cpu", **QUICK | options)
    given = map(gpu.asarray, images) if on_device else images
    result = denoise(*given, backend="cudnn", **QUICK | options)
    assert psnr(result.get() if on_device else result, expected) >= 55
