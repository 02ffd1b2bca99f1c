"""The `oidn` back end on the CPU device of pyoidn's library and of Blender's."""

import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from backends.test_conformance import ENCODINGS, check, denoised_shot, run
from support.oidn import PACKAGES, library_in
from support.pictures import noisy_render, psnr
from support.self_tests import shorten

from denoise_core import Cancelled, Denoiser, QuellError, denoise
from denoise_core.backends.oidn import api, location
from denoise_core.backends.protocol import DeviceError
from denoise_core.backends.reference import Reference
from denoise_core.backends.selection.choice import create_backend
from denoise_core.backends.selection.devices import list_devices
from denoise_core.backends.selection.harness import purpose_of
from denoise_core.files.passes import read_passes
from denoise_core.filter.runner import Runner
from denoise_core.network.catalogue import load_variant, variants
from denoise_core.network.tza import format_tza, parse_tza
from denoise_core.network.unet import tensors_of
from denoise_core.options import Options

ROOT = Path(__file__).parents[2]
QUICK = {"quality": "fast", "prefilter": "fast"}


@pytest.fixture(scope="module", params=PACKAGES)
def oidn(request):
    """The options that choose this library's CPU device."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(location.VARIABLE, library_in(request.param))
        shorten(patch)
        yield {"backend": "oidn", "device": len(list_devices()) - 1}


@pytest.fixture(scope="module")
def backend(oidn):
    return create_backend("oidn", Options(**oidn))


@pytest.fixture(scope="module")
def example():
    (passes,) = read_passes(ROOT / "examples/noisy.exr").values()
    names = ("Combined", "Denoising Albedo", "Denoising Normal")
    return [passes[name][100:170, 200:290] for name in names]


@pytest.mark.parametrize("variant", variants())
def test_every_variant_conforms(backend, variant):
    network, (first, encoding) = load_variant(variant), purpose_of(variant)
    encoding = replace(encoding, scale=0.4) if encoding.hdr else encoding
    for size in ((1, 1), (35, 22)):
        check(backend, network, encoding, noisy_render(*size)[first:][: network.inputs // 3])


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_with_one_channel_or_three(backend, name):
    for channels in (1, 3):
        color = noisy_render(9, 21)[0][..., :channels]
        check(backend, load_variant("rt_ldr_small"), ENCODINGS[name], [color], channels=channels)


def test_strided_sources_and_a_window_of_the_output(backend):
    color, albedo, normal = noisy_render(80, 45)
    rgba = np.dstack([albedo, albedo[..., 0]])
    for guide in (rgba[:40, :, :3], rgba[:40].copy()[..., :3], rgba[:40].copy()[..., 1:]):
        sources = [color[::-2], guide, np.asfortranarray(normal[:40, ::-1])]
        network = load_variant("rt_hdr_alb_nrm_small")
        check(backend, network, ENCODINGS["hdr"], sources, window=(16, 16, 7, 22))


def test_what_the_library_cannot_do_is_an_error(backend):
    with pytest.raises(DeviceError, match="no filter"):
        run(backend, load_variant("rt_hdr_alb_nrm"), ENCODINGS["signed"], noisy_render(4, 4))
    with pytest.raises(DeviceError, match="Open Image Denoise reports"):
        run(backend, load_variant("rt_hdr_alb_nrm"), ENCODINGS["hdr"], noisy_render(4, 4)[:1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"quality": "best", "prefilter": "none"},
        {"quality": "balanced", "hdr": False},
        QUICK | {"srgb": True},
        QUICK | {"input_scale": 3},
        QUICK | {"wrap": "xy"},
        QUICK | {"strength": 0.5, "alpha": "denoise"},
        QUICK | {"islands": np.arange(70 * 90).reshape(70, 90) // 3000 + 1},
        QUICK | {"weights": ROOT / "weights/rt_hdr_calb_cnrm.tza"},
        {"lightmap": "hdr"},
        {"lightmap": "directional"},
    ],
    ids=lambda options: "+".join(options),
)
def test_a_real_render_comes_out_as_on_cpu(oidn, example, options):
    color, *guides = example
    color = color * np.linspace(-1, 2, 90, dtype=np.float32).clip(0, 1)[:, None]
    color[5, 50] = np.nan
    images = [color] if "lightmap" in options else [color, *guides]
    ours, expected = (denoise(*images, **options | each) for each in (oidn, {"backend": "cpu"}))
    assert psnr(ours, expected) >= 80


def test_light_groups_come_out_as_on_cpu(oidn, example):
    color, *guides = example
    key = color[..., :3] * np.linspace(0, 1, 90, dtype=np.float32)[:, None]
    passes = {"Combined": color, "Combined_key": key, "Combined_fill": color[..., :3] - key}
    ours, expected = (
        Denoiser(**QUICK | each).denoise_passes(passes, *guides)
        for each in (oidn, {"backend": "cpu"})
    )
    assert min(psnr(ours[name], expected[name]) for name in passes) >= 80


def test_tiles_equal_the_whole(oidn):
    color, runner = noisy_render(40, 900)[0], Runner(Options(**oidn))
    half = runner.backend.memory_needed(load_variant("rt_hdr_small"), 40, 450)
    seen = []
    tiled = denoise(color, **QUICK | oidn, max_memory=half / 1e6, progress=seen.append)
    assert psnr(tiled, denoise(color, **QUICK | oidn)) >= 100
    assert len(set(seen)) > 3


def test_a_shot_with_subpixels_and_temporal(backend):
    assert psnr(denoised_shot(backend), denoised_shot(Reference())) >= 80


def test_the_next_frame_in_tiles_builds_no_filter(oidn, monkeypatch):
    denoiser, built = Denoiser(quality="fast", **oidn), []
    monkeypatch.setattr(denoiser._runner.backend, "memory_available", lambda: 1)
    build = api.Filter.set_weights
    monkeypatch.setattr(api.Filter, "set_weights", lambda *given: built.append(build(*given)))
    denoiser.denoise(*noisy_render(4, 350))
    first = len(built)
    denoiser.denoise(*noisy_render(4, 350, 1))
    assert len(built) == first > 5


def test_a_guide_crosses_to_the_device_once_for_all_pictures(oidn, example, monkeypatch):
    color, *guides = example
    passes = {"Combined": color} | {f"Combined_{n}": color[..., :3] / 3 for n in "abc"}
    denoiser, written = Denoiser(quality="fast", **oidn), []
    denoiser.denoise(*example)  # Not to count the self-test.
    write = api.Buffer.write
    monkeypatch.setattr(api.Buffer, "write", lambda *given: written.append(write(*given)))
    pictures = len(denoiser.denoise_passes(passes, *guides))
    assert len(written) == pictures + 3 * len(guides)  # Noisy, prefiltered, and that mirrored.


def test_new_pixels_in_the_same_arrays_are_no_stale_guides(oidn):
    denoiser, images = Denoiser(**QUICK | oidn), [each.copy() for each in noisy_render(20, 20)]
    denoiser.denoise(*images)
    images[1][...] = images[1][::-1].copy()
    assert psnr(denoiser.denoise(*images), denoise(*images, **QUICK, backend="cpu")) >= 80


def test_releasing_drops_the_device(oidn):
    denoiser = Denoiser(**QUICK | oidn)
    expected = denoiser.denoise(*noisy_render(9, 9))
    device = weakref.ref(denoiser._runner.backend._device)
    denoiser._runner.release()
    assert device() is None
    np.testing.assert_array_equal(denoiser.denoise(*noisy_render(9, 9)), expected)


def test_cancelling_stops_the_library_and_leaves_the_back_end_usable(oidn):
    denoiser, seen = Denoiser(quality="high", prefilter="none", **oidn), []

    def cancel_under_way(fraction):
        seen.append((fraction, threading.current_thread()))
        if fraction > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        denoiser.denoise(*noisy_render(700, 700), progress=cancel_under_way)
    assert seen[-1][0] < 1
    assert {thread for _, thread in seen} == {threading.current_thread()}
    small = noisy_render(9, 9)
    assert psnr(denoiser.denoise(*small), denoise(*small, prefilter="none", backend="cpu")) >= 80


def test_weights_reach_the_library_unchanged():
    tensors = tensors_of(load_variant("rt_hdr_calb_cnrm_large"))
    again = parse_tza(format_tza(tensors))
    assert again.keys() == tensors.keys()
    assert all(np.array_equal(again[name], tensors[name]) for name in tensors)


def test_without_the_library_the_way_out_is_named(monkeypatch):
    monkeypatch.setattr(location, "find_library", lambda: None)
    with pytest.raises(QuellError, match=r"oidn back end cannot.*oidn extra"):
        Denoiser(backend="oidn")


def test_quells_own_back_end_never_loads_the_library():
    script = (
        "import numpy, denoise_core; denoise_core.denoise(numpy.ones((9, 9, 3)), backend='cpu');"
        "print(open('/proc/self/maps').read())"
    )
    if sys.platform != "linux":
        pytest.skip("needs /proc")
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert "kernel-portable" in loaded
    assert "OpenImageDenoise" not in loaded
