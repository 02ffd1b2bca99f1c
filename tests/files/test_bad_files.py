"""Each bad input gets one message and a non-zero status, and leaves the files as they were."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from support.files import (
    ENVIRONMENT,
    blender_channels,
    channels,
    contents,
    quick,
    write_exr,
    write_picture,
)
from support.pictures import noisy_render

from denoise_core.errors import enough_memory
from denoise_core.network.catalogue import FOLDER

COLOR, ALBEDO, NORMAL = noisy_render(64, 48)


def refusal(folder, *words):
    before = contents(folder)
    (message,) = quick(*words, status=1).errors
    assert contents(folder) == before
    assert not list(folder.glob("denoised/*"))
    return message


@pytest.mark.parametrize("suffix", ["exr", "png", "tif", "jpg", "hdr", "pfm"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.97])
def test_a_truncated_file(tmp_path, suffix, kept):
    pixels = (COLOR.clip(0, 1) * 255).astype(np.uint8) if suffix in "png jpg" else COLOR
    path = write_picture(tmp_path / f"a.{suffix}", pixels)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert f"Cannot read {path}" in refusal(tmp_path, path)


def test_damage_in_the_middle(tmp_path):
    path = write_exr(tmp_path / "a.exr", blender_channels(size=(64, 48)))
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 8 : len(data) * 3 // 8 + 500] = bytes(500)
    path.write_bytes(data)
    assert "damaged" in refusal(tmp_path, path)


def test_a_file_that_is_no_image(tmp_path):
    (tmp_path / "a.exr").write_text("Render failed: out of memory\n" * 50)
    assert "no image" in refusal(tmp_path, tmp_path / "a.exr")


def test_a_file_that_is_not_there(tmp_path):
    assert "There is no file" in refusal(tmp_path, tmp_path / "a.exr")
    assert "has no images" in refusal(tmp_path, tmp_path)


def test_bad_guides(tmp_path):
    color, normal = (
        write_picture(tmp_path / "c.exr", COLOR),
        write_picture(tmp_path / "n.exr", NORMAL),
    )
    small = write_picture(tmp_path / "a.exr", ALBEDO[:30])
    assert "48 x 30" in refusal(tmp_path, color, "--albedo-file", small)
    assert "needs an albedo" in refusal(tmp_path, color, "--normal-file", normal)
    assert "gone.exr" in refusal(tmp_path, color, "--albedo-file", tmp_path / "gone.exr")
    both = write_exr(tmp_path / "both.exr", channels("", COLOR) | channels("N", NORMAL))
    assert "needs an albedo" in refusal(tmp_path, both, "--normal", "N")


@pytest.mark.parametrize(
    "data", [(FOLDER / "rt_hdr_small.tza").read_bytes()[:9999], b"PK\3\4"], ids=len
)
def test_bad_weights_get_one_message_for_a_whole_shot(tmp_path, data):
    (tmp_path / "w.tza").write_bytes(data)
    for name in ("a1.exr", "a2.exr"):
        write_picture(tmp_path / name, COLOR)
    assert "w.tza" in refusal(tmp_path, tmp_path, "--weights", tmp_path / "w.tza")


def claiming_exr(path, width, height, count=3):
    planes = {f"c{index}": np.zeros((1, 1), np.float32) for index in range(count)}
    data = write_exr(path, planes).read_bytes()
    mark = b"dataWindow\0box2i\0\x10\0\0\0"
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    path.write_bytes(data.replace(mark + bytes(16), mark + window) + bytes(40_000))
    return path


def claiming_png(path, width, height):
    data = write_picture(path, np.zeros((1, 1, 4), np.uint16)).read_bytes()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    return path


def test_the_limits_are_named(tmp_path):
    assert "65536" in refusal(tmp_path, claiming_exr(tmp_path / "wide.exr", 65_537, 1))
    assert "1024" in refusal(tmp_path, claiming_exr(tmp_path / "many.exr", 1, 1, 1025))
    assert "Cannot read" in refusal(tmp_path, claiming_exr(tmp_path / "empty.exr", 0, 0))


def test_the_stated_sizes_are_taken(tmp_path):
    planes = {f"c{index}": np.zeros((2, 2), np.float16) for index in range(1021)}
    quick(write_exr(tmp_path / "many.exr", planes | channels("", COLOR[:2, :2])))
    quick(write_exr(tmp_path / "wide.exr", channels("", np.ones((1, 32_768, 3), np.float16))))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_headers_that_claim_much_cost_little_memory(tmp_path):
    claiming_exr(tmp_path / "a.exr", 2_000_000, 2_000_000)
    claiming_exr(tmp_path / "b.exr", 20_000, 20_000)
    claiming_exr(tmp_path / "c.exr", 65_536, 64, 1000)
    claiming_png(tmp_path / "d.png", 30_000, 30_000)
    (tmp_path / "e.pfm").write_bytes(b"PF\n30000 30000\n-1.0\n" + bytes(99))
    (tmp_path / "f.hdr").write_bytes(
        b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 30000 +X 30000\n123"
    )
    jpeg = write_picture(tmp_path / "g.jpg", np.zeros((17, 19, 3), np.uint8))
    jpeg.write_bytes(jpeg.read_bytes().replace(struct.pack(">HH", 17, 19), b"\x75\x30" * 2))
    script = (
        "import sys; from denoise_core.cli import main; main(['denoise', sys.argv[1]]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = [sys.executable, "-c", script, tmp_path]
    ran = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert ran.stderr.count("quell: error: Cannot read") == 7
    assert int(ran.stdout) < 500_000


def test_words_in_a_path_are_not_taken_for_a_lack_of_memory(tmp_path):
    with pytest.raises(FileNotFoundError), enough_memory():
        (tmp_path / "allocated" / "out of memory.exr").read_bytes()
