"""Temporal denoising, on made-up shots whose noise-free frames are known."""

import gc
import threading
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.pictures import psnr, tone_map

from denoise_core import pipeline
from denoise_core.filter import native
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.filter.regions import blur
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.pipeline import denoise_frames
from denoise_core.temporal import flow, neighbourhood
from denoise_core.temporal.shared_sample import still_areas
from denoise_core.temporal.window import windows

SIZE = (64, 96)
ROLES = Roles("Combined", albedo="Albedo", normal="Normal", vector="Vector")


def view(number, speed=(0, 0), place=0, light=lambda x, y: 1, seed=None):
    """A frame of a surface that slides by `speed` (x, y) pixels a frame, and its true picture."""
    rows, columns = np.indices(SIZE)
    x, y = columns - number * speed[0] + place, rows - number * speed[1] + place
    stripes = np.tanh(3 * np.sin(x / 5 + 2 * np.sin(y / 7)))[..., None]
    albedo = 0.5 + stripes * (0.3, 0.2, 0.1)
    normal = np.stack([np.sin(x / 13 + y / 9), np.cos(y / 8), np.ones(SIZE)], axis=2)
    normal /= np.linalg.norm(normal, axis=2, keepdims=True)
    truth = albedo * (np.exp(np.sin(x / 19) * np.cos(y / 15)) * light(columns, rows))[..., None]
    random = np.random.default_rng(number + 100 if seed is None else seed)
    passes = {
        "Combined": truth * random.gamma(2, 0.5, (*SIZE, 1)),
        "Albedo": albedo,
        "Normal": normal,
        "Vector": -np.tile(np.float32(speed), (*SIZE, 2)),
    }
    return RenderBuffers(
        {name: np.float32(each) for name, each in passes.items()}, ROLES, number
    ), truth


def outcomes(frames, temporal=2, threads=1, **changes):
    fixed = {"backend": "cpu", "quality": "fast", "prefilter": "fast", "threads": threads}
    options = Options.of(temporal=temporal, **fixed | changes)
    return denoise_frames(Runner(options), options, frames)


def pictures(frames, temporal=2, **changes):
    return [each.passes["Combined"] for each in outcomes(frames, temporal, **changes)]


def gains(shot):
    """Decibels that each frame gains on being denoised alone."""
    frames, truths = zip(*shot, strict=True)
    trios = zip(pictures(frames), pictures(frames, 0), truths, strict=True)
    return np.array([psnr(ours, truth) - psnr(alone, truth) for ours, alone, truth in trios])


def without_vectors(shot):
    return [(replace(frame, roles=replace(ROLES, vector=None)), truth) for frame, truth in shot]


def test_a_still_shot_stops_flickering():
    frames = [view(number)[0] for number in range(10)]
    blended, alone = (np.std(np.diff(tone_map(pictures(frames, n)), axis=0)) for n in (2, 0))
    assert blended < 0.4 * alone


def test_optical_flow_does_not_follow_the_blotches_of_a_still_wall():
    random, images = np.random.default_rng(0), np.zeros((2, 120, 200, 4), np.float32)
    for image in images:
        image[..., 0] = 1 + blur(blur(random.normal(0, 0.02, image.shape[:2]), 2), 2)
    assert flow.estimate(*images, threads=1).any(axis=2).mean() < 0.05


@pytest.mark.parametrize("speed", [(3.4, 0), (-2, 4.5)])
def test_neighbours_follow_the_vectors(speed):
    assert gains([view(number, speed) for number in range(5)]).mean() > 1.5


def test_motion_is_estimated_without_vectors():
    assert gains(without_vectors(view(number, (3.4, -2)) for number in range(5))).mean() > 1.5


def test_where_the_vectors_are_empty_motion_is_estimated():
    """As in a sky, or under motion blur."""
    shot = [view(number, (6, 3)) for number in range(5)]
    whole = gains(shot).mean()
    for frame, _ in shot:
        frame.passes["Vector"][16:] = 0
    assert gains(shot).mean() > whole - 0.3


