"""Every back end against the reference: each kind of layer, the pixel maths, and whole networks."""

import re

import numpy as np
import pytest
from support.networks import LAYER_CASES, network_of
from support.pictures import error, noisy_render, psnr

from denoise_core import Denoiser
from denoise_core.backends.protocol import Encoding, Transfer, UnusableError
from denoise_core.backends.reference import Reference
from denoise_core.backends.selection.choice import create_backend
from denoise_core.backends.selection.harness import made_up_shot
from denoise_core.network.catalogue import load_variant
from denoise_core.network.graph import INPUT, Convolve, Network
from denoise_core.options import Options

LINEAR = Encoding(Transfer.LINEAR, hdr=True)
ENCODINGS = {
    "hdr": Encoding(Transfer.PU, hdr=True, scale=0.7),
    "ldr": Encoding(Transfer.SRGB, scale=0.5),
    "srgb": Encoding(Transfer.LINEAR),
    "signed": Encoding(Transfer.LINEAR, signed=True),
    "lightmap": Encoding(Transfer.LOG, hdr=True, scale=3),
}
GUARD = 12345


@pytest.fixture(
    scope="module",
    params=[
        *(f"cpu:{name}" for name in ("avx512", "avx2", "neon", "portable")),
        *(f"cpu16:{name}" for name in ("avx512", "avxvnni", "avx2")),
        *(pytest.param(f"{name}:auto", marks=pytest.mark.gpu) for name in ("cudnn", "cuda")),
    ],
)
def backend(request):
    name, instruction_set = request.param.split(":")
    try:
        backend = create_backend(name, Options(instruction_set=instruction_set, threads=2))
    except UnusableError as reason:
        if name.startswith("cpu") and not re.search("cannot run|no faster", str(reason)):
            raise
        pytest.skip(str(reason))
    yield backend
    backend.release()


def run(backend, network, encoding, sources, window=None, channels=3):
    """The output, written into the middle of a larger image whose border must stay untouched."""
    top, left, height, width = window or (0, 0, *sources[0].shape[:2])
    with backend.working():
        frame = backend.empty((height + 2, width + 2, channels + 1))
        frame[...] = GUARD
        images, target = [backend.upload(source) for source in sources], frame[1:-1, 1:-1, :-1]
        backend.run(network, encoding, images, target, (top, left), lambda fraction: None)
        frame = backend.download(frame)
    result = frame[1:-1, 1:-1, :-1].copy()
    frame[1:-1, 1:-1, :-1] = GUARD
    assert (frame == GUARD).all()
    return result


def check(backend, network, encoding, sources, **target):
    ours, expected = (run(b, network, encoding, sources, **target) for b in (backend, Reference()))
    assert expected.std() > 0
    if backend.name in ("cpu", "oidn"):
        assert error(ours, expected, encoding.scale, encoding.signed) <= 2e-4
    else:
        least = 70 if backend.name == "cpu16" else 55
        assert psnr(ours + encoding.signed, expected + encoding.signed) >= least


@pytest.mark.parametrize("size", [(1, 1), (17, 35), (48, 16)], ids=str)
@pytest.mark.parametrize("case", LAYER_CASES)
def test_layers(backend, case, size):
    network = LAYER_CASES[case]
    check(backend, network, LINEAR, noisy_render(*size)[: network.inputs // 3])


@pytest.mark.parametrize("size", [(650, 20), (20, 650)], ids=["tall", "wide"])
def test_an_image_larger_than_any_buffer_of_rows_or_block(backend, size):
    check(backend, LAYER_CASES["four levels"], LINEAR, noisy_render(*size))


@pytest.mark.parametrize("name", ["rt_hdr_alb_small", "rt_hdr_alb_nrm", "rt_hdr_calb_cnrm_large"])
def test_whole_networks(backend, name):
    network = load_variant(name)
    check(backend, network, ENCODINGS["hdr"], noisy_render(37, 50)[: network.inputs // 3])


def denoised_shot(backend, temporal=1):
    denoiser = Denoiser(backend="reference", quality="fast", prefilter="fast", subpixels=2)
    denoiser._runner.backend = backend
    frames = denoiser.denoise_sequence(made_up_shot(14, 16, frames=2), temporal=temporal)
    return np.stack([frame["Combined"] for frame in frames])


def test_a_shot_with_subpixels_and_temporal(backend):
    expected = denoised_shot(Reference())
    assert psnr(denoised_shot(Reference(), temporal=0), expected) < 50
    assert psnr(denoised_shot(backend), expected) >= (70 if backend.name[:3] == "cpu" else 55)


@pytest.mark.parametrize("source", range(3))
@pytest.mark.parametrize("name", ENCODINGS)
def test_pixel_maths_over_the_whole_range(backend, name, source):
    weight = np.zeros((3, 9, 3, 3), np.float32)
    weight[:, 3 * source : 3 * source + 3, 1, 1] = np.eye(3)
    copy = Network("copy", 9, (Convolve("copy", INPUT, weight, np.zeros(3, np.float32)),))
    sweep = np.geomspace(1e-9, 2e4, 571)
    values = np.concatenate([sweep, -sweep[::3], [0, np.nan, -np.inf, 1, -1, 0.5]])
    image = values.astype(np.float32).reshape(16, 16, 3)
    check(backend, copy, ENCODINGS[name], [image] * 3)


@pytest.mark.parametrize("name", ["hdr", "signed"])
def test_one_channel_stands_for_three(backend, name):
    sources = [image[..., :1] for image in noisy_render(9, 21)]
    check(backend, network_of("16 3"), ENCODINGS[name], sources, channels=1)


def test_strided_sources_and_a_window_of_the_output(backend):
    color, albedo, normal = noisy_render(80, 45)
    sources = [color[::-2], np.asfortranarray(albedo[:40]), normal[:40, ::-1].astype(np.float16)]
    check(backend, LAYER_CASES["four levels"], LINEAR, sources, window=(16, 16, 7, 22))


@pytest.mark.parametrize("size", [(1, 1), (17, 33), (300, 70)], ids=str)
@pytest.mark.parametrize("channels", [1, 3])
def test_exposure(backend, size, channels):
    color = noisy_render(*size)[0][..., :channels]
    color[20:60] = 0
    color[5:6, :2, 0] = [np.nan, -4][: size[1]]
    with backend.working():
        ours = float(backend.exposure(backend.upload(color)))
        black = float(backend.exposure(backend.upload(color * 0)))
    assert ours == pytest.approx(Reference().exposure(color), rel=1e-5)
    assert black == 1


def test_it_works_again_after_cancelling_and_releasing(backend):
    def cancel(fraction):
        raise InterruptedError

    network, sources = LAYER_CASES["four levels"], noisy_render(40, 40)
    with backend.working():
        images, target = [backend.upload(each) for each in sources], backend.empty((40, 40, 3))
        with pytest.raises(InterruptedError):
            backend.run(network, LINEAR, images, target, (0, 0), cancel)
    check(backend, network, LINEAR, sources)
    backend.release()
    check(backend, network, LINEAR, sources)
