"""An output is its input but for the denoised passes, as OpenEXR's own library reads the two."""

import json

import numpy as np
import OpenEXR
import pytest
from support.files import (
    blender_channels,
    changed_channels,
    channels,
    quick,
    read_exr,
    read_pass,
    write_exr,
)

from denoise_core.monitor import REGION_WARNING

COMBINED = {(0, f"ViewLayer.Combined.{letter}") for letter in "RGB"}


def awkward_data(size=(24, 32)):
    """Random bits of every type, NaNs of all kinds among them."""
    bits = np.random.default_rng(0).integers(0, 2**32, (4, *size), np.uint32)
    bits[1, 0, :2] = 0x7F800001, 0xFFC00123
    halves = bits[2].astype(np.uint16)
    halves[0, :2] = 0x7C01, 0xFE23
    return {
        "id": bits[0],
        "ViewLayer.CryptoObject00.r": bits[1].view(np.float32),
        "ViewLayer.Mist.Z": halves.view(np.float16),
        "other.id": bits[3],
    }


def tiles(side):
    description = OpenEXR.TileDescription()
    description.xSize = description.ySize = side
    return {"type": OpenEXR.tiledimage, "tiles": description}


STORAGES = {
    "zip": {},
    "none": {"compression": OpenEXR.NO_COMPRESSION},
    "rle": {"compression": OpenEXR.RLE_COMPRESSION},
    "piz": {"compression": OpenEXR.PIZ_COMPRESSION},
    "tiled": tiles(10),
    "bottom first": {"lineOrder": OpenEXR.DECREASING_Y},
}


@pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)
@pytest.mark.parametrize("multipart", [False, True])
def test_other_channels_and_attributes_come_back_exactly(tmp_path, storage, multipart):
    attributes = storage | {
        "cryptomatte/1a2b/manifest": '{"куб": "a8fce865"}',
        "owner": "A studio",
        "samples": 8,
        "pixelAspectRatio": 2.0,
        "chromaticities": (0.71, 0.29, 0.16, 0.83, 0.12, 0.04, 0.32, 0.33),
        "worldToCamera": np.arange(16, dtype=np.float32).reshape(4, 4),
        "cameraTransform": np.eye(4, dtype=np.float32),
        "a name of more than thirty-one letters": "",
        "preview": OpenEXR.PreviewImage(2, 3),
        "dataWindow": (np.array([-5, 7], np.int32), np.array([26, 30], np.int32)),
        "displayWindow": (np.array([0, 0], np.int32), np.array([63, 47], np.int32)),
    }
    parts = [blender_channels() | awkward_data()]
    if multipart:
        alone = {"id": awkward_data()["id"]}
        parts = [
            (part, {"name": f"part{i}"}) for i, part in enumerate([*parts, alone, awkward_data()])
        ]
    source, target = write_exr(tmp_path / "in.exr", *parts, header=attributes), tmp_path / "out.exr"
    assert quick(source, "-o", target).reports[0]["warnings"] == [REGION_WARNING]
    assert changed_channels(source, target) == COMBINED
    for (before, _), (after, _) in zip(read_exr(source), read_exr(target), strict=True):
        assert after.keys() - before.keys() <= {"quell/denoised", "capDate"}
        before.pop("type")  # implied in a single part
        assert {k: repr(after.get(k)) for k in before} == {k: repr(v) for k, v in before.items()}


@pytest.mark.parametrize("name", ["DWAA", "DWAB", "B44", "PXR24"])
def test_lossy_compression_is_not_applied_twice(tmp_path, name):
    planes = {name: plane.astype(np.float16) for name, plane in blender_channels().items()}
    header = {"compression": getattr(OpenEXR, f"{name}_COMPRESSION")}
    source = write_exr(tmp_path / "in.exr", planes, header=header)
    assert name in quick(source, "-o", tmp_path / "out.exr").reports[0]["warnings"][0]
    assert changed_channels(source, tmp_path / "out.exr") == COMBINED


def test_tiled_beside_untiled_parts(tmp_path):
    parts = (blender_channels(), {"name": "a"}), (awkward_data(), {"name": "b", **tiles(16)})
    source = write_exr(tmp_path / "in.exr", *parts)
    assert "no tiles" in quick(source, "-o", tmp_path / "out.exr").err
    assert changed_channels(source, tmp_path / "out.exr") == COMBINED


@pytest.mark.parametrize("beside", [{}, {"Z": np.ones((24, 32), np.float32)}])
def test_the_brightest_halves_do_not_overflow(tmp_path, beside):
    planes = channels("", np.full((24, 32, 3), 65504, np.float16)) | beside
    quick(write_exr(tmp_path / "in.exr", planes))
    assert read_pass(tmp_path / "denoised/in.exr", "").max() == 65504


def test_the_record_keeps_a_second_run_from_denoising_again(tmp_path):
    once, twice = tmp_path / "once.exr", tmp_path / "twice.exr"
    quick(write_exr(tmp_path / "in.exr", blender_channels()), "-o", once)
    record = json.loads(read_exr(once)[0][0]["quell/denoised"])
    assert record["replaced"] == ["ViewLayer.Combined"]
    assert record["options"]["quality"] == "fast"

    assert quick(once, "-o", twice).reports[0]["status"] == "skipped"
    assert twice.read_bytes() == once.read_bytes()
    assert "other passes" in quick(once, "--passes", "all", status=1).errors[0]
    quick(once, "-o", twice, "--again")
    assert changed_channels(once, twice) == COMBINED
