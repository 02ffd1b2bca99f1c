"""Every variant against Open Image Denoise itself."""

import numpy as np
import pytest
from support.pictures import error, noisy_render

from denoise_core import denoise
from denoise_core.backends.reference.pixels import exposure
from denoise_core.diagnostics.peer import buffer_of, filter_of, open_peer
from denoise_core.filter import recipes
from denoise_core.filter.runner import Runner
from denoise_core.monitor import QUIET
from denoise_core.network.catalogue import variants
from denoise_core.options import Options

pytest.importorskip("pyoidn")

SIZES = [(1, 1), (3, 19), (35, 22)]


def run_oidn(images, **settings):
    """One filter on the CPU. Images and settings go by OIDN's names."""
    arrays = {name: np.array(image, np.float32, order="C") for name, image in images.items()}
    arrays["output"] = output = np.empty_like(next(iter(arrays.values())))
    device = open_peer("cpu", Options())
    buffers = {name: buffer_of(device, array) for name, array in arrays.items()}
    filter_of(device, buffers, output.shape, **settings).execute()
    return output


def job_for(variant):
    """The passes, Quell's options and OIDN's settings that should each select the variant."""
    words = variant.split("_")
    quality = {"large": "high", "small": "fast"}.get(words[-1], "balanced")
    if words[0] == "rtlightmap":
        directional = words[1] == "dir"
        options = Options(lightmap="directional" if directional else "hdr")
        return ["color"], options, {"kind": "RTLightmap", "directional": directional}
    if words[1] in ("alb", "nrm"):
        return ["albedo" if words[1] == "alb" else "normal"], Options(quality), {"quality": quality}
    hdr, clean = "hdr" in words, "calb" in words
    passes = ["color", "albedo", "normal"][: 1 + ("alb" in variant) + ("nrm" in variant)]
    options = Options(quality, prefilter="none" if clean else "fast", hdr=hdr)
    return passes, options, {"quality": quality, "hdr": hdr, "cleanAux": clean}


@pytest.fixture(scope="module")
def runners():
    return [Runner(Options(backend=name)) for name in ("reference", "cpu")]


@pytest.mark.parametrize("variant", variants())
def test_every_variant(runners, variant):
    passes, options, settings = job_for(variant)
    for size in SIZES:
        render = dict(zip(("color", "albedo", "normal"), noisy_render(*size), strict=True))
        if options.lightmap == "directional":
            render["color"] -= 0.5
        images = {name: render[name] for name in passes}
        expected = run_oidn(images, **settings)
        for runner in runners:
            if passes[0] == "color":
                recipe = recipes.color_recipe(runner, options, len(passes) - 1)
            else:
                recipe = getattr(recipes, f"{passes[0]}_recipe")(runner, options)
            assert recipe.network.name == variant
            ours = recipe.apply(runner, list(images.values()), QUIET)
            scale = exposure(render["color"]) if recipe.encoding.hdr else 1
            assert error(ours, expected, scale, recipe.encoding.signed) <= 2e-4


@pytest.mark.parametrize("quality", ["fast", "balanced", "high"])
def test_accurate_prefiltering(quality):
    color, albedo, normal = noisy_render(41, 30)
    guides = {"albedo": albedo, "normal": normal}
    clean = {name: run_oidn({name: guide}, quality=quality) for name, guide in guides.items()}
    expected = run_oidn({"color": color, **clean}, hdr=True, cleanAux=True, quality=quality)
    ours = denoise(color, albedo, normal, quality=quality, backend="cpu")
    assert error(ours, expected, exposure(color)) <= 2e-4


@pytest.mark.parametrize(
    ("options", "settings", "channels"),
    [
        ({"srgb": True}, {"srgb": True}, 3),
        ({"input_scale": 4}, {"hdr": True, "inputScale": 4.0}, 3),
        ({"hdr": False, "input_scale": 0.25}, {"inputScale": 0.25}, 3),
        ({}, {"hdr": True}, 1),
    ],
)
def test_other_encodings(options, settings, channels):
    color = noisy_render(21, 30)[0][..., :channels]
    expected = run_oidn({"color": color}, quality="fast", **settings)
    ours = denoise(color, quality="fast", backend="cpu", **options)
    assert error(ours, expected) <= 2e-4
    assert np.ptp(expected) > 0.1
