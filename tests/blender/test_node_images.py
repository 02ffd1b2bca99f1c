"""The Quell Denoise node on Image nodes, where no engine runs."""

import os

import bpy
import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
import pytest
from support.nodes import add_node, add_sum, assert_same, expected, written
from support.pictures import noisy_render, psnr
from support.scenes import compositor, file_output

from denoise_core.files.frames import read_frames
from denoise_core.files.write import write_passes


def save_layer(path, seed):
    color, albedo, normal = noisy_render(48, 64, seed)
    passes = {
        "Combined": np.dstack([color, np.full((48, 64), 0.5, np.float32)]),
        "Denoising Albedo": albedo,
        "Denoising Normal": normal,
    }
    write_passes(path, {("Other", ""): {"Combined": passes["Combined"] * 2}, ("a.b", ""): passes})
    return passes


@pytest.fixture
def attach(scene, tmp_path):
    """Sends a file through a node into the folder `out`. Gives the Image node and the node."""
    tree, layers, output = compositor(scene)
    tree.nodes.remove(layers)

    def run(path, layer=None):
        source = tree.nodes.new("CompositorNodeImage")
        source.image = bpy.data.images.load(str(path))
        if layer:
            source.layer = layer
        node = add_node(tree, source.outputs[0], source if layer else None)
        tree.links.new(node.outputs[0], output)
        file_output(tree, node.outputs[0], tmp_path / "out")
        return source, node

    return run


@pytest.fixture
def direct(quell, monkeypatch):
    """Fails the test if it takes a nested composite."""
    monkeypatch.delattr(quell("operators.node.composite"), "render_helper")


@pytest.mark.usefixtures("direct")
def test_a_half_float_render_matches_automatic_denoising(scene, attach, tmp_path):
    scene.render.use_compositing, scene.quell.enabled = False, True
    scene.render.image_settings.color_depth = "16"
    bpy.ops.render.render(write_still=True)
    scene.render.use_compositing = True
    source, node = attach(tmp_path / "frame_.exr", "ViewLayer")
    node.id_data.links.new(source.outputs["Noisy Image"], node.inputs["Image"])
    bpy.ops.render.render()
    (frame,) = read_frames(tmp_path / "frame_.exr")
    assert psnr(written(tmp_path / "out")[..., :3], frame.passes["Combined"][..., :3]) > 70


@pytest.mark.usefixtures("direct")
def test_a_sequence_follows_the_frame(scene, attach, tmp_path):
    shots = {number: save_layer(tmp_path / f"v2_{number:03}.exr", number) for number in (11, 12)}
    source, _ = attach(tmp_path / "v2_011.exr", "a.b")
    source.image.source = "SEQUENCE"
    source.frame_duration, source.frame_offset, source.use_cyclic = 2, 10, True
    scene.frame_end = 3
    bpy.ops.render.render(animation=True)
    for frame, number in {1: 11, 2: 12, 3: 11}.items():
        wanted = expected(shots[number]["Combined"], shots[number])
        assert_same(written(tmp_path / "out", f"*{frame}.exr"), wanted)


def test_a_missing_frame_stops_the_animation(scene, attach, tmp_path):
    save_layer(tmp_path / "shot_1.exr", 0)
    source, node = attach(tmp_path / "shot_1.exr", "a.b")
    source.image.source, source.frame_duration, scene.frame_end = "SEQUENCE", 3, 3
    with pytest.raises(RuntimeError, match="Cannot read"):
        bpy.ops.render.render(animation=True)
    assert [path.name for path in tmp_path.glob("frame_*")] == ["frame_0001.exr"]
    assert len(list((tmp_path / "out").iterdir())) == 1
    assert "shot_2.exr" in node.node_tree.description


