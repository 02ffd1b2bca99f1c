"""Cycles' own light passes, saved and denoised from the command line, still add up."""

import bpy
import numpy as np
import pytest

from denoise_core import cli
from denoise_core.files.passes import read_passes
from denoise_core.passes.names import canonical

LOBES = ("diffuse", "glossy", "transmission")


def load(path):
    (passes,) = read_passes(path).values()
    return {canonical(name): np.float64(image[..., :3]) for name, image in passes.items()}


@pytest.mark.parametrize(
    ("depth", "transparent", "tolerance"), [("32", False, 1e-4), ("16", True, 3 * 2**-11)]
)
def test_both_sums_hold(scene, tmp_path, capsys, depth, transparent, tolerance):
    shader = bpy.data.materials["Material"].node_tree.nodes["Principled BSDF"].inputs
    shader["Transmission Weight"].default_value = 0.5
    shader["Emission Strength"].default_value = 0.1
    layer = scene.view_layers[0]
    for lobe in LOBES:
        for step in ("direct", "indirect", "color"):
            setattr(layer, f"use_pass_{lobe}_{step}", True)
    layer.use_pass_emit = layer.use_pass_environment = layer.use_pass_z = True
    layer.cycles.denoising_store_passes = True
    lit = {"lamp": bpy.data.objects["Light"], "cube": bpy.data.objects["Cube"], "sky": scene.world}
    for group, source in lit.items():
        source.lightgroup = layer.lightgroups.add(name=group).name
    scene.render.film_transparent = transparent
    scene.render.image_settings.color_depth = depth
    scene.render.filepath = str(tmp_path / "shot.exr")
    bpy.ops.render.render(write_still=True)

    arguments = ["--passes", "all", "--alpha", "denoise", "--quality", "fast"]
    assert cli.main(["denoise", scene.render.filepath, *arguments]) == 0
    assert "one by one" not in capsys.readouterr().err
    noisy, clean = load(tmp_path / "shot.exr"), load(tmp_path / "denoised" / "shot.exr")
    groups = sum(clean[f"combined{group}"] for group in lit)
    lights = clean["emission"] + clean["environment"]
    # Both show the sky even where the film hides it.
    whole = clean["combined"] + clean["environment"] * transparent
    for lobe in LOBES:
        lights += (clean[f"{lobe}direct"] + clean[f"{lobe}indirect"]) * clean[f"{lobe}color"]
    for total in (groups, lights):
        np.testing.assert_allclose(total, whole, tolerance, atol=1e-6)
    for name in ("combined", "combinedlamp", "diffusedirect", "transmissionindirect"):
        assert not np.array_equal(clean[name], noisy[name])
    np.testing.assert_array_equal(clean["depth"], noisy["depth"])
