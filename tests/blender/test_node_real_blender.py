"""The Quell Denoise node in the `blender` executable, on a farm and in a window."""

import shutil
from pathlib import Path

import bpy
import pytest
from blender.test_real_blender import blender, pytestmark  # noqa: F401
from support.nodes import add_node, add_sum, assert_same, expected, written
from support.scenes import compositor, file_output

from denoise_core.files.passes import read_passes


@pytest.fixture
def node(scene):
    scene.view_layers[0].use_pass_diffuse_direct = True
    tree, layers, output = compositor(scene)
    node = add_node(tree, layers.outputs["Image"], layers)
    tree.links.new(node.outputs[0], output)
    return node


def save(folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    return "shot.blend"


def test_a_headless_frame(node, tmp_path):
    tree = node.id_data
    image = tree.nodes["Render Layers"].outputs["Image"]
    file_output(tree, add_node(tree, add_sum(tree, image, image)).outputs[0], tmp_path / "sum")
    blender(tmp_path, "-b", save(tmp_path), "-f", "1")
    layers = read_passes(tmp_path / "frame_0001.exr")
    passes = layers["ViewLayer", ""]
    assert_same(layers["Composite", ""]["Combined"], expected(passes["Combined"], passes))
    # Blender 5 takes the folder in a file from Blender 4 for the start of the name.
    total = written(tmp_path, "**/*Image*.exr")
    assert_same(total[..., :3], expected(2 * passes["Combined"]))


def test_a_node_that_cannot_be_served_fails_the_run(node, tmp_path):
    node.node_tree["quell_node_version"] += 1
    said = blender(tmp_path, "-b", save(tmp_path), "-f", "1", status=1)
    assert "Update the add-on" in said
    assert "Traceback" not in said
    assert not list(tmp_path.rglob("*.exr"))


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_edits_in_a_window_trace_no_ray(scene, node, tmp_path):
    scene.render.compositor_device = "GPU"
    script = Path(__file__).parent / "scripts" / "use_node.py"
    window = ("xvfb-run", "--auto-servernum")
    said = blender(tmp_path, save(tmp_path), "--python", script, launcher=window)
    assert "All steps done" in said, said
    assert "Traceback" not in said, said
