"""Pictures for the eye: colour spaces, view transforms, movies and contact sheets."""

import numpy as np
import pytest
from support.files import channels, contents, quell, quick, read_picture, write_exr, write_shot
from support.reviews import check_review, flat, write_versions

from denoise_core.files import atomic
from denoise_core.files.encoding import linear_to_srgb, srgb_to_linear

AP1 = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
NEWER_CONFIG = """ocio_profile_version: 2.5
search_path: "icc:luts"
roles: {default: lin_rec709}
displays:
  sRGB:
    - !<View> {name: Half, colorspace: half}
colorspaces:
  - !<ColorSpace>
    name: lin_rec709
  - !<ColorSpace>
    name: half
    interchange:
      icc_profile_name: half.icc
    from_scene_reference: !<FileTransform> {src: half.spimtx}
"""


def as_png(source, *words, suffix=".png"):
    target = source.with_suffix(suffix)
    quick(source, "-o", target, "--strength", 0, *words)
    return read_picture(target)


@pytest.mark.parametrize("header", [{"chromaticities": AP1}, {"colorInteropID": "lin_ap1_scene"}])
def test_acescg_is_converted(tmp_path, header):
    source, in_rec_709 = (
        flat(tmp_path / "a.exr", (0.5, 0.1, 0.1), **header),
        (0.782, 0.0479, 0.0904),
    )
    np.testing.assert_allclose(
        as_png(source)[0, 0], linear_to_srgb(np.array(in_rec_709)), atol=1e-3
    )
    np.testing.assert_allclose(as_png(source, suffix=".tif")[0, 0], in_rec_709, atol=1e-3)


@pytest.mark.parametrize(
    ("space", "linear"),
    [
        ("srgb_ap1_scene", (0.3579, -0.0165, 0.0051)),
        ("srgb_rec709_display", srgb_to_linear(np.array([0.5, 0.1, 0.1]))),
        ("g24_rec709_display", np.array([0.5, 0.1, 0.1]) ** 2.4),
        ("lin_rec709_scene", (0.5, 0.1, 0.1)),
    ],
)
def test_a_space_with_a_curve_does_not_pass_for_linear(tmp_path, space, linear):
    source = flat(tmp_path / "a.exr", (0.5, 0.1, 0.1), colorInteropID=space)
    np.testing.assert_allclose(as_png(source, suffix=".tif")[0, 0], linear, atol=1e-3)


def test_a_configuration_that_is_newer_than_the_library_is_read(tmp_path, monkeypatch):
    (tmp_path / "luts").mkdir()
    (tmp_path / "luts/half.spimtx").write_text("0.5 0 0 0\n0 0.5 0 0\n0 0 0.5 0\n")
    (tmp_path / "config.ocio").write_text(NEWER_CONFIG)
    monkeypatch.setenv("OCIO", str(tmp_path / "config.ocio"))
    shown = as_png(flat(tmp_path / "a.exr", 0.8), "--view", "Half")
    np.testing.assert_allclose(shown, 0.4, atol=1e-3)


def test_a_view_transform_is_blenders(tmp_path):
    bpy = pytest.importorskip("bpy")
    source, scene = flat(tmp_path / "a.exr", (4, 0.5, 0.1)), bpy.data.scenes.new("View")
    scene.view_settings.view_transform, scene.render.dither_intensity = "AgX", 0
    bpy.data.images.load(str(source)).save_render(str(tmp_path / "theirs.png"), scene=scene)
    bpy.data.scenes.remove(scene)
    theirs = read_picture(tmp_path / "theirs.png")[..., :3]
    np.testing.assert_allclose(as_png(source, "--view", "agx"), theirs, atol=1.5 / 255)
    assert "Filmic" in quick(source, "-o", tmp_path / "b.png", "--view", "x", status=2).errors[0]
    assert "PNG and JPEG" in quick(source, "--view", "AgX", status=2).errors[0]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_cropped_frame_comes_out_in_its_display_window(tmp_path, suffix):
    windows = {"dataWindow": ((5, -2), (8, 3)), "displayWindow": ((0, 0), (15, 9))}
    header = {name: tuple(map(np.int32, box)) for name, box in windows.items()}
    lit = as_png(flat(tmp_path / "a.exr", 1, (6, 4), **header), suffix=suffix)[..., 0] > 0.5
    assert lit.shape == (10, 16)
    assert lit[:4, 5:9].all()
    assert lit.sum() == 16


@pytest.fixture
def versions(tmp_path):
    return write_versions(tmp_path)


