"""Arrays and files that were rendered at a multiple of the size."""

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
import pytest
from support.files import QUICK as FLAGS
from support.files import quell
from support.lights import GROUPS, lit_render, products
from support.pictures import mirrored_outwards, noisy_render, psnr

from denoise_core import Denoiser, QuellError, denoise
from denoise_core.correct.corrector import Candidates
from denoise_core.files.image import read_header, read_image
from denoise_core.files.passes import read_passes
from denoise_core.files.write import write_passes
from denoise_core.filter import pixel_filter
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.options import Options

QUICK = {"quality": "fast", "prefilter": "fast", "backend": "cpu"}
HALVING = PixelFilter.of(Options(subpixels=2))


def test_the_weights_for_cycles_default_filter():
    assert HALVING.weights == pytest.approx((0.0675, 0.4325, 0.4325, 0.0675), abs=5e-4)


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("width", [1.2, 1.5, 4])
def test_with_the_subpixels_own_filter_it_makes_up_the_whole(count, width):
    weights = np.array(PixelFilter.of(Options(subpixels=count, filter_width=width)).weights)
    places = (np.arange(len(weights)) - (len(weights) - 1) / 2) / count
    whole = (0.2773 * width) ** 2
    assert weights.min() > 0
    assert weights.sum() == pytest.approx(1)
    assert weights @ places**2 + whole / count**2 == pytest.approx(whole, rel=0.01)


@pytest.fixture
def _subpixels_alone(monkeypatch):
    monkeypatch.setattr(Candidates, "corrected", lambda self: self.fine[..., :3])


@pytest.mark.usefixtures("_subpixels_alone")
@pytest.mark.parametrize("options", [{}, {"subpixels": 3}, {"wrap": "xy"}, {"strength": 0.5}])
def test_it_is_the_larger_picture_denoised_and_filtered_down(options):
    render, options = noisy_render(48, 48), QUICK | {"subpixels": 2, "input_scale": 0.5} | options
    margin = 0 if "wrap" in options else 16
    padded = (mirrored_outwards(image, margin, margin) for image in render)
    large = denoise(*padded, **options | {"subpixels": 1})[margin:, margin:][:48, :48]
    expected = PixelFilter.of(Options(**options)).apply(large)
    assert expected.shape[0] == 48 // options["subpixels"]
    np.testing.assert_allclose(denoise(*render, **options), expected, 1e-5, 1e-6)


def test_a_wrapped_edge_is_filtered_like_any_other_place():
    image, wrapped = noisy_render(8, 8)[0], PixelFilter.of(Options(subpixels=2, wrap="x"))
    rolled = wrapped.apply(np.roll(image, 2, 1))
    np.testing.assert_array_equal(rolled, np.roll(wrapped.apply(image), 1, 1))


def test_what_cannot_be_filtered_down_is_refused():
    with pytest.raises(QuellError, match="no multiple of 2"):
        denoise(*noisy_render(9, 8), subpixels=2, **QUICK)
    with pytest.raises(QuellError, match="UV islands"):
        denoise(*noisy_render(8, 8), islands=np.ones((8, 8), bool), subpixels=2, **QUICK)


@pytest.mark.usefixtures("_subpixels_alone")
@pytest.mark.parametrize("select", ["all", "beauty"])
@pytest.mark.parametrize("alpha", ["keep", "denoise"])
def test_light_passes_and_groups_still_add_up(select, alpha):
    passes = lit_render()
    del passes[GROUPS[-1]]  # Its light is then in no group.
    passes["Combined"][:5, :, 3] = 0.5
    result = Denoiser(subpixels=2, alpha=alpha, **QUICK).denoise_passes(passes, select=select)
    whole = result["Combined"]
    if select == "beauty":  # The noisy Combined is gone, so a pass of the same light stands for it.
        both = passes | {"Combined_whole": passes["Combined"]}
        whole = Denoiser(subpixels=2, alpha=alpha, **QUICK).denoise_passes(both, select=select)
        whole = whole["Combined_whole"]
    assert {each.shape[:2] for each in result.values()} == {(16, 20)}
    np.testing.assert_allclose(sum(products(result).values()), whole[..., :3], 1e-4)
    assert (sum(result[name] for name in GROUPS[:-1]) < whole[..., :3]).all()
    if alpha == "keep":
        padded = {name: mirrored_outwards(image) for name, image in passes.items()}
        large = Denoiser(**QUICK).denoise_passes(padded, select=select)
        for name in ["Combined", GROUPS[0]] if select == "all" else ["Combined"]:
            assert (
                psnr(result[name][..., :3], HALVING.apply(large[name][16:-16, 16:-16])[..., :3])
                > 45
            )


