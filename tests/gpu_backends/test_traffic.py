"""A frame stays on the GPU: what crosses the link, and how often the host waits."""

import numpy as np
import pytest
from support.pictures import noisy_render, psnr

from denoise_core import Denoiser
from denoise_core.backends.nvidia.runtime import copies
from denoise_core.backends.selection.harness import made_up_shot
from denoise_core.temporal.accumulate import Accumulation

SIZE = (8, 96)
QUICK = {"quality": "fast", "prefilter": "fast"}
# Counts and flags come down too, but they are less than one channel of one pass.
CHANNEL_BYTES = 4 * SIZE[0] * SIZE[1]


def render(bad_pixels=False):
    color, albedo, normal = noisy_render(*SIZE)
    alpha = np.linspace(-0.5, 1.5, SIZE[1], dtype=np.float32).clip(0, 1)
    color = np.dstack([color, np.broadcast_to(alpha, SIZE)])
    if bad_pixels:
        color[2:6, 10:15, :2], normal[4, 40] = np.nan, np.inf
    return color, albedo, normal


def light_passes(color, albedo):
    """Light passes that add up, and groups that leave some light over."""
    light, tint = color[..., :3], albedo.clip(0.1, 1)
    lit = np.arange(SIZE[1])[:, None] < 60
    groups = {"Combined_key": light * 0.6 * lit, "Combined_fill": light * 0.4}
    lights = {"Diffuse Direct": 0.7 * light / tint, "Diffuse Color": tint, "Emission": 0.3 * light}
    return {"Combined": color, **groups, **lights}


def counted(gpu, work):
    work()  # Sends the weights up, and sets memory aside.
    gpu.reset_counts()
    return work()


@pytest.mark.parametrize("options", [{}, {"prefilter": "accurate"}, {"strength": 0.5}], ids=str)
def test_a_plain_frame_waits_twice(backend_name, gpu, options):
    denoiser = Denoiser(backend=backend_name, **QUICK | options)
    images = [image[:, :16] for image in render()]
    counted(gpu, lambda: denoiser.denoise(*images))
    assert gpu.waits == gpu.waits_for_kernels == 2


