"""Formats other than EXR, and guides in files of their own."""

import numpy as np
import pytest
from support.files import (
    channels,
    expected,
    quick,
    read_pass,
    read_picture,
    write_exr,
    write_picture,
)
from support.pictures import noisy_render, psnr

COLOR, ALBEDO, NORMAL = noisy_render(24, 32)
ALBEDO, NORMAL = ALBEDO.clip(0, 1), NORMAL.clip(-1, 1)


def curve(linear):
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def integers(values, kind=np.uint16):
    return np.rint(values * np.iinfo(kind).max).astype(kind)


@pytest.mark.parametrize(
    ("name", "kind", "tolerance"),
    [
        ("a.png", np.uint8, 0.51 / 255),
        ("a.PNG", np.uint16, 0.51 / 65535),
        ("a.tif", np.uint16, 0.51 / 65535),
        ("a.jpeg", np.uint8, 6 / 255),
    ],
)
def test_integers_are_denoised_as_srgb(tmp_path, name, kind, tolerance):
    source = write_picture(tmp_path / name, integers(curve(COLOR), kind), ImageDescription="Ours")
    quick(source)
    target = tmp_path / "denoised" / name
    clean = expected(read_picture(source), hdr=False, srgb=True)
    np.testing.assert_allclose(read_picture(target), clean, rtol=1e-4, atol=tolerance)
    assert read_picture(target, "unknown").dtype == kind
    assert b"Ours" in target.read_bytes()
    assert quick(target).reports[0]["status"] == "skipped"


@pytest.mark.parametrize(("name", "decibels"), [("a.tiff", 150), ("a.pfm", 150), ("a.hdr", 50)])
def test_floats_are_denoised_as_hdr(tmp_path, name, decibels):
    source = write_picture(tmp_path / name, COLOR)
    quick(source)
    clean = expected(read_picture(source))
    assert psnr(read_picture(tmp_path / "denoised" / name), clean) > decibels


def test_flags_override_the_files_curve(tmp_path):
    source = write_picture(tmp_path / "a.png", integers(COLOR.clip(0, 1)))
    quick(source, "--no-srgb")
    clean = expected(read_picture(source), hdr=False)
    np.testing.assert_allclose(read_picture(tmp_path / "denoised/a.png"), clean, atol=2e-5)


@pytest.mark.parametrize("count", [1, 2])
def test_grey_with_or_without_alpha(tmp_path, count):
    source = write_picture(tmp_path / "a.png", integers(curve(COLOR[..., :count])))
    quick(source)
    before, after = read_picture(source), read_picture(tmp_path / "denoised/a.png")
    np.testing.assert_allclose(after[..., :1], expected(before[..., :1], srgb=True), atol=2e-5)
    np.testing.assert_array_equal(after[..., 1:], before[..., 1:])


def test_straight_alpha_stays_and_hidden_colour_does_not_bleed(tmp_path):
    pixels = np.full((24, 32, 4), (150, 150, 150, 255), np.uint8)
    pixels[:, 16:, 3], pixels[:, 24:] = 128, (255, 0, 0, 0)
    quick(write_picture(tmp_path / "a.png", pixels))
    result = read_picture(tmp_path / "denoised/a.png", "uint8")
    np.testing.assert_array_equal(result[..., 3], pixels[..., 3])
    np.testing.assert_array_equal(result[:, 24:], pixels[:, 24:])
    assert np.abs(result[4:-4, 4:24, :3].astype(int) - 150).max() < 15


@pytest.mark.parametrize("alpha", ["denoise", "keep"])
def test_a_clean_colour_gets_none_of_a_straight_alphas_noise(tmp_path, alpha):
    coverage = np.linspace(-0.2, 1.2, 48).clip(0, 1)
    pixels = np.full((32, 48, 4), (200, 130, 50, 0), np.uint8)
    pixels[..., 3] = np.random.default_rng(0).binomial(8, coverage, (32, 48)) * 255 // 8
    pixels[pixels[..., 3] == 0] = 0
    quick(write_picture(tmp_path / "a.png", pixels), "--alpha", alpha)
    result = read_picture(tmp_path / "denoised/a.png", "uint8")
    inside = result[4:-4, 4:-4].astype(int)
    assert np.ptp(inside[inside[..., 3] > 0][:, :3], axis=0).max() <= 3
    errors = [np.std(each[..., 3] - 255 * coverage) for each in (result, pixels)]
    assert errors[0] < errors[1] * 2 / 3 if alpha == "denoise" else errors[0] == errors[1]


