"""Denoising Cryptomatte, on real hair and motion blur."""

import bpy
import numpy as np
import pytest

from benchmarks.quality import renders, scenes
from denoise_core.cli import main
from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes
from denoise_core.filter.regions import spread


@pytest.fixture(autouse=True)
def _preferences_come_back(quell):
    """The benchmark's scenes start from factory settings, which disable the add-on."""
    name = quell().__name__
    yield
    bpy.ops.wm.read_factory_settings()
    bpy.ops.preferences.addon_enable(module=name)


def matte_of(path):
    passes = read_passes(path)["ViewLayer", ""]
    matte = np.dstack([passes[f"CryptoObject0{rank}"] for rank in range(3)])
    return matte.view(np.uint32)[..., ::2], matte[..., 1::2], passes["Combined"][..., 3]


@pytest.mark.once
@pytest.mark.parametrize(("build", "alpha"), [(scenes.creature, "keep"), (scenes.fluff, "denoise")])
def test_coverage_gets_cleaner_and_stays_a_cryptomatte(tmp_path, build, alpha):
    scene = build()
    scene.cycles.max_bounces, scene.view_layers[0].use_pass_cryptomatte_object = 0, True
    noisy, truth, clean = (tmp_path / f"{name}.exr" for name in ("noisy", "truth", "clean"))
    for path, samples in (noisy, 8), (truth, 128):
        renders.render(scene, path, samples, (128, 80), denoise=False)
    flags = ["--mattes", "denoise", "--alpha", alpha]
    assert main(["denoise", str(noisy), "-o", str(clean), *flags]) == 0

    def error(path):
        pairs = matte_of(path)[:2], matte_of(truth)[:2]
        planes = [
            [(c * (ids == each)).sum(2) for each in np.unique(pairs[1][0])] for ids, c in pairs
        ]
        return np.sqrt(np.mean(np.square(np.subtract(*planes))))

    assert error(clean) < 0.7 * error(noisy)
    ids, coverage, opacity = matte_of(clean)
    assert set(ids.ravel()) <= set(matte_of(noisy)[0].ravel())
    assert (np.diff(coverage) <= 0).all()
    _, traced, before = matte_of(noisy)
    clear = ~spread(np.abs(traced.sum(axis=2) - before) > 1e-4, 1)  # of mist
    np.testing.assert_allclose(coverage.sum(axis=2)[clear], opacity[clear], atol=1e-4)
    # In a volume, Blender 5's own coverage can exceed the alpha.
    assert (coverage.sum(axis=2) < np.maximum(opacity, traced.sum(axis=2)) + 1e-4).all()
    before, after = (
        {
            each.name: each.value
            for each in read_header(path).specs[0].extra_attribs
            if "crypto" in each.name
        }
        for path in (noisy, clean)
    )
    assert before == after != {}