def test_a_frame_larger_than_the_pinned_buffers_waits_otherwise_only_for_them(
    cudnn, gpu, monkeypatch
):
    monkeypatch.setattr(copies, "SLOT_BYTES", 4 * CHANNEL_BYTES // SIZE[0])
    denoiser = Denoiser(backend="cudnn", **QUICK)
    counted(gpu, lambda: denoiser.denoise(*render()))
    assert gpu.waits > gpu.waits_for_kernels == 2


@pytest.mark.parametrize("bad_pixels", [False, True], ids=["finite", "bad pixels"])
@pytest.mark.parametrize("options", [{}, {"strength": 0.5, "alpha": "denoise"}], ids=str)
def test_a_picture_goes_up_once_and_comes_down_once(cudnn, gpu, options, bad_pixels):
    images, denoiser = render(bad_pixels), Denoiser(backend="cudnn", **QUICK | options)
    result = counted(gpu, lambda: denoiser.denoise(*images))
    assert gpu.uploaded == sum(image.nbytes for image in images)
    assert 0 <= gpu.downloaded - result.nbytes < CHANNEL_BYTES
    assert psnr(result, Denoiser(backend="cpu", **QUICK | options).denoise(*images)) >= 55


@pytest.mark.parametrize("hard", [False, True], ids=["plain", "strength, alpha and bad pixels"])
def test_each_light_pass_goes_up_once_and_comes_down_once(cudnn, gpu, hard):
    color, *guides = render(bad_pixels=hard)
    passes = light_passes(color, guides[0])
    options = QUICK | ({"strength": 0.8, "alpha": "denoise"} if hard else {})
    denoiser = Denoiser(backend="cudnn", **options)
    result = counted(gpu, lambda: denoiser.denoise_passes(passes, *guides))
    assert gpu.uploaded == sum(image.nbytes for image in (*passes.values(), *guides))
    assert 0 <= gpu.downloaded - sum(image.nbytes for image in result.values()) < CHANNEL_BYTES
    expected = Denoiser(backend="cpu", **options).denoise_passes(passes, *guides)
    assert min(psnr(result[name], expected[name]) for name in passes) >= 55


@pytest.mark.parametrize("is_adaptive", [False, True])
def test_subpixels_come_down_at_the_outputs_size(cudnn, gpu, is_adaptive):
    color, *guides = render()
    counts = np.random.default_rng(0).uniform(0.5, 1, (*SIZE, 1)).astype(np.float32)
    passes = {"Combined": color[..., :3]} | ({"Debug Sample Count": counts} if is_adaptive else {})
    ours, peer = (Denoiser(backend=name, subpixels=2, **QUICK) for name in ("cudnn", "cpu"))
    result = counted(gpu, lambda: ours.denoise_passes(passes, *guides))["Combined"]
    # The corrector takes six images and a quarter, and adaptive sampling adds one.
    assert gpu.downloaded // result.nbytes == 6 + is_adaptive
    assert psnr(result, peer.denoise_passes(passes, *guides)["Combined"]) >= 55


def sliding_shot(subpixels, frames=3):
    """By parts of a subpixel too, with a lamp in sight and an alpha that is denoised."""
    shot = made_up_shot(8 * subpixels, 10 * subpixels, frames)
    for each in shot:
        each["Vector"] = each["Vector"] + np.float32([0.3, -0.6, 0.3, -0.6])
        each["Denoising Albedo"] = each["Denoising Albedo"] * np.float32(1.5)
        alpha = (each["Combined"][..., :1] / each["Combined"].max()) ** 0.5
        each["Combined"] = np.dstack([each["Combined"], alpha])
    return shot


@pytest.mark.parametrize(("subpixels", "alpha"), [(2, "denoise"), (3, "keep")])
def test_the_gpu_accumulates_subpixels_as_the_processor_does(cudnn, subpixels, alpha, monkeypatch):
    means, on_gpu = [], Accumulation._mean_on_device

    def both(self, images, channels, is_light):
        mean = on_gpu(self, images, channels, is_light=is_light)
        expected = self._mean([each.get() for each in images], is_light=is_light)
        means.append((mean.get(), expected[..., :channels], images[0].get()[..., :channels]))
        return mean

    monkeypatch.setattr(Accumulation, "_mean_on_device", both)
    shot, options = sliding_shot(subpixels, 2), QUICK | {"subpixels": subpixels, "alpha": alpha}
    ours, peer = (
        [each["Combined"] for each in denoiser.denoise_sequence(shot, temporal=1)]
        for denoiser in (Denoiser(backend=name, **options) for name in ("cudnn", "cpu"))
    )
    assert len(means) == 3 * len(shot)
    for mean, expected, own in means:
        assert np.abs(mean - expected).max() < 1e-5 < np.abs(mean - own).max()
    assert psnr(np.stack(ours), np.stack(peer)) >= 55


def test_a_frame_stays_on_the_gpu_for_its_windows_until_memory_is_released(cudnn, gpu):
    denoiser = Denoiser(backend="cudnn", subpixels=2, **QUICK)
    frames = denoiser.denoise_sequence(shot := sliding_shot(2), temporal=2)
    next(frames)
    gpu.reset_counts()
    next(frames)
    while_kept = gpu.uploaded
    denoiser._runner.release()
    gpu.reset_counts()
    next(frames)
    subpixels = sum(p.nbytes for each in shot for name, p in each.items() if name != "Vector")
    assert while_kept < subpixels < gpu.uploaded - while_kept


def test_a_sky_behind_transparent_film_is_parted_on_the_gpu_too(cudnn):
    color, *guides = render()
    sky, light = 1 - color[..., 3:], color[..., :3] * color[..., 3:]
    passes = {"Combined": np.dstack([light, color[..., 3]])}
    passes |= {"Combined_lamp": light / 2, "Combined_world": light / 2 + sky}
    ours, expected = (
        Denoiser(backend=name, **QUICK).denoise_passes(passes, *guides) for name in ("cudnn", "cpu")
    )
    assert min(psnr(ours[name], expected[name]) for name in passes) >= 55


def test_passes_that_would_crowd_the_card_go_through_it_one_by_one(cudnn, gpu, monkeypatch):
    color, *guides = render()
    passes, denoiser = light_passes(color, guides[0]), Denoiser(backend="cudnn", **QUICK)
    expected, roomy = denoiser.denoise_passes(passes, *guides), gpu.pooled
    denoiser.close()
    gpu.capacity = gpu.peak + roomy // 2
    # Beside pictures this small, the network's fixed share would pass for room.
    monkeypatch.setattr(denoiser._runner.backend, "memory_available", lambda: roomy // 2)
    result = denoiser.denoise_passes(passes, *guides)
    assert min(psnr(result[name], expected[name]) for name in passes) >= 70
