"""The Quell Denoise node in Blender 5.3's stack of compositor effects."""

import bpy
import pytest
from support import renders
from support.nodes import GUIDES, add_node, add_sum, assert_same, expected, written
from support.scenes import file_output

pytestmark = pytest.mark.skipif(bpy.app.version < (5, 3), reason="needs Blender 5.3")


def add_effect(scene, build):
    """`build` takes the tree and its Group Input's sockets, and gives the result's socket."""
    tree = bpy.data.node_groups.new("Effect", "CompositorNodeTree")
    for in_out in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Image", in_out=in_out, socket_type="NodeSocketColor")
    for name, kind in (("Amount", "Float"), ("HDR", "Bool")):
        tree.interface.new_socket(name, socket_type=f"NodeSocket{kind}")
    effect = scene.compositor_effects.new("Effect")
    effect.node_group, effect.is_active, scene.render.compositor_device = tree, True, "CPU"
    result = build(tree, tree.nodes.new("NodeGroupInput").outputs)
    tree.links.new(result, tree.nodes.new("NodeGroupOutput").inputs[0])
    return effect


def setting(effect, name):
    identifier = effect.node_group.interface.items_tree[name].identifier
    return getattr(effect.properties.inputs, identifier)


def denoising(tree, given):
    return add_node(tree, given[0]).outputs[0]


def guided(tree, given):
    return add_node(tree, given[0], tree.nodes.new("CompositorNodeRLayers")).outputs[0]


def doubling(tree, given):
    return add_sum(tree, given[0], given[0])


def passing_on(tree, given):
    return given[0]


def rendered(scene, folder):
    layers = renders.render(scene, folder)
    assert not list(folder.rglob("quell_rescue"))
    return layers[renders.LAYER], layers["Composite", ""]["Combined"]


@pytest.mark.parametrize("build", [denoising, guided])
def test_the_group_input_is_the_first_view_layer(scene, tmp_path, build):
    renders.add_second_layer(scene)
    add_effect(scene, build)
    passes, result = rendered(scene, tmp_path)
    assert_same(result, expected(passes["Combined"], passes if build is guided else None))


def test_a_node_in_an_effect_that_is_not_the_active_one(scene, tmp_path):
    for build in (passing_on, guided, doubling):
        add_effect(scene, build)
    passes, result = rendered(scene, tmp_path)
    assert_same(result[..., :3], 2 * expected(passes["Combined"], passes))


def test_the_effect_before_is_computed_once_with_its_settings(scene, tmp_path, monkeypatch):
    def exposing(tree, given):
        node = tree.nodes.new("CompositorNodeExposure")
        tree.links.new(given[0], node.inputs[0])
        tree.links.new(given["Amount"], node.inputs[1])
        return node.outputs[0]

    from cycles import engine

    setting(add_effect(scene, exposing), "Amount").value = 1
    add_effect(scene, doubling).enable_for_render = False
    add_effect(scene, guided)
    traces, render = [], engine.render
    monkeypatch.setattr(engine, "render", lambda *given: traces.append(render(*given)))
    passes, result = rendered(scene, tmp_path)
    assert_same(result[..., :3], expected(2 * passes["Combined"], passes))
    assert len(traces) == 1


def test_one_tree_in_two_effects_denoises_twice(scene, tmp_path):
    tree = add_effect(scene, denoising).node_group
    scene.compositor_effects.new("Again").node_group = tree
    passes, result = rendered(scene, tmp_path)
    assert_same(result, expected(expected(passes["Combined"])))


def test_a_file_output_of_an_earlier_effect_and_a_setting_from_the_stack(scene, tmp_path):
    def saving(tree, given):
        node = add_node(tree, given[0])
        tree.links.new(given["HDR"], node.inputs["HDR"])
        file_output(tree, node.outputs[0], tmp_path / "files")
        return given[0]

    hdr = setting(add_effect(scene, saving), "HDR")
    add_effect(scene, doubling)
    for hdr.value in (False, True):
        passes, _ = rendered(scene, tmp_path)
        assert_same(written(tmp_path / "files"), expected(passes["Combined"], hdr=hdr.value))


def test_swapping_reaches_every_effect(scene, tmp_path):
    def blenders(tree, given):
        node, layers = (tree.nodes.new(f"CompositorNode{kind}") for kind in ("Denoise", "RLayers"))
        node.inputs["Quality"].default_value = node.inputs["Prefilter"].default_value = "Fast"
        tree.links.new(given[0], node.inputs["Image"])
        for socket, name in GUIDES.items():
            tree.links.new(layers.outputs[name], node.inputs[socket])
        return node.outputs[0]

    tree = add_effect(scene, blenders).node_group
    add_effect(scene, passing_on)
    bpy.ops.quell.swap_nodes()
    assert "DENOISE" not in {node.type for node in tree.nodes}
    passes, result = rendered(scene, tmp_path)
    assert_same(result, expected(passes["Combined"], passes))
