"""Files that are not from Cycles, or have been through other hands."""

import numpy as np
import OpenEXR
import pytest
from support.files import blender_channels, channels, expected, quick, read_pass, write_exr
from support.pictures import noisy_render

from denoise_core.files.image import _openexr_version

COLOR, ALBEDO, NORMAL = noisy_render(24, 32)
GUIDES = channels("denoise_albedo", ALBEDO) | channels("N", NORMAL, "XYZ")


def run(folder, planes, *words, **settings):
    source, target = write_exr(folder / "in.exr", planes, **settings), folder / "out.exr"
    (report,) = quick(source, "-o", target, *words).reports
    return target, " ".join(report["warnings"])


def shares(*names):
    weights = np.random.default_rng(0).dirichlet([1] * len(names), COLOR.shape).astype(np.float32)
    return {name: COLOR * weights[..., index] for index, name in enumerate(names)}


def as_channels(passes):
    return {k: v for name, pixels in passes.items() for k, v in channels(name, pixels).items()}


def test_pbrts_channels_without_a_dot(tmp_path):
    normal = {f"Ns{axis}": NORMAL[..., index] for index, axis in enumerate("xyz")}
    target, warnings = run(tmp_path, channels("", COLOR) | channels("Albedo", ALBEDO) | normal)
    np.testing.assert_array_equal(read_pass(target, ""), expected(COLOR, ALBEDO, NORMAL))
    assert not warnings


def test_an_albedo_without_a_normal_names_the_likely_passes(tmp_path):
    planes = as_channels({"": COLOR, "albedo": ALBEDO, "worldNrm": NORMAL, "Pref": NORMAL})
    assert run(tmp_path, planes)[1].endswith("--normal: worldNrm.")


@pytest.mark.parametrize("lacking", [(), ("emission",)])
def test_arnolds_lobes_add_up_and_unknown_passes_are_named(tmp_path, lacking):
    steps = ("diffuse_direct", "diffuse_indirect")
    lobes = ("specular", "coat", "sss", "transmission", "emission")
    noisy = shares(*steps, *lobes)
    noisy |= {"": COLOR, "diffuse": noisy[steps[0]] + noisy[steps[1]], "rust": ALBEDO, "P": NORMAL}
    planes = as_channels({name: each for name, each in noisy.items() if name not in lacking})
    target, warnings = run(tmp_path, planes | GUIDES, "--passes", "all")
    clean = {name: read_pass(target, name) for name in noisy if name not in lacking}
    assert [name for name in clean if np.array_equal(clean[name], noisy[name])] == ["rust", "P"]
    np.testing.assert_allclose(clean["diffuse"], clean[steps[0]] + clean[steps[1]], rtol=1e-5)
    total = sum(clean[name] for name in ("diffuse", *lobes) if name in clean)
    if lacking:
        assert (total <= clean[""] * 1.0001).all()
    else:
        np.testing.assert_allclose(total, clean[""], rtol=1e-4, atol=1e-6)
    assert "hold: rust. " in warnings
    assert "add up" not in warnings


def test_denoising_again_keeps_the_sums_of_a_file_that_blender_had_denoised(tmp_path):
    groups = as_channels(shares("ViewLayer.Combined_a", "ViewLayer.Combined_b"))
    planes = (
        blender_channels()
        | channels("ViewLayer.Noisy Image", np.dstack([COLOR, COLOR[..., 0] ** 0]))
        | groups
    )
    once, _ = run(tmp_path, planes, "--passes", "all")
    twice = tmp_path / "twice.exr"
    assert not quick(once, "-o", twice, "--again", "--passes", "all").reports[0]["warnings"]
    whole, a, b = (read_pass(twice, f"ViewLayer.Combined{end}") for end in ("", "_a", "_b"))
    np.testing.assert_allclose(a + b, whole, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("name", "needs"), [("HTJ2K32", 3.4), ("ZSTD", 3.5)])
def test_a_newer_lossless_compression_is_kept_or_named(tmp_path, name, needs):
    header = {"compression": getattr(OpenEXR, f"{name}_COMPRESSION")}
    if _openexr_version() >= needs:
        assert not run(tmp_path, blender_channels(), header=header)[1]
    else:
        (error,) = quick(
            write_exr(tmp_path / "a.exr", blender_channels(), header=header), status=1
        ).errors
        assert f"compressed with {name[:5]}" in error
        assert "damaged" not in error


@pytest.mark.parametrize("is_cut", [True, False])
def test_a_region_gets_the_overlap_and_a_crop_to_what_shows_does_not(tmp_path, is_cut):
    color = COLOR.copy()
    color[:, -1] *= is_cut
    corner = np.int32([0, 0])
    windows = {
        "dataWindow": (corner, np.int32([31, 23])),
        "displayWindow": (corner, np.int32([63, 23])),
    }
    assert (
        "overlap by 32" in run(tmp_path, channels("", color) | GUIDES, header=windows)[1]
    ) == is_cut
