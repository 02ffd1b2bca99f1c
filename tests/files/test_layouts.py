"""However a file arranges and names its channels, the picture that comes back is the same."""

import numpy as np
import pytest
from support.files import (
    blender_channels,
    changed_channels,
    channels,
    expected,
    quick,
    read_pass,
    write_exr,
)
from support.pictures import noisy_render

from denoise_core.files.passes import read_passes
from denoise_core.files.write import write_passes

COLOR, ALBEDO, NORMAL = noisy_render(24, 32)
WORDS = ("red", "green", "blue")


@pytest.fixture(scope="module")
def clean():
    return expected(COLOR, ALBEDO, NORMAL)


def three(color, albedo, normal, letters="RGB", normal_letters="XYZ"):
    return [
        channels(color, COLOR, letters),
        channels(albedo, ALBEDO, letters),
        channels(normal, NORMAL, normal_letters),
    ]


def merged(parts):
    return {name: plane for part in parts for name, plane in part.items()}


@pytest.mark.parametrize(
    "naming",
    [
        ("my.layer.001.Combined", "my.layer.001.Denoising Albedo", "my.layer.001.Denoising Normal"),
        ("Image", "Denoising Albedo", "Denoising Normal"),
        ("any socket", "Denoising Albedo", "Denoising Normal"),
        ("", "denoise_albedo", "N"),
        ("", "DIFFUSE", "Normals", "RGB", "RGB"),
        ("Ci", "albedo", "normal", "rgb", "xyz"),
        ("rgba", "DiffuseFilter", "BumpNormals", WORDS, WORDS),
        ("", "Albedo", "Ns"),
    ],
    ids=lambda naming: "-".join(naming[:2]),
)
@pytest.mark.parametrize("multipart", [False, True])
def test_names_of_layers_and_channels(tmp_path, clean, naming, multipart):
    parts = three(*naming)
    named = [(part, {"name": name or "main"}) for part, name in zip(parts, naming, strict=False)]
    source = write_exr(tmp_path / "in.exr", *(named if multipart else [merged(parts)]))
    assert quick(source, "-o", tmp_path / "out.exr").reports[0]["warnings"] == []
    letters = naming[3] if naming[3:] else "RGB"
    np.testing.assert_array_equal(read_pass(tmp_path / "out.exr", naming[0], letters), clean)


def test_layers_named_only_by_their_parts(tmp_path, clean):
    color, albedo, normal = three("", "", "")
    parts = (normal, {"name": "N"}), (albedo, {"name": "albedo"}), (color, {"name": "C"})
    quick(write_exr(tmp_path / "in.exr", *parts), "-o", tmp_path / "out.exr")
    np.testing.assert_array_equal(read_pass(tmp_path / "out.exr", "", part=2), clean)


@pytest.mark.parametrize("right", ["{}.right", "right.{}"])
def test_each_view_has_its_own_guides(tmp_path, clean, right):
    other = noisy_render(24, 32, seed=1)
    names = "right", right.format("albedo"), right.format("N")
    planes = merged([*three("", "albedo", "N"), *map(channels, names, other)])
    source = write_exr(tmp_path / "in.exr", planes, header={"multiView": ["left", "right"]})
    quick(source, "-o", tmp_path / "out.exr")
    np.testing.assert_array_equal(read_pass(tmp_path / "out.exr", ""), clean)
    np.testing.assert_array_equal(read_pass(tmp_path / "out.exr", "right"), expected(*other))