def test_a_file_that_was_written_again(attach, tmp_path):
    save_layer(tmp_path / "shot.exr", 1)
    attach(tmp_path / "shot.exr", "a.b")
    bpy.ops.render.render()
    passes = save_layer(tmp_path / "shot.exr", 2)
    os.utime(tmp_path / "shot.exr", (1, 1))
    bpy.ops.render.render()
    assert_same(written(tmp_path / "out"), expected(passes["Combined"], passes))


def test_bad_pixels_do_not_get_through(attach, tmp_path):
    color = noisy_render(48, 64)[0]
    color[5, 7], color[20, 30, 1] = np.nan, np.inf
    oiio.ImageBuf(color[::-1].copy()).write(str(tmp_path / "bad.exr"))
    attach(tmp_path / "bad.exr")
    bpy.ops.render.render()
    assert np.isfinite(written(tmp_path / "out")).all()
    assert_same(written(tmp_path / "out"), expected(color))


@pytest.mark.parametrize("kind", ["png", "packed", "other colour space", "small", "cropped"])
def test_images_that_blender_converts(attach, tmp_path, kind):
    color = noisy_render(*((30, 40) if kind == "small" else (48, 64)))[0].clip(0, 1)
    picture = oiio.ImageBuf(color)
    if kind == "cropped":
        picture = oiio.ImageBufAlgo.crop(picture, oiio.ROI(10, 50, 4, 40))
    path = tmp_path / ("in.png" if kind == "png" else "in.exr")
    picture.write(str(path))
    source, node = attach(path)
    if kind == "packed":
        source.image.pack()
        path.unlink()
    elif kind == "other colour space":
        source.image.colorspace_settings.name = "ACEScg"
    file_output(node.id_data, source.outputs[0], tmp_path / "noisy")
    bpy.ops.render.render()
    assert_same(written(tmp_path / "out"), expected(written(tmp_path / "noisy")))


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="Blender 4 ignores the data window")
def test_a_cropped_file_has_to_be_linked_directly(attach, tmp_path):
    picture = oiio.ImageBuf(noisy_render(48, 64)[0])
    oiio.ImageBufAlgo.crop(picture, oiio.ROI(10, 50, 4, 40)).write(str(tmp_path / "in.exr"))
    source, node = attach(tmp_path / "in.exr")
    node.id_data.links.new(add_sum(node.id_data, *[source.outputs[0]] * 2), node.inputs["Image"])
    with pytest.raises(RuntimeError, match="Quell"):
        bpy.ops.render.render()
    assert not (tmp_path / "out").exists()
    assert "'in.exr' is cropped" in node.node_tree.description


def test_an_edit_before_the_node_is_picked_up(attach, tmp_path):
    passes = save_layer(tmp_path / "shot.exr", 3)
    source, node = attach(tmp_path / "shot.exr", "a.b")
    total = add_sum(node.id_data, source.outputs[0], source.outputs["Denoising Albedo"])
    node.id_data.links.new(total, node.inputs["Image"])
    for share in (1, 0.25):
        total.node.inputs[0].default_value = share
        bpy.ops.render.render()
        color = passes["Combined"][..., :3] + share * passes["Denoising Albedo"]
        assert_same(written(tmp_path / "out"), expected(color, passes))


def test_guides_of_another_size_are_an_error(attach, tmp_path):
    save_layer(tmp_path / "shot.exr", 0)
    oiio.ImageBuf(noisy_render(20, 30)[1]).write(str(tmp_path / "albedo.exr"))
    _, node = attach(tmp_path / "shot.exr", "a.b")
    albedo = node.id_data.nodes.new("CompositorNodeImage")
    albedo.image = bpy.data.images.load(str(tmp_path / "albedo.exr"))
    node.id_data.links.new(albedo.outputs[0], node.inputs["Albedo"])
    with pytest.raises(RuntimeError, match="Quell"):
        bpy.ops.render.render()
    assert not (tmp_path / "out").exists()
    assert "the albedo has 30 x 20 pixels" in node.node_tree.description
