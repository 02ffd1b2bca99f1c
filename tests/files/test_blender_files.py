"""Files as the installed Blender really saves them."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support.files import changed_channels, expected, quick, read_exr

pytestmark = pytest.mark.skipif(not find_spec("bpy"), reason="needs the bpy module")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blender")
    script = Path(__file__).with_name("blender_outputs.py")
    subprocess.run([sys.executable, script, folder], check=True, timeout=300)
    return folder


def in_view(path, view):
    """Gives a pass by its name. Blender 4 has the view in the channel's name, 5 in the part's."""
    planes = {
        name.replace(f".{view}.", "."): plane
        for header, part in read_exr(path)
        for name, plane in part.items()
        if header.get("view") == view or f".{view}." in name
    }
    return lambda name, letters="RGB": np.dstack([planes[f"{name}.{each}"] for each in letters])


@pytest.mark.parametrize(
    ("name", "pictures"),
    [
        (
            "render.exr",
            [("ViewLayer.", "Combined", "Combined"), ("set.001.", "Combined", "Noisy Image")],
        ),
        ("node0001.exr", [("", "Image", "Image")]),
    ],
)
def test_every_layer_and_view(saved, tmp_path, name, pictures):
    quick(saved / name, "-o", tmp_path)
    assert len(changed_channels(saved / name, tmp_path / name)) == 2 * 3 * len(pictures)
    for view in ("left", "right"):
        before, after = in_view(saved / name, view), in_view(tmp_path / name, view)
        for layer, color, noisy in pictures:
            guides = before(f"{layer}Denoising Albedo"), before(f"{layer}Denoising Normal", "XYZ")
            clean = expected(before(layer + noisy), *guides)
            np.testing.assert_array_equal(after(layer + color), clean)


def test_all_passes_come_back_under_their_names_and_add_up(saved, tmp_path):
    source, target = saved / "render.exr", tmp_path / "render.exr"
    quick(source, "-o", target, "--passes", "all")
    changed = {name.split(".")[1] for _, name in changed_channels(source, target) if "View" in name}
    short = "DiffDir" in changed
    assert {"Combined_key", "Combined_sky", "DiffDir" if short else "Diffuse Direct"} < changed
    assert not [name for name in changed if name.startswith(("Crypto", "De", "Vector"))]

    read = in_view(target, "right")
    lobes = ["Diff", "Gloss"] if short else ["Diffuse ", "Glossy "]
    steps = ["Dir", "Ind", "Col"] if short else ["Direct", "Indirect", "Color"]
    total = sum(
        read(f"ViewLayer.{n}") for n in (["Emit", "Env"] if short else ["Emission", "Environment"])
    )
    for lobe in lobes:
        direct, indirect, color = (read(f"ViewLayer.{lobe}{step}") for step in steps)
        total += (direct + indirect) * color
    groups = read("ViewLayer.Combined_key") + read("ViewLayer.Combined_sky")
    for rebuilt in (total, groups):
        np.testing.assert_allclose(rebuilt, read("ViewLayer.Combined"), rtol=1e-4, atol=1e-5)


def test_a_named_pass_need_be_in_one_layer_only(saved, tmp_path):
    ran = quick(saved / "render.exr", "-o", tmp_path, "--passes", "Combined_key")
    assert "ViewLayer.Combined_key.left" in ran.reports[0]["passes"]
    ran = quick(saved / "render.exr", "-o", tmp_path / "bad", "--passes", "fill", status=1)
    assert "Combined_sky" in ran.errors[0]
    assert not (tmp_path / "bad").exists()
