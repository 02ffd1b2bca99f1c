"""The files of File Output nodes have the record if they are denoised, and only then."""

import bpy
import numpy as np
import pytest
from support import nodes, renders, scenes
from support.files import quell as command
from support.files import quick, read_exr, read_picture

from denoise_core.files.image import read_header
from denoise_core.files.record import read_record

IS_5 = bpy.app.version >= (5, 0)
MULTILAYER = "OPEN_EXR_MULTILAYER"


@pytest.fixture
def tree(scene):
    scene.quell.enabled, scene.frame_end = True, 2
    return scenes.compositor(scene)[0]


def layers(tree):
    return next(node for node in tree.nodes if node.type == "R_LAYERS")


def add_output(tree, folder, sockets, file_format="OPEN_EXR", name="f"):
    """A node with a slot for each socket, by name."""
    node = tree.nodes.new("CompositorNodeOutputFile")
    if IS_5:
        node.format.media_type = "MULTI_LAYER_IMAGE" if file_format == MULTILAYER else "IMAGE"
        node.directory, node.file_name = str(folder), name
    else:
        node.base_path = f"{folder}/{name}" if file_format == MULTILAYER else str(folder)
        node.inputs.clear()
    node.format.file_format = file_format
    for index, (slot, socket) in enumerate(sockets.items()):
        if IS_5:
            node.file_output_items.new("RGBA", slot)
        else:
            node.file_slots.new(slot if file_format == MULTILAYER else name + slot)
        tree.links.new(socket, node.inputs[index])
    return node


def recorded(folder):
    return [read_record(read_header(path)) is not None for path in sorted(folder.iterdir())]


def statuses(folder, *words):
    return {each["status"] for each in quick(folder, "-o", f"{folder}_out/", *words).reports}


@pytest.mark.parametrize("file_format", ["OPEN_EXR", MULTILAYER, "PNG", "JPEG"])
def test_a_denoised_file_passes_review_and_is_not_denoised_again(tree, tmp_path, file_format):
    clean, noisy = tmp_path / "clean", tmp_path / "noisy"
    for folder, name in (clean, "Image"), (noisy, "Noisy Image"):
        add_output(tree, folder, {"Image": layers(tree).outputs[name]}, file_format)
    for _ in range(2):  # The second render replaces files that have the record.
        bpy.ops.render.render(animation=True)
    assert [command("review", folder).status for folder in (clean, noisy)] == [0, 1]
    assert [statuses(each) for each in (clean, clean, noisy)] == [{"skipped"}] * 2 + [{"denoised"}]
    assert "--overwrite" in quick(noisy, "-o", clean, status=2).errors[0]
    assert statuses(clean, "--again", "--strength", 0.5) == {"denoised"}
    again = read_record(read_header(next((tmp_path / "clean_out").iterdir())))
    assert again["options"]["strength"] == 0.5


@pytest.mark.parametrize("codec", ["NONE", "DWAA"])
@pytest.mark.parametrize("file_format", ["OPEN_EXR", MULTILAYER, "PNG", "JPEG"])
def test_the_record_changes_no_pixel(tree, tmp_path, file_format, codec):
    sockets = layers(tree).outputs
    for name in "ab":
        # An image may be noisy, so a file that has one mixed in gets no record.
        image = tree.nodes.new("CompositorNodeImage")
        given = sockets["Image"]
        if name == "b":
            given = nodes.add_sum(tree, given, image.outputs[0])
            given.node.inputs[0].default_value = 0
        more = {"Mask": sockets["Alpha"]} if file_format == MULTILAYER else {}
        node = add_output(tree, tmp_path / name, {"Image": given, **more}, file_format)
        node.format.exr_codec = codec
    bpy.ops.render.render()
    assert [recorded(tmp_path / name) for name in "ab"] == [[True], [False]]
    files = [next((tmp_path / name).iterdir()) for name in "ab"]
    if file_format == MULTILAYER:
        np.testing.assert_equal(*([planes for _, planes in read_exr(each)] for each in files))
    np.testing.assert_array_equal(*map(read_picture, files))