def test_every_page_of_a_tiff(tmp_path):
    import OpenImageIO as oiio  # noqa: N813

    path, spec = str(tmp_path / "a.tif"), oiio.ImageSpec(32, 24, 3, "float")
    writer = oiio.ImageOutput.create(path)
    for mode, page in (("Create", COLOR), ("AppendSubimage", ALBEDO)):
        assert writer.open(path, spec, mode)
        writer.write_image(page)
    writer.close()
    quick(path)
    second = oiio.ImageBuf(str(tmp_path / "denoised/a.tif"), 1, 0).get_pixels()
    np.testing.assert_array_equal(second, expected(ALBEDO))


GUIDES = {
    "float.exr": (ALBEDO, NORMAL),
    "packed.exr": (ALBEDO, NORMAL / 2 + 0.5),
    "float.pfm": (ALBEDO, NORMAL),
    "packed.hdr": (ALBEDO, NORMAL / 2 + 0.5),
    "packed.png": (integers(curve(ALBEDO)), integers(NORMAL / 2 + 0.5)),
    "curved.png": (integers(curve(ALBEDO)), integers(curve(NORMAL / 2 + 0.5))),
}


@pytest.mark.parametrize("name", GUIDES)
def test_separate_guides_mean_the_same_in_every_encoding(tmp_path, name):
    albedo = write_picture(tmp_path / f"a_{name}", GUIDES[name][0])
    normal = write_picture(tmp_path / f"n_{name}", GUIDES[name][1])
    source = write_exr(tmp_path / "c.exr", channels("", COLOR))
    ran = quick(tmp_path, "--albedo-file", albedo, "--normal-file", normal)
    assert [report["input"] for report in ran.reports] == [str(source)]
    result = read_pass(tmp_path / "denoised/c.exr", "")
    assert psnr(result, expected(COLOR, ALBEDO, NORMAL)) > (55 if "hdr" in name else 90)


def test_a_flat_signed_normal_is_not_taken_for_a_packed_one(tmp_path):
    facing = np.broadcast_to(np.float32([0, 0, 1]), NORMAL.shape)
    planes = channels("", COLOR) | channels("N", facing, "XYZ")
    albedo = write_picture(tmp_path / "a.exr", ALBEDO)
    quick(write_exr(tmp_path / "c.exr", planes), "--albedo-file", albedo)
    result = read_pass(tmp_path / "denoised/c.exr", "")
    np.testing.assert_array_equal(result, expected(COLOR, ALBEDO, facing))


def test_both_guides_from_one_multilayer_file(tmp_path):
    data = write_exr(tmp_path / "d.exr", channels("L.albedo", ALBEDO) | channels("L.x", NORMAL))
    source = write_exr(tmp_path / "c.exr", channels("", COLOR))
    flags = "--albedo-file", data, "--normal-file", data
    assert "--normal" in quick(source, *flags, status=1).errors[0]
    quick(source, *flags, "--normal", "L.x")
    result = read_pass(tmp_path / "denoised/c.exr", "")
    np.testing.assert_array_equal(result, expected(COLOR, ALBEDO, NORMAL))


def test_another_output_format_gets_its_own_curve(tmp_path):
    source = write_exr(tmp_path / "c.exr", channels("", COLOR) | channels("albedo", ALBEDO))
    assert "holds only" in quick(source, "-o", tmp_path / "c.png").err
    clean = expected(COLOR, ALBEDO)
    np.testing.assert_allclose(read_picture(tmp_path / "c.png"), curve(clean), atol=2e-5)
    quick(source, "-o", tmp_path / "c.pfm")
    np.testing.assert_array_equal(read_picture(tmp_path / "c.pfm"), clean)

    source = write_picture(tmp_path / "d.png", integers(curve(COLOR)))
    quick(source, "-o", tmp_path / "d.exr")
    clean = expected(read_picture(source), srgb=True)
    np.testing.assert_allclose(curve(read_pass(tmp_path / "d.exr", "")), clean, atol=2e-5)