@pytest.mark.parametrize("speed", [(0, 0), (0.4, -0.7), (9.5, 3.25), (-22, 0)])
def test_optical_flow_finds_the_same_motion_on_every_processor(speed, monkeypatch):
    def image(number):
        rows, columns = np.indices((120, 200))
        x, y = columns - number * speed[0], rows - number * speed[1]
        waves = np.random.default_rng(0).normal(size=(4, 12, 3)) * (0.2, 0.2, 9)
        planes = [sum(np.sin(a * x + b * y + c) for a, b, c in each) for each in waves]
        return np.stack(planes, axis=2, dtype=np.float32) / 12

    motion = flow.estimate(image(0), image(1), threads=1)
    assert np.percentile(np.abs(motion - speed)[16:-16, 32:-32], 99) < 0.1
    for build in native.instruction_sets()[1:]:
        monkeypatch.setattr(native, "instruction_sets", [build].copy)
        np.testing.assert_array_equal(flow.estimate(image(0), image(1), threads=1), motion)


@settings(max_examples=20)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 1e-30, 1, 1e30]), st.booleans())
def test_any_size_and_brightness_gives_finite_frames(height, width, scale, grey):
    frames = []
    for number in range(3):
        frame = view(number, (2, 1))[0]
        passes = {name: each[:height, :width] for name, each in frame.passes.items()}
        passes["Combined"] = passes["Combined"][..., : 1 if grey else 3] * np.float32(scale)
        frames.append(replace(frame, passes=passes, roles=replace(ROLES, vector=None)))
    for ours, alone in zip(pictures(frames), pictures(frames, 0), strict=True):
        assert np.isfinite(ours).all()
        assert ours.shape == alone.shape
        # Of what is too dark to be exposed, the network makes a level of its own.
        floor = 1e-4 if scale == 1e-30 else 0
        assert ours.mean(dtype=float) == pytest.approx(alone.mean(dtype=float), rel=0.5, abs=floor)


def test_a_moving_highlight_keeps_a_smooth_edge():
    def highlight(number):
        return lambda x, y: 1 + 30 / (1 + np.exp(np.hypot(x - 30 - 3 * number, y - 32) - 10))

    frames, truths = zip(*(view(n, light=highlight(n)) for n in range(5)), strict=True)
    rows, columns = np.indices(SIZE)
    rim = np.abs(np.hypot(columns - 36, rows - 32) - 11)[1:, 1:] < 4

    def raggedness(radius):
        error = np.log(pictures(frames, radius)[2] / truths[2])
        return np.sqrt(np.mean(np.square(np.diff(np.diff(error, axis=0), axis=1)[rim])))

    assert raggedness(2) < raggedness(0)


def test_beyond_a_cut_no_frame_has_any_say():
    before = [view(number)[0] for number in range(3)]
    after = [view(number, place=200)[0] for number in (3, 4)]
    assert np.array_equal(pictures(before + after)[2], pictures(before)[2])


def test_a_neighbour_with_other_guides_is_left_out():
    frames = [view(0)[0], replace(view(1)[0], roles=Roles("Combined"))]
    first = next(outcomes(frames))
    assert "other guide passes" in first.warnings[0]
    assert np.array_equal(first.passes["Combined"], pictures(frames, 0)[0])


EVENTS = {
    "a cut": lambda n: {"place": 200 * (n > 2)},
    "a light goes out": lambda n: {"light": lambda x, y: 1 if n < 3 else 0.6},
    "a flash": lambda n: {"light": lambda x, y: 1.5 if n == 2 else 1},
    "a fade": lambda n: {"light": lambda x, y: 0.9**n},
    "a moving shadow": lambda n: {"light": lambda x, y: 1 - 0.7 * (abs(x - 20 - 7 * n) < 12)},
}


@pytest.mark.parametrize("event", EVENTS)
def test_no_frame_gets_worse(event):
    assert gains([view(number, **EVENTS[event](number)) for number in range(6)]).min() > -0.1


def with_shared_sample(number, **how):
    return replace(
        view(number, **how)[0], shared_sample=view(number, seed=7, **how)[0].passes["Combined"]
    )


def test_a_tiny_lamp_that_the_shared_sample_misses_is_dark_while_it_is_off():
    frames = [with_shared_sample(number) for number in range(5)]
    dark = pictures(frames)[2]
    for frame in frames[1::2]:
        frame.passes["Combined"][30:32, 40:42] += 30
        frame.passes["Albedo"][30:32, 40:42] += 30
    _, on, off, *_ = (each[28:34, 38:44] - dark[28:34, 38:44] for each in pictures(frames))
    assert off.max() < 0.02 * on.max()