@pytest.mark.parametrize(("words", "width"), [((), 126), (("--wipe",), 64)])
def test_a_movie_shows_both_versions_in_order(tmp_path, versions, words, width):
    movie = tmp_path / "review.mp4"
    assert quell("review", *versions, "-o", movie, "--fps", 25, *words).status == 0
    check_review(movie, width)


def test_a_contact_sheet_has_each_frame_with_its_number(tmp_path, versions):
    assert (
        quell("review", versions[1], "-o", tmp_path / "sheet.png", "--frames", "9-12").status == 0
    )
    sheet = read_picture(tmp_path / "sheet.png")
    assert sheet.shape == (2 * 48, 2 * 65, 3)
    cells = [cell for row in np.split(sheet, 2) for cell in np.split(row, 2, axis=1)]
    assert len({cell.tobytes() for cell in cells}) == 4  # The pictures themselves are all alike.


def test_missing_frames_fail_and_the_rest_is_shown(tmp_path, versions):
    (versions[1] / "t10.exr").unlink()
    ran = quell("review", *versions, "-o", tmp_path / "a.png", "--frames", "9..14")
    assert ran.status == 1
    assert ran.errors[0].endswith(": 10, 13, 14.")
    assert "Saved 3 frames" in ran.err


def test_the_composite_is_shown_and_named(tmp_path):
    grey = np.full((40, 40, 3), 0.2, np.float32)
    layers = channels("A.Combined", grey * 0) | channels("Composite.Combined", grey)
    source, sheet = write_exr(tmp_path / "a.exr", layers), tmp_path / "a.png"
    assert "of Composite.Combined" in quell("review", source, "-o", sheet).err
    np.testing.assert_allclose(read_picture(sheet)[5, 5], linear_to_srgb(grey[0, 0]), atol=0.01)
    assert "of A.Combined" in quell("review", source, "-o", sheet, "--color", "A.Combined").err


@pytest.mark.parametrize("name", ["a.mov", "a.mkv", "a.png", "a.jpg"])
def test_only_an_earlier_review_is_replaced(tmp_path, versions, name):
    (tmp_path / name).write_text("the final cut")
    words = "review", *versions, "-o", tmp_path / name, "--fps", 25
    assert [quell(*words, *more).status for more in ([], ["--overwrite"], [])] == [2, 0, 0]
    if ".m" in name:
        check_review(tmp_path / name, 126)


def test_what_a_killed_review_left_is_removed(tmp_path, versions, monkeypatch):
    monkeypatch.setattr(atomic, "_LIVELY_SECONDS", 0)
    with atomic.replacing(tmp_path / "a.mp4") as partial:
        pass
    partial.write_text("half a movie")
    assert quell("review", versions[0], "-o", tmp_path / "a.mp4").status == 0
    assert list(contents(tmp_path)) == ["a.mp4"]


def test_what_cannot_be_reviewed_is_named(tmp_path, versions):
    movie = tmp_path / "review.mp4"
    assert "quell review" in quick(versions[0], "-o", movie, status=2).errors[0]
    assert "two versions" in quell("review", versions[0], "-o", movie, "--wipe").errors[0]
    assert "neither a movie" in quell("review", versions[0], "-o", tmp_path / "a.exr").errors[0]
    (versions[0] / "s.0010.exr").write_text("cut")
    assert "s.0010.exr" in quell("review", versions[0], "-o", movie).errors[0]
    assert not list(tmp_path.glob("*.*"))


def test_the_check_names_frames_that_are_missing_noisy_damaged_or_made_otherwise(tmp_path):
    noisy, shot = write_shot(tmp_path / "in", range(1, 11)), tmp_path / "shot"
    quick(tmp_path / "in", "-o", shot)
    assert quell("review", shot).status == 0
    assert "Missing: frames 11..12." in quell("review", shot, "--frames", "1-12").err

    quick(tmp_path / "in", "-o", shot, "--frames", "7-8", "--strength", 0.5)
    (shot / "shot_0002.exr").unlink()
    (shot / "shot_0004.exr").write_bytes(noisy[3].read_bytes())
    (shot / "shot_0010.exr").write_bytes(noisy[9].read_bytes()[:-50])
    ran = quell("review", shot)
    missing, damaged, *rest = (line.removeprefix("quell: error: ") for line in ran.errors)
    assert (ran.status, missing) == (1, "Missing: frame 2.")
    assert "shot_0010.exr: it is truncated" in damaged
    assert rest == [
        "Not denoised by Quell: frame 4.",
        "Other settings in frames 7..8: strength 0.5, not 1.0.",
    ]
    ran = quell("review", shot, "--frames", "3-9", "-o", tmp_path / "sheet.png")
    assert (ran.status, ran.err.count("quell: warning")) == (0, 2)