def test_only_what_has_no_noisy_light_in_it_is_vouched_for(scene, tree, tmp_path):
    scene.view_layers[0].use_pass_diffuse_direct = scene.view_layers[0].use_pass_z = True
    out = layers(tree).outputs
    direct = next(each for each in out if each.identifier == nodes.DIRECT)
    cases = {
        "fog": ({"Image": nodes.add_sum(tree, out["Image"], out["Depth"])}, True),
        "beside": ({"Image": out["Image"], "Raw": out["Noisy Image"]}, True),
        "mixed": ({"Image": nodes.add_sum(tree, out["Image"], direct)}, False),
        "swapped": ({"Image": out["Noisy Image"], "Clean": out["Image"]}, False),
        "light": ({"Image": direct}, False),
        "data": ({"Image": out["Depth"]}, False),
    }
    for name, (sockets, _) in cases.items():
        add_output(tree, tmp_path / name, sockets, MULTILAYER)
    bpy.ops.render.render()
    assert {n: recorded(tmp_path / n) for n in cases} == {n: [c[1]] for n, c in cases.items()}
    assert statuses(tmp_path / "beside", "--color", "Raw") == {"denoised"}


def test_a_noisy_render_gets_no_record_and_an_old_file_none_later(scene, tree, tmp_path):
    add_output(tree, tmp_path / "a", {"Image": layers(tree).outputs["Image"]})
    scene.quell.enabled = False
    bpy.ops.render.render(animation=True)
    scene.quell.enabled, scene.frame_end = True, 1
    bpy.ops.render.render(animation=True)
    assert recorded(tmp_path / "a") == [True, False]
    scene.frame_set(2)
    bpy.ops.render.render()  # Blender 5 gives a still no number, so frame 2 stays as it was.
    assert recorded(tmp_path / "a")[-1] != IS_5


def test_the_button_gives_the_record(scene, tree, tmp_path):
    add_output(tree, tmp_path / "a", {"Image": layers(tree).outputs["Image"]})
    scene.quell.enabled, scene.view_layers[0].cycles.denoising_store_passes = False, True
    bpy.ops.render.render()
    assert recorded(tmp_path / "a") == [False]
    bpy.ops.quell.denoise_render()
    assert recorded(tmp_path / "a") == [True]


@pytest.mark.parametrize(("strength", "mute"), [(1, False), (0, False), (1, True)])
def test_the_node_gives_the_record(scene, tree, tmp_path, strength, mute):
    scene.quell.enabled = False
    node = nodes.add_node(tree, layers(tree).outputs["Image"])
    node.inputs["Strength"].default_value, node.mute = strength, mute
    add_output(tree, tmp_path / "a", {"Image": node.outputs[0]})
    bpy.ops.render.render(animation=True)
    assert recorded(tmp_path / "a") == [strength and not mute] * 2


@pytest.mark.parametrize("name", ["a_##_b", "{resolution_x}_{fps:###}.", "a.png", "a_###.exr"])
def test_the_file_is_found_under_any_name(scene, tree, tmp_path, name):
    add_output(tree, tmp_path / "a", {"Image": layers(tree).outputs["Image"]}, MULTILAYER, name)
    bpy.ops.render.render(animation=True)
    assert recorded(tmp_path / "a") == [True, True]
    assert scene.render.filepath == str(tmp_path / "frame_")


@pytest.mark.parametrize(
    ("file_format", "views"),
    [("OPEN_EXR", "INDIVIDUAL"), (MULTILAYER, "INDIVIDUAL"), (MULTILAYER, "MULTIVIEW")],
)
def test_stereo_files_pass_review(scene, tree, tmp_path, file_format, views):
    renders.use_stereo(scene)
    scene.render.filepath = str(tmp_path / "frames/f")
    scene.render.image_settings.views_format = views
    node = add_output(tree, tmp_path / "a", {"Image": layers(tree).outputs["Image"]}, file_format)
    node.format.views_format = views
    bpy.ops.render.render(animation=True)
    assert [command("review", tmp_path / each).errors for each in ("a", "frames")] == [[], []]