def test_a_sample_that_the_frames_do_not_really_share_does_no_harm():
    def with_another_seed(number):
        frame, truth = view(number)
        return replace(frame, shared_sample=view(number, seed=number)[0].passes["Combined"]), truth

    plain = gains([view(number) for number in range(5)])
    assert (gains([with_another_seed(number) for number in range(5)]) > plain / 2).all()


def test_a_faint_pool_of_light_in_one_frame_stays_in_that_frame():
    def pool(x, y):
        return 0.06 * np.exp(-((np.hypot(x - 40, y - 30) / 18) ** 2))

    steady = [with_shared_sample(number) for number in range(5)]
    keyed = [*steady[:2], with_shared_sample(2, light=lambda x, y: 1 + pool(x, y)), *steady[3:]]
    change = np.divide(pictures(keyed), pictures(steady)).mean(3) - 1
    truth = pool(*np.indices(SIZE)[::-1])
    kept = (change * truth).sum((1, 2)) / np.square(truth).sum()
    assert kept == pytest.approx([0, 0, 1, 0, 0], abs=0.1)


def test_equal_samples_prove_nothing_in_a_plain_sky():
    """Its faint stars may have moved, though the shared sample has missed them all."""
    frames = [with_shared_sample(number) for number in range(2)]
    for frame in frames:
        frame.shared_sample[:] = 1
    frames[1].shared_sample[0, 0] = 2
    window = next(windows(frames, 1, 1, None))
    options = Options.of(temporal=1, quality="fast")
    pipeline.denoise_window(Runner(options), options, window)
    assert not still_areas(window.own.prepared, [window.neighbours[0].prepared]).any()


def test_a_neighbour_counts_though_only_one_of_the_frames_has_a_noisy_alpha():
    def shot(has_hole):
        for number in range(3):
            frame = view(number)[0]
            color = np.dstack([frame.passes["Combined"], np.ones(SIZE, np.float32)])
            if has_hole and number == 1:
                color[:8, :8] *= np.random.default_rng(0).random((8, 8, 1))
            yield replace(frame, passes=frame.passes | {"Combined": color})

    for holed, whole in zip(pictures(shot(True)), pictures(shot(False)), strict=True):
        far, truth = np.s_[24:, 24:, :3], view(0)[1]
        assert psnr(holed[far], truth[far]) > psnr(whole[far], truth[far]) - 0.3


def test_frames_keep_the_light_that_their_own_early_stops_would_lose():
    def adaptive(number):
        """A subpixel that has met a bright path goes on, until that path is diluted."""
        frame, is_lucky = view(number)[0], np.random.default_rng(number).random((*SIZE, 1)) < 0.2
        color = np.where(is_lucky, np.float32(1), np.float32(0.5)).repeat(3, 2)
        counts = np.where(is_lucky, np.float32(1), np.float32(0.1))
        passes = frame.passes | {"Combined": color, "Debug Sample Count": counts}
        return replace(frame, passes=passes, pixel_filter=PixelFilter.of(Options(subpixels=2)))

    blended, alone = (pictures(map(adaptive, range(5)), radius)[2].mean() for radius in (2, 0))
    assert alone > 0.75  # The plain mean is 0.6.
    assert blended == pytest.approx(alone, rel=0.03)


def test_a_frame_without_neighbours_is_denoised_as_a_still():
    frames = [view(0)[0]]
    assert np.array_equal(pictures(frames), pictures(frames, 0))


@pytest.mark.parametrize("count", [2, 5])
def test_every_frame_of_a_short_shot_comes_out_in_order(count):
    done = outcomes((view(number)[0] for number in range(count)), temporal=4)
    assert [(each.buffers.number, each.warnings) for each in done] == [
        (n, ()) for n in range(count)
    ]


def test_neither_threads_nor_the_seams_between_bands_change_anything(monkeypatch):
    frames = [frame for frame, _ in without_vectors(view(n, (2.5, 1)) for n in range(3))]
    in_one_band = pictures(frames)
    monkeypatch.setattr(native, "PIXELS_A_BAND", 1)
    monkeypatch.setattr(native, "_BANDS_A_THREAD", 1000)
    assert np.array_equal(pictures(frames, threads=2), in_one_band)


