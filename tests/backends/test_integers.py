"""`cpu16` against `cpu`: accuracy, overflow, and when `auto` takes it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import aligned_network
from support.pictures import noisy_render, psnr

from denoise_core import Denoiser, QuellError
from denoise_core.backends.cpu import integers
from denoise_core.backends.protocol import Encoding, Transfer
from denoise_core.backends.selection.choice import create_backend
from denoise_core.files.passes import read_passes
from denoise_core.network.catalogue import load_variant, variants
from denoise_core.options import Options

pytestmark = pytest.mark.skipif(not integers._usable(), reason="needs x86-64 with AVX2")
EXAMPLE = Path(__file__).parents[2] / "examples" / "noisy.exr"


def both(network, encoding, sources):
    results = np.empty((2, *sources[0].shape), np.float32)
    for name, result in zip(("cpu16", "cpu"), results, strict=True):
        backend = create_backend(name, Options(threads=1))
        backend.run(network, encoding, sources, result, (0, 0), lambda done: None)
    return results


@pytest.fixture(scope="module")
def renders():
    (passes,) = read_passes(EXAMPLE).values()
    names = ("Combined", "Denoising Albedo", "Denoising Normal")
    real = [np.float32(passes[name][100:164, 100:196, :3]) for name in names]
    spiky = [each.copy() for each in real]
    spiky[0][::7, ::11], spiky[0][20:40, 30:60] = 6e4, 0
    spiky[0][44:, :30] *= 3000
    return {"real": real, "spiky": spiky}


@pytest.mark.parametrize("name", variants())
def test_every_variant_stays_70_decibels_from_floats(name, renders):
    network = load_variant(name)
    transfer = Transfer.LOG if "lightmap_hdr" in name else Transfer.PU
    encoding = Encoding(transfer, hdr=True) if "hdr" in name else Encoding(Transfer.SRGB)
    for sources in renders.values():
        assert psnr(*both(network, encoding, sources[: network.inputs // 3])) >= 70


@settings(max_examples=40)
@given(st.integers(1, 300), st.integers(-12, 12), st.integers(-12, 12), st.booleans())
def test_no_sum_overflows_where_inputs_and_weights_point_the_same_way(width, inner, weight, spiky):
    """That is the worst case of Cauchy and Schwarz. An overflow would be off by the whole value."""
    sources = noisy_render(12, 30)
    if spiky:
        sources[0][::5, ::3] = 1e5
    network = aligned_network(width, 10.0**inner, 10.0**weight)
    ours, expected = both(network, Encoding(Transfer.LINEAR, hdr=True), sources)
    assert np.abs(ours - expected).max() < 0.02 * expected.max()


def test_auto_takes_it_only_where_it_is_faster(monkeypatch):
    assert Denoiser(instruction_set="avx2").backend == "cpu16"
    assert Denoiser(instruction_set="portable").backend == "cpu"
    with pytest.raises(QuellError, match="no faster than floats with portable"):
        Denoiser(backend="cpu16", instruction_set="portable")
    monkeypatch.setattr(integers, "has_vnni", lambda bits: False)
    if "avx512" in integers.instruction_sets():
        assert Denoiser().backend == "cpu"
        assert Denoiser(backend="cpu16").backend == "cpu16"
