"""Other people's files."""

import numpy as np
import pytest
from support.files import (
    SAMPLES,
    changed_channels,
    needs_samples,
    quick,
    read_exr,
    read_picture,
)

pytestmark = needs_samples

RGB = {(0, letter) for letter in "RGB"}
KEPT = {
    "cryptomatte/cornellBox_CryptoWildcard.0001.exr": set(),  # Its picture is black.
    "cryptomatte/multichannel.exr": RGB,
    "openexr-images/AllHalfValues.exr": RGB,
    "openexr-images/BrightRingsNanInf.exr": RGB,
    "openexr-images/Garden.exr": {(0, "Y")},
    "openexr-images/multipart.0001.exr": RGB | {(4, letter) for letter in "RGB"},
    "openexr-images/singlepart.0001.exr": RGB | {(0, f"left.{letter}") for letter in "RGB"},
    "openexr-images/t07.exr": RGB,
    "openexr-images/t09.exr": RGB,
}


@pytest.mark.parametrize("name", KEPT)
def test_only_the_colour_changes(tmp_path, name):
    source, target = SAMPLES / name, tmp_path / "out.exr"
    told = quick(source, "-o", target, "--alpha", "keep").err
    assert ("without guides" in told) == ("cornell" not in name)
    assert changed_channels(source, target) == KEPT[name]
    parts = read_exr(target)
    assert all(np.isfinite(parts[part][1][channel]).all() for part, channel in KEPT[name])
    for (before, _), (after, _) in zip(read_exr(source), parts, strict=True):
        before.pop("type")  # implied in a single part
        if before.get("name") == "":
            del before["name"]
        assert {k: repr(after.get(k)) for k in before} == {k: repr(v) for k, v in before.items()}


@pytest.mark.parametrize(
    ("name", "change"), [("ColorCodedLevels.exr", "mipmap"), ("Rec709_YC.exr", "chroma")]
)
def test_a_layout_that_cannot_be_kept_is_named(tmp_path, name, change):
    assert change in quick(SAMPLES / "openexr-images" / name, "-o", tmp_path / name).err
    ((_, planes),) = read_exr(tmp_path / name)
    assert all(0 < planes[letter].mean() < 1 for letter in "RGB")


@pytest.mark.parametrize(
    "names",
    [
        ("cornell", "color.hdr", "albedo.hdr", "normal.hdr"),
        ("png", "RGBA.png", "albedo.png", "N.png"),
    ],
    ids=min,
)
def test_sets_of_three_files(tmp_path, names):
    color, albedo, normal = (SAMPLES / names[0] / name for name in names[1:])
    ran = quick(color, "--albedo-file", albedo, "--normal-file", normal, "-o", tmp_path)
    assert ran.reports[0]["warnings"] == []
    noisy, clean = read_picture(color).clip(0, 1), read_picture(tmp_path / color.name).clip(0, 1)
    grain = [np.abs(np.diff(image, axis=1)).mean() for image in (noisy, clean)]
    assert grain[1] < grain[0] / 5


def test_a_deep_image_is_refused(tmp_path):
    ran = quick(SAMPLES / "openexr-images/Trunks.exr", "-o", tmp_path, status=1)
    assert "deep image" in ran.errors[0]