def test_frames_that_share_a_seed_get_a_warning():
    frames = [view(number, (2, 0), seed=1)[0] for number in range(2)]
    assert all("Animated Seed" in each.warnings[0] for each in outcomes(frames))


def test_bad_vectors_do_no_harm():
    shot = [view(number, (3, 0)) for number in range(3)]
    for (frame, _), bad in zip(shot, (np.nan, np.inf, 1e30), strict=True):
        frame.passes["Vector"][10:20, 10:20] = bad
    assert gains(shot).min() > 0


def test_light_groups_are_blended_and_still_add_up():
    def lit_twice(number):
        (frame, _), (other, _) = view(number), view(number, seed=number, light=lambda x, y: x / 50)
        key, fill = frame.passes["Combined"], other.passes["Combined"]
        groups = {"Combined": key + fill, "Combined_key": key, "Combined_fill": fill}
        return replace(frame, passes=frame.passes | groups)

    frames = [lit_twice(number) for number in range(6)]
    blended, alone = ([each.passes for each in outcomes(frames, n, passes="all")] for n in (2, 0))
    for passes in blended:
        total = passes["Combined_key"] + passes["Combined_fill"]
        np.testing.assert_allclose(total, passes["Combined"], rtol=1e-4, atol=1e-6)
    for name in ("Combined_key", "Combined_fill"):
        ours, single = (
            np.std(np.diff([tone_map(passes[name]) for passes in shot], axis=0))
            for shot in (blended, alone)
        )
        assert ours < 0.5 * single


@pytest.mark.parametrize("subpixels", [1, 2])
def test_light_groups_share_the_prefiltering_of_the_accumulated_guides(monkeypatch, subpixels):
    def grouped(number):
        frame, _ = view(number)
        groups = {f"Combined_{name}": frame.passes["Combined"] / 2 for name in ("key", "fill")}
        return replace(frame, passes=frame.passes | groups)

    def denoised(passes):
        networks.clear()
        shot = map(grouped, range(2))
        done = outcomes(shot, passes=passes, subpixels=subpixels, prefilter="accurate")
        return [each.passes for each in done], sum("rt_alb" in name for name in networks)

    def counting(self, network, *arguments):
        networks.append(network.name)
        run(self, network, *arguments)

    networks, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", counting)
    (_, alone), (frames, together) = denoised("beauty"), denoised("all")
    assert together == alone > 0
    for passes in frames:
        np.testing.assert_array_equal(passes["Combined_key"], passes["Combined_fill"])


def test_the_network_sees_each_frame_once_and_only_the_window_is_held(monkeypatch):
    drafted, alive, draft = [], weakref.WeakSet(), pipeline.denoise_parts

    def counting(runner, options, frame, monitor):
        drafted.append(frame.number)
        alive.add(frame)
        return draft(runner, options, frame, monitor)

    monkeypatch.setattr(pipeline, "denoise_parts", counting)
    for _ in outcomes(view(number)[0] for number in range(9)):
        gc.collect()
        assert len(alive) <= 5
    assert drafted == list(range(9))


def test_neighbours_are_compared_while_a_gpu_denoises_the_next_frame(monkeypatch):
    frames = [view(number, (1.5, -0.5))[0] for number in range(5)]
    expected, compared, overlapped = pictures(frames), threading.Event(), []
    compare, denoise = neighbourhood.compare, pipeline.denoise_parts

    def comparing(*arguments):
        if threading.current_thread() is not threading.main_thread():
            compared.set()
        return compare(*arguments)

    def denoising(*arguments):
        # The first window has nothing ready.
        overlapped.append(len(overlapped) >= 3 and compared.wait(30))
        compared.clear()
        return denoise(*arguments)

    monkeypatch.setattr(neighbourhood, "compare", comparing)
    monkeypatch.setattr(pipeline, "denoise_parts", denoising)
    monkeypatch.setattr(pipeline, "EXTERNAL", ["cpu"])
    assert np.array_equal(pictures(frames), expected)
    assert overlapped == [False] * 3 + [True] * 2
