"""Light groups and light passes come out clean, and still add up."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.lights import COLORS, GROUPS, PLAIN, lit_render, products
from support.pictures import psnr

from denoise_core import Denoiser

pytestmark = pytest.mark.filterwarnings("error")

FAST = {"quality": "fast", "threads": 1}


@pytest.fixture(scope="module")
def denoiser():
    with Denoiser(**FAST) as denoiser:
        yield denoiser


def guides(passes):
    return passes["Denoising Albedo"], passes["Denoising Normal"]


def assert_both_sums(passes, tolerance=1e-4, floor=1e-9):
    for parts in ([np.float64(passes[name]) for name in GROUPS], products(passes).values()):
        np.testing.assert_allclose(sum(parts), passes["Combined"][..., :3], tolerance, floor)


@settings(max_examples=20)
@given(
    size=st.tuples(st.integers(1, 24), st.integers(1, 24)),
    seed=st.integers(0, 99),
    exposure=st.sampled_from([1e-3, 1, 1e3]),
    options=st.sampled_from([{}, {"strength": 0.6}, {"wrap": "x"}, {"prefilter": "fast"}]),
)
def test_groups_and_light_passes_both_add_up(size, seed, exposure, options):
    noisy = lit_render(*size, seed)
    for name in [*GROUPS, *COLORS, *PLAIN, "Combined"]:
        noisy[name][..., :3] *= exposure
    for image in noisy.values():
        image.flags.writeable = False
    clean = Denoiser(**FAST, **options).denoise_passes(noisy)
    assert_both_sums(clean)
    assert all(clean[name].min() >= 0 for name in [*GROUPS, *COLORS, *PLAIN])
    assert not np.array_equal(clean["Combined"], noisy["Combined"])


def test_they_add_up_within_rounding_in_half(denoiser, caplog):
    noisy = {name: image.astype(np.float16) for name, image in lit_render().items()}
    clean = denoiser.denoise_passes(noisy)
    # Light, Color and Combined are each rounded once.
    assert_both_sums({name: np.float16(image) for name, image in clean.items()}, 3 * 2**-11)
    assert not caplog.messages


def test_they_add_up_under_a_denoised_alpha():
    noisy = lit_render()
    coverage = np.linspace(-1, 2, 40).clip(0, 1)[:, None]
    alpha = np.float32(np.random.default_rng(0).binomial(8, coverage, (32, 40, 1)) / 8)
    for name in [*GROUPS, *set(COLORS.values()), *PLAIN, "Combined"]:
        noisy[name] *= alpha
    clean = Denoiser(**FAST, alpha="denoise").denoise_passes(noisy)
    assert_both_sums(clean)
    assert not clean["Combined"][:, :10].any()
    assert not np.array_equal(clean["Combined"][..., 3:], alpha)


def test_bad_pixels_in_any_pass_break_neither_sum(denoiser, caplog):
    noisy, names = lit_render(), ["Combined", "Combined_key", "Diffuse Direct", "Glossy Color"]
    for index, name in enumerate(names):
        noisy[name][5 * index, 7] = np.inf if index % 2 else np.nan
    clean = denoiser.denoise_passes(noisy)
    assert np.isfinite(clean["Combined"]).all()
    assert_both_sums(clean)
    assert caplog.messages == [
        f"Filled 1 pixel with NaN or Inf in the pass {name} from the neighbours." for name in names
    ]


def test_each_part_is_about_as_good_as_when_denoised_alone():
    noisy, converged = lit_render(48, 64), lit_render(48, 64, samples=10**9)
    with Denoiser() as denoiser:
        before, after, truth = (
            each | products(each) for each in (noisy, denoiser.denoise_passes(noisy), converged)
        )
        for name in ["Combined", *GROUPS, "Diffuse Direct", "Glossy Indirect", *PLAIN]:
            alone = psnr(denoiser.denoise(before[name], *guides(noisy)), truth[name])
            assert psnr(after[name], truth[name]) > alone - 0.3, name
            assert alone > psnr(before[name], truth[name]) + 3, name


def test_light_in_no_group_is_left_over_and_not_shared_out(denoiser, caplog):
    noisy = lit_render()
    expected = denoiser.denoise_passes(noisy)
    del noisy["Combined_sky"]
    clean = denoiser.denoise_passes(noisy)
    rest = clean["Combined"][..., :3] - clean["Combined_key"] - clean["Combined_fill"]
    assert psnr(rest, expected["Combined_sky"]) > 70
    assert clean.keys() == noisy.keys()
    assert not caplog.messages


def test_a_sky_behind_transparent_film_is_no_part_of_the_sum(denoiser, caplog):
    noisy = lit_render()
    clean = denoiser.denoise_passes(noisy | {"Environment": noisy["Combined_sky"]})
    assert_both_sums(clean)
    assert not caplog.messages


@pytest.mark.parametrize("strength", [1, 0.5])
def test_the_worlds_group_keeps_a_sky_that_transparent_film_hides(caplog, strength):
    denoiser, noisy = Denoiser(**FAST, strength=strength), lit_render()
    noisy = {name: noisy[name] for name in ["Combined", *GROUPS]}
    for image in noisy.values():
        image[:, :12] = 0
    without_sky = denoiser.denoise_passes(noisy)
    noisy["Combined_sky"][:, :12] = 3
    clean = denoiser.denoise_passes(noisy)
    np.testing.assert_allclose(
        sum(clean[name] for name in GROUPS)[:, 14:], clean["Combined"][:, 14:, :3], 1e-4
    )
    np.testing.assert_allclose(clean["Combined_sky"][:, :10].mean(), 3, 0.02)
    np.testing.assert_array_equal(clean["Combined"], without_sky["Combined"])
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "members", "reason"),
    [
        ("Combined_key", GROUPS, "The light groups add up to more than Combined"),
        (
            "Diffuse Direct",
            ["Diffuse Direct", *PLAIN],
            "The light passes do not add up to Combined",
        ),
    ],
)
def test_passes_that_do_not_add_up_are_denoised_one_by_one(denoiser, caplog, name, members, reason):
    noisy = lit_render()
    noisy[name] *= 1.5
    clean = denoiser.denoise_passes(noisy)
    (warning,) = caplog.messages
    assert warning.startswith(reason)
    before, after = noisy | products(noisy), clean | products(clean)
    for member in members:
        assert psnr(after[member], denoiser.denoise(before[member], *guides(noisy))) > 100


@pytest.mark.parametrize("name", ["Environment", "Emission"])
def test_a_lone_light_pass_is_denoised_without_a_word(denoiser, caplog, name):
    color, light = (lit_render()[each] for each in ("Combined", "Emission"))
    clean = denoiser.denoise_passes({"Combined": color, name: light})
    np.testing.assert_array_equal(clean[name], denoiser.denoise(light))
    assert not caplog.messages


def test_naming_one_light_pass_leaves_its_color_to_the_other(denoiser, caplog):
    noisy = lit_render()
    clean = denoiser.denoise_passes(noisy, select="Diffuse Direct")
    assert [name for name in noisy if clean[name] is not noisy[name]] == [
        "Diffuse Direct",
        "Combined",
    ]
    alone = denoiser.denoise(products(noisy)["Diffuse Direct"], *guides(noisy))
    assert psnr(products(clean)["Diffuse Direct"], alone) > 40
    assert not caplog.messages


def test_guides_are_prefiltered_once_and_empty_passes_cost_nothing(monkeypatch):
    denoiser, inputs = Denoiser(**FAST), []
    backend = denoiser._runner.backend

    def run(network, *arguments, original=backend.run):
        inputs.append(network.inputs)
        original(network, *arguments)

    monkeypatch.setattr(backend, "run", run)
    noisy = lit_render()
    noisy |= {f"Combined_unlit{index}": np.zeros((32, 40, 3), np.float32) for index in range(5)}
    clean = denoiser.denoise_passes(noisy)
    # Two guides and two Color passes; Combined, three groups and six light passes.
    assert sorted(inputs) == [3] * 4 + [9] * 10
    for name in ("Combined_unlit0", "Transmission Direct", "Transmission Color"):
        assert clean[name] is noisy[name]


def test_what_rounding_leaves_in_a_light_pass_counts_as_empty(denoiser, caplog):
    noisy = lit_render()
    noisy["Volume Indirect"] = noisy["Combined"][..., :3] * np.float32([1e-7, -1e-7, 0])
    assert denoiser.denoise_passes(noisy)["Volume Indirect"] is noisy["Volume Indirect"]
    assert not caplog.messages


def test_a_black_frame_stays_black(denoiser):
    noisy = {name: np.zeros_like(image) for name, image in lit_render().items()}
    assert_both_sums(denoiser.denoise_passes(noisy))


def with_a_negative_lamp():
    noisy = {
        name: image for name, image in lit_render().items() if name not in COLORS.keys() | PLAIN
    }
    noisy["Combined_key"] += 2 * noisy["Combined_fill"]
    noisy["Combined_fill"] *= -1
    return noisy


def test_a_lamp_of_negative_power_is_denoised(denoiser):
    noisy = with_a_negative_lamp()
    clean = denoiser.denoise_passes(noisy)
    fill = clean["Combined_fill"]
    assert fill.mean() == pytest.approx(noisy["Combined_fill"].mean(), rel=0.1)
    assert np.diff(fill, axis=0).std() < np.diff(noisy["Combined_fill"], axis=0).std() / 2


def test_groups_add_up_outside_the_gamut(denoiser, caplog):
    noisy = {name: lit_render()[name] for name in ["Combined", *GROUPS]}
    for image in noisy.values():
        image[8:20, 8:20, 1] *= -0.2
    clean = denoiser.denoise_passes(noisy)
    total = sum(clean[name] for name in GROUPS)
    np.testing.assert_allclose(total, clean["Combined"][..., :3], 1e-4, 1e-5)
    assert total[11:17, 11:17, 1].max() < 0
    assert not caplog.messages


def test_it_is_not_lost_when_negative_values_are_clipped(caplog):
    denoiser, noisy = Denoiser(**FAST, negative="clip"), with_a_negative_lamp()
    clean = denoiser.denoise_passes(noisy)
    assert clean["Combined_fill"] is noisy["Combined_fill"]
    assert caplog.messages[0].startswith("Combined_fill was left as it is")
    for name in ("Combined", "Combined_key"):
        np.testing.assert_array_equal(clean[name], denoiser.denoise(noisy[name], *guides(noisy)))


def test_the_thread_count_makes_no_difference():
    noisy = {name: np.tile(image, (8, 8, 1)) for name, image in lit_render().items()}
    one, two = (
        Denoiser(quality="fast", prefilter="fast", threads=threads).denoise_passes(
            noisy, select="key"
        )
        for threads in (1, 2)
    )
    np.testing.assert_equal(one, two)
