import re

import pytest
from support.files import blender_channels, channels, quell, quick, write_exr
from support.pictures import noisy_render

from denoise_core.network.catalogue import FOLDER


def rows(text):
    return {cells[0]: cells[1:] for cells in map(re.compile(" {2,}").split, text.splitlines())}


def test_an_image_shows_its_roles_and_its_record(tmp_path):
    source = write_exr(tmp_path / "a.exr", blender_channels(layer="bg.001"))
    table = rows(quell("inspect", source).out)
    assert "Layer bg.001" in table
    assert table["Combined"] == ["color", "R G B A", "float", "32x24+0+0"]
    assert table["Denoising Normal"][:2] == ["normal", "X Y Z"]
    quick(source, "--in-place")
    assert "Denoised by Quell: quality=fast" in quell("inspect", source).out


def test_unsettled_roles_still_get_the_table(tmp_path):
    color = noisy_render(4, 4)[0]
    source = write_exr(tmp_path / "a.exr", channels("one", color) | channels("two", color))
    ran = quell("inspect", source)
    assert (ran.status, len(ran.errors)) == (1, 1)
    assert {"one", "two"} < rows(ran.out).keys()
    assert rows(quell("inspect", source, "--color", "two").out)["two"][0] == "color"


@pytest.mark.parametrize("name", ["rt_hdr_alb_nrm", FOLDER / "rt_hdr_alb_nrm.tza"], ids=type)
def test_a_network_shows_shapes_and_flops(name):
    table = rows(quell("inspect", name, "--size", "1000x500").out)
    assert table["enc_conv0"][:5] == ["convolve", "input", "32 x 512 x 1008", "2,624", "2,592"]
    assert table["pool4"][-1] == "80 x 32 x 63"
    assert table["total"][1:] == ["125,406", f"{2 * 125_406 * 512 * 1008 / 1e9:.2f}"]


@pytest.mark.parametrize(
    ("name", "cause"), [("cut.tza", "TZA"), ("cut.exr", "no image"), ("rt_hrd", "rt_hdr_alb")]
)
def test_what_cannot_be_inspected(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    for junk in ("cut.tza", "cut.exr"):
        (tmp_path / junk).write_text("junk")
    ran = quell("inspect", name)
    assert ran.status == 1
    assert cause in ran.errors[0]
