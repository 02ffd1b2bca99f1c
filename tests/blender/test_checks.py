"""What the panel says before a render."""

import bpy
import pytest
from support import scenes


def unbaked_cloth(scene):
    scene.quell.temporal = 1
    bpy.data.objects["Plane"].modifiers.new("Cloth", "CLOTH")


def a_fixed_seed(scene):
    scene.quell.temporal, scene.quell.enabled = 1, False


def a_denoise_node(scene):
    tree, layers, output = scenes.compositor(scene)
    node = tree.nodes.new("CompositorNodeDenoise")
    tree.links.new(layers.outputs["Image"], node.inputs["Image"])
    tree.links.new(node.outputs[0], output)


def a_misspelt_pass(scene):
    scene.view_layers[0].lightgroups.add(name="key")
    scene.quell.passes = "key, kay"


def a_layer_without_denoising(scene):
    scene.view_layers[0].cycles.use_denoising = False


def guide_option(name):
    def turn_off(scene):
        if not hasattr(scene.view_layers[0].cycles, name):
            pytest.skip("this Blender has no such option")
        setattr(scene.view_layers[0].cycles, name, False)

    return turn_off


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (unbaked_cloth, "Bake the simulations of Plane"),
        (a_fixed_seed, "The seed is fixed"),
        (a_denoise_node, "a second time"),
        (a_layer_without_denoising, '"ViewLayer" is left alone'),
        (a_misspelt_pass, "no pass 'kay'"),
        (guide_option("denoising_pass_follow_reflections"), "Follow Reflections"),
        (guide_option("denoising_pass_use_albedo_roughness_weighting"), "Roughness Weighting"),
    ],
)
def test_a_setting_that_spoils_the_result_is_named(scene, quell, change, said):
    scene.quell.enabled, notices = True, quell("operators.render.checks").notices
    assert not list(notices(scene))
    change(scene)
    (notice,) = notices(scene)
    assert said in notice


def test_a_newer_blender_is_named(scene, quell, monkeypatch):
    checks = quell("operators.render.checks")
    monkeypatch.setattr(checks, "NEWEST_TESTED", (4, 4))
    (notice,) = checks.notices(scene)
    assert "not been tested in Blender {}.{}".format(*bpy.app.version) in notice
