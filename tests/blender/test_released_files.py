"""Files that were saved with format version 1, in Blender 4.5 and 5.2, each with a node."""

import shutil
from pathlib import Path

import bpy
import pytest
from support import nodes, renders


@pytest.mark.parametrize("version", [(4, 5), (5, 2)], ids=str)
def test_settings_and_the_node_open_and_render(quell, tmp_path, version):
    if version > bpy.app.version[:2]:
        pytest.skip("this Blender is older than the file")
    saved = Path(__file__).parent / "format_1" / "blender-{}.{}.blend".format(*version)
    bpy.ops.wm.open_mainfile(filepath=str(shutil.copy(saved, tmp_path)))
    scene = bpy.context.scene
    stored = {"quality": "balanced", "prefilter": "fast", "strength": 0.75, "wrap": "x"}
    stored |= {"alpha": "denoise", "passes": "all", "temporal": 1, "enabled": True}
    assert {name: getattr(scene.quell, name) for name in stored} == stored
    layer = scene.view_layers[0].quell
    assert (scene.quell.save_extra_passes, layer.enabled, layer.passes) == (True, True, "")

    layers = renders.render(scene, tmp_path)
    passes, composite = layers[renders.LAYER], layers["Composite", ""]["Combined"]
    options = {"strength": 0.75, "wrap": "x", "alpha": "denoise"}
    nodes.assert_same(passes["Combined"], renders.denoised(passes, scene, "Noisy Image", **options))
    by_node = nodes.expected(passes["Noisy Image"], passes, prefilter="none", strength=0.5)
    nodes.assert_same(composite, by_node)


def test_released_operators_and_properties_are_all_there(quell):
    operators = {
        *("add_node", "swap_nodes", "update_nodes", "denoise_render", "flip_render"),
        *("denoise_image", "denoise_sequence", "check_devices"),
        *("install_gpu_support", "cancel_gpu_support", "remove_gpu_support"),
    }
    assert operators <= set(dir(bpy.ops.quell))
    preferences = quell("operators.settings.preferences").preferences().bl_rna.properties
    assert {"backend", "device", "threads", "max_memory", "gpu_libraries"} <= set(
        preferences.keys()
    )
    numbers = {each.identifier: each.value for each in preferences["backend"].enum_items}
    assert numbers.items() >= {"auto": 0, "cpu": 2, "cudnn": 3, "cuda": 4}.items()