def test_light_that_stays_noisy_shares_no_noise_with_its_neighbours():
    noise = np.random.default_rng(0).gamma(4, 1 / 4, (128, 128, 3)).astype(np.float32)
    passes = {"Combined": noise, "Combined_key": noise / 2}
    kept = Denoiser(subpixels=2, **QUICK).denoise_passes(passes, select="beauty")["Combined_key"]

    def likeness(image):
        return np.corrcoef(image[:, 1:].ravel(), image[:, :-1].ravel())[0, 1]

    assert abs(likeness(kept)) < 0.04 < 0.12 < likeness(HALVING.apply(noise))


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("options", [{}, {"wrap": "x", "strength": 0.8}], ids=str)
def test_bands_give_the_picture_of_the_whole(monkeypatch, count, options):
    passes = lit_render(384, 24)
    del passes[GROUPS[-1]]
    for name in "Combined", GROUPS[0]:
        passes[name][193, 5, :3] += 1e6
    passes |= {
        name: np.tile(image, (48, 3, 1))
        for name, image in with_data().items()
        if name not in passes and name not in GROUPS
    }
    denoiser = Denoiser(subpixels=count, **QUICK, **options)
    whole = denoiser.denoise_passes(passes, select="key,fill")
    monkeypatch.setattr(pixel_filter, "_BAND", 2400)
    assert len(PixelFilter.of(Options(subpixels=count)).bands((384 // count, 24 // count))) >= 3
    for name, banded in denoiser.denoise_passes(passes, select="key,fill").items():
        assert np.array_equal(banded, whole[name]) or psnr(banded, whole[name]) > 50, name


def with_data():
    """An edge runs down the middle of a pixel."""
    passes = lit_render(8, 8)
    right = np.broadcast_to(np.arange(8) > 2, (8, 8))[..., None]
    passes["Depth"] = np.where(right, np.inf, 3).astype(np.float32)
    passes["Vector"] = np.where(right, [8, 4, 2, 0], 0).astype(np.float32)
    passes["CryptoObject00"] = np.where(right, [5, 1, 0, 0], [-7, 0.6, 5, 0.4]).astype(np.float32)
    passes["CryptoObject01"] = 0 * passes["CryptoObject00"]
    return passes


def test_data_is_not_blended_and_ids_are_ranked_again():
    result = Denoiser(subpixels=2, **QUICK).denoise_passes(with_data())
    assert set(result["Depth"].flat) == {3, np.inf}
    assert {tuple(each) for each in result["Vector"][0]} == {(0, 0, 0, 0), (4, 2, 1, 0)}
    expected = [[-7, 0.6, 5, 0.4], [5, 0.7, -7, 0.3], [5, 1, 0, 0], [5, 1, 0, 0]]
    np.testing.assert_allclose(result["CryptoObject00"][2], expected, atol=1e-6)
    assert not result["CryptoObject01"].any()


def test_a_bad_subpixel_is_reported_and_goes_nowhere(caplog):
    passes = lit_render()
    passes[GROUPS[0]][3, 3] = np.nan
    result = Denoiser(subpixels=2, **QUICK).denoise_passes(passes)
    assert all(np.isfinite(each).all() for each in result.values())
    assert f"NaN or Inf in the pass {GROUPS[0]}" in caplog.text


@pytest.mark.parametrize("temporal", [0, 1])
def test_a_file_gives_what_its_arrays_give(tmp_path, temporal):
    passes = with_data()
    write_passes(tmp_path / "in.1.exr", {("Layer", ""): passes})
    words = "--subpixels", 2, "--passes", "all", "--temporal", temporal, *FLAGS
    assert quell("denoise", tmp_path / "in.1.exr", "-o", tmp_path / "out.1.exr", *words).status == 0
    saved = read_passes(tmp_path / "out.1.exr")["Layer", ""]
    for name, expected in Denoiser(subpixels=2, **QUICK).denoise_passes(passes).items():
        np.testing.assert_allclose(saved[name], expected, 1e-4, 1e-6, err_msg=name)


def write_cropped(path, pixels, display):
    spec = oiio.ImageSpec(*pixels.shape[1::-1], 3, "float")
    spec.x, spec.y, (spec.full_width, spec.full_height) = 3, -1, display
    image = oiio.ImageBuf(spec)
    image.set_pixels(image.roi, pixels)
    assert image.write(str(path))


@pytest.mark.parametrize("suffix", ["exr", "png"])
def test_the_windows_are_scaled(tmp_path, suffix):
    write_cropped(tmp_path / "in.exr", noisy_render(12, 9)[0], (20, 16))
    target = tmp_path / f"out.{suffix}"
    assert quell("denoise", tmp_path / "in.exr", "-o", target, "--subpixels", 2, *FLAGS).status == 0
    assert read_image(target).parts[0].shape == ((7, 5, 3) if suffix == "exr" else (8, 10, 3))
    if suffix == "exr":
        (spec,) = read_header(target).specs
        assert (spec.x, spec.y, spec.full_width, spec.full_height) == (1, -1, 10, 8)


def test_a_file_of_another_size_is_refused(tmp_path):
    write_cropped(tmp_path / "in.exr", noisy_render(12, 9)[0], (21, 16))
    ran = quell("denoise", tmp_path / "in.exr", "-o", tmp_path / "out.exr", "--subpixels", 2)
    assert "21 x 16 pixels, which is no multiple of 2" in ran.errors[0]
    assert not (tmp_path / "out.exr").exists()


def test_a_file_that_is_denoised_already_does_not_pass_at_the_wrong_size(tmp_path):
    write_passes(tmp_path / "in.exr", {("Layer", ""): with_data()})
    assert quell("denoise", tmp_path / "in.exr", "--in-place", *FLAGS).status == 0
    ran = quell("denoise", tmp_path / "in.exr", "-o", tmp_path / "out.exr", "--subpixels", 2)
    assert "would keep its size" in ran.errors[0]