def test_a_guide_with_a_smaller_data_window_is_aligned(tmp_path):
    def window(left, top, right, bottom):
        return np.array([left, top], np.int32), np.array([right, bottom], np.int32)

    whole = {"name": "rgba", "dataWindow": window(-2, 3, 29, 26)}
    cropped = {"name": "albedo", "dataWindow": window(3, 4, 29, 20)}
    parts = (channels("", COLOR), whole), (channels("", ALBEDO[1:18, 5:]), cropped)
    source = write_exr(tmp_path / "in.exr", *parts, header={"displayWindow": window(0, 0, 40, 40)})
    quick(source, "-o", tmp_path / "out.exr")
    padded = np.pad(ALBEDO[1:18, 5:], [(1, 6), (5, 0), (0, 0)])
    result = read_pass(tmp_path / "out.exr", "", part=0)
    np.testing.assert_array_equal(result, expected(COLOR, padded))


def test_a_frame_that_was_denoised_starts_from_its_noisy_pass(tmp_path, clean):
    planes = merged([*three("L.Noisy Image", "L.Denoising Albedo", "L.Denoising Normal")])
    source = write_exr(tmp_path / "in.exr", planes | channels("L.Combined", ALBEDO))
    quick(source, "-o", tmp_path / "out.exr")
    np.testing.assert_array_equal(read_pass(tmp_path / "out.exr", "L.Combined"), clean)
    assert changed_channels(source, tmp_path / "out.exr") == {(0, f"L.Combined.{c}") for c in "RGB"}


def test_flags_name_passes_in_every_layer_or_in_one(tmp_path, clean):
    planes = merged([*three("a.Combined", "a.x", "a.y"), *three("b.Combined", "b.x", "b.y")])
    source = write_exr(tmp_path / "in.exr", planes)
    quick(source, "--albedo", "X", "--normal", "y", "-o", tmp_path / "both.exr")
    np.testing.assert_array_equal(read_pass(tmp_path / "both.exr", "b.Combined"), clean)
    ran = quick(source, "--color", "a.Combined", "--albedo", "a.x", "--normal", "a.y")
    assert ran.reports[0]["passes"] == ["a.Combined"]
    np.testing.assert_array_equal(read_pass(tmp_path / "denoised/in.exr", "a.Combined"), clean)


def test_no_guides_is_a_warning(tmp_path):
    planes = channels("", COLOR) | channels("N", NORMAL, "XYZ")
    assert "without guides" in quick(write_exr(tmp_path / "in.exr", planes)).err
    np.testing.assert_array_equal(read_pass(tmp_path / "denoised/in.exr", ""), expected(COLOR))


def test_a_lightmap_needs_no_guides_and_uses_none(tmp_path):
    source = write_exr(tmp_path / "in.exr", merged(three("", "albedo", "N")))
    assert quick(source, "--lightmap", "hdr").reports[0]["warnings"] == []
    result = read_pass(tmp_path / "denoised/in.exr", "")
    np.testing.assert_array_equal(result, expected(COLOR, lightmap="hdr"))


def test_two_unknown_pictures_need_a_choice(tmp_path):
    source = write_exr(tmp_path / "in.exr", channels("one", COLOR) | channels("two", ALBEDO))
    assert "one, two. Name one with --color" in quick(source, status=1).errors[0]
    assert quick(source, "--color", "two").reports[0]["passes"] == ["two"]


def test_the_compositors_layer_stays(tmp_path):
    planes = blender_channels() | channels("Composite.Combined", COLOR)
    (report,) = quick(write_exr(tmp_path / "in.exr", planes)).reports
    assert report["passes"] == ["ViewLayer.Combined"]
    assert "Composite" in report["warnings"][0]


def test_written_passes_read_back(tmp_path):
    passes = {"Combined": COLOR, "Denoising Normal": NORMAL, "Depth": ALBEDO[..., :1]}
    layers = {("a.1", view): passes for view in ("left", "right")}
    write_passes(tmp_path / "out.exr", layers)
    np.testing.assert_equal(
        {k: dict(v) for k, v in read_passes(tmp_path / "out.exr").items()}, layers
    )
    stored = read_pass(tmp_path / "out.exr", "a.1.Denoising Normal.left", "XYZ")
    np.testing.assert_array_equal(stored, NORMAL[::-1])
