"""`quell oidn` against the real `oidnDenoise`, on the same words."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support.files import quell, read_picture, write_picture
from support.pictures import noisy_render

from denoise_core.files.portable import read_portable, write_portable
from denoise_core.network.catalogue import FOLDER

PYOIDN = find_spec("pyoidn")
REAL = PYOIDN and next(Path(PYOIDN.origin).parent.glob("oidn/bin/oidnDenoise*"), None)
needs_real = pytest.mark.skipif(not REAL, reason="needs oidnDenoise from the pyoidn package")


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUELL_BACKEND", "cpu")
    color, albedo, normal = noisy_render(21, 35)
    broken = color.copy()
    broken[3, 4], broken[9, 9] = np.nan, -np.inf
    named = {"c": color, "a": albedo, "n": normal, "nan": broken}
    for name, image in (named | {"one": color[..., :1], "two": color[..., :2]}).items():
        for suffix in ("pfm", "phm"):
            write_portable(Path(f"{name}.{suffix}"), image)
    Path("scaled.pfm").write_bytes(Path("c.pfm").read_bytes().replace(b"-1.0\n", b"-0.25\n", 1))
    Path("w.tza").write_bytes((FOLDER / "rt_ldr_small.tza").read_bytes())


def both(words, suffix):
    """The exit status of each. They write `real` and `ours`."""
    words = [*words.split(), "--threads", "1", "-o"]
    real = subprocess.run([REAL, "-d", "cpu", *words, f"real.{suffix}"], capture_output=True)
    return real.returncode, quell("oidn", *words, f"ours.{suffix}").status


@needs_real
@pytest.mark.parametrize(
    "words",
    [
        "--hdr c.pfm --alb a.pfm --nrm n.pfm",
        "-hdr c.pfm -albedo a.pfm -normal n.pfm -cleanAux",
        "--ldr c.pfm --alb a.pfm -q b",
        "--ldr c.pfm --srgb -q fast",
        "--hdr nan.pfm --is 0.3 -q f",
        "--hdr one.pfm -q f",
        "--hdr two.pfm -q f",
        "--hdr scaled.pfm -w w.tza",
        "--alb a.pfm -q balanced",
        "--nrm n.pfm -q balanced",
        "-f RTLightmap --hdr c.pfm --alb a.pfm",
        "-f RTLightmap --dir n.pfm",
        "--hdr c.phm -t float -q f --affinity 0 --maxmem 0 --inplace --buffer host -n 2 -v 1",
        "--hdr c.phm --alb a.phm -q f",
        "--hdr c.pfm -t half -q f",
    ],
)
def test_the_same_result(words):
    half = "half" in words or ("phm" in words and "float" not in words)
    suffix = "phm" if half else "pfm"
    assert both(words, suffix) == (0, 0)
    real, ours = Path(f"real.{suffix}"), Path(f"ours.{suffix}")
    assert ours.read_bytes().split(b"\n")[:3] == real.read_bytes().split(b"\n")[:3]
    tolerance = 2e-3 if half else 2e-4
    np.testing.assert_allclose(read_portable(ours), read_portable(real), tolerance, 2e-5)


@needs_real
def test_the_same_ppm():
    assert both("--ldr c.pfm -q f", "ppm") == (0, 0)
    real, ours = (read_picture(f"{name}.ppm", "uint8").astype(int) for name in ("real", "ours"))
    assert np.abs(real - ours).mean() < 0.01


@needs_real
@pytest.mark.parametrize(
    "words",
    [
        "",
        "--hdr c.pfm --srgb",
        "--hdr c.pfm --nrm n.pfm",
        "--alb a.pfm --nrm n.pfm",
        "--nrm n.pfm --srgb",
        "--hdr gone.pfm",
        "--hdr c.pfm -w c.pfm",
        "--hdr c.pfm -q great",
    ],
)
def test_the_same_refusals(words):
    assert all(both(words, "pfm"))
    assert not Path("ours.pfm").exists()


@needs_real
def test_a_reference_is_checked():
    both("--hdr c.pfm -q f", "pfm")
    Path("real.pfm").rename("right.pfm")
    assert both("--hdr c.pfm -q f -r right.pfm", "pfm") == (0, 0)
    assert both("--hdr c.pfm -q f -r c.pfm", "pfm") == (1, 1)


def test_other_formats_keep_their_rows_top_down():
    write_picture(Path("c.exr"), noisy_render(21, 35)[0])
    for suffix in ("exr", "pfm"):
        assert quell("oidn", "--hdr", f"c.{suffix}", "-q", "f", "-o", f"o.{suffix}").status == 0
    np.testing.assert_array_equal(read_picture("o.exr"), read_picture("o.pfm"))


@pytest.mark.parametrize(
    "data", [b"", b"P6\n1 1\n255\n", b"PF\n0 0\n-1\n", b"PF\n60000 60000\n-1\n1234"]
)
def test_a_bad_float_map(data):
    Path("bad.pfm").write_bytes(data)
    assert "Cannot read bad.pfm" in quell("oidn", "--hdr", "bad.pfm", "-o", "o.pfm").errors[0]
