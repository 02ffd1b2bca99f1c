"""Denoise Image, on real bakes and on loaded files."""

import bpy
import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
import pytest
from support.pictures import noisy_render, psnr
from support.scenes import pixels

from denoise_core import cli, denoise
from denoise_core.filter.regions import spread


def read(image):
    return np.array(image.pixels, np.float32).reshape(image.size[1], image.size[0], -1)


def add_target(mesh, size=64, **kind):
    image = bpy.data.images.new("Bake", size, size, alpha=True, **{"float_buffer": True} | kind)
    material = bpy.data.materials.new("Baked")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    node = material.node_tree.nodes.active = material.node_tree.nodes.new("ShaderNodeTexImage")
    node.image = image
    mesh.data.materials.clear()
    mesh.data.materials.append(material)
    return image


def bake(scene, samples=4, margin=0):
    scene.cycles.samples, scene.cycles.bake_type = samples, "DIFFUSE"
    scene.render.bake.margin, scene.render.bake.use_pass_color = margin, False
    bpy.ops.object.bake(type="DIFFUSE")


def unwrapped_cube(scene, gap=0.03):
    """Selected, with each face an island. Three faces are lit, and the others dark."""
    cube = bpy.context.view_layer.objects.active = bpy.data.objects["Cube"]
    for each in scene.objects:
        each.select_set(each == cube)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.uv.smart_project(island_margin=gap)
    bpy.ops.object.mode_set(mode="OBJECT")
    return cube


@pytest.fixture
def cube(scene):
    return unwrapped_cube(scene)


@pytest.mark.parametrize("float_buffer", [True, False])
def test_a_light_bake_comes_closer_to_a_converged_one(scene, cube, float_buffer):
    image = add_target(cube, float_buffer=float_buffer)
    bake(scene, samples=128)
    converged = read(image)
    bake(scene, samples=2, margin=2)
    noisy = read(image)
    bpy.ops.quell.denoise_image()
    clean, inside = read(image), np.s_[converged[..., 3] > 0, :3]
    assert psnr(clean[inside], converged[inside]) > psnr(noisy[inside], converged[inside]) + 6
    np.testing.assert_array_equal(clean[..., 3], noisy[..., 3])


@pytest.mark.parametrize("margin_type", ["ADJACENT_FACES", "EXTEND"])
def test_the_margin_is_drawn_again_as_blender_drew_it(scene, margin_type):
    """Each face of the cube has a colour of its own, so a texel tells which face it shows."""
    cube = unwrapped_cube(scene, gap=0.5)
    image = add_target(cube, 96)
    scene.cycles.samples, scene.render.bake.margin_type = 1, margin_type
    bakes = []
    for width in (0, 3):
        scene.render.bake.margin = width
        bpy.ops.object.bake(type="NORMAL", normal_space="OBJECT")
        bakes.append(read(image))
    inside, baked = ((each != each[-1, -1]).any(axis=2) for each in bakes)
    margin, noisy = baked & ~inside, bakes[1].copy()
    noisy[margin, :3] = np.random.default_rng(0).uniform(5, 9, (margin.sum(), 3))
    image.pixels.foreach_set(noisy.ravel())
    bpy.ops.quell.denoise_image(content="bake")
    clean = read(image)
    assert clean.max() < 2
    # At the corners of an island either face will do.
    core = ~spread(~inside, 1)
    beside = margin & (core.any(axis=0) | core.any(axis=1, keepdims=True))
    assert np.abs(clean - bakes[1])[beside].max() < 0.2
    np.testing.assert_array_equal(clean[~baked], noisy[~baked])


def test_edit_mode_makes_no_difference(scene, cube):
    image = add_target(cube)
    bake(scene, margin=2)
    noisy = read(image)
    bpy.ops.quell.denoise_image()
    expected = read(image)
    image.pixels.foreach_set(noisy.ravel())
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.quell.denoise_image()
    np.testing.assert_array_equal(read(image), expected)


def test_a_light_bake_gets_the_lightmap_weights(scene):
    floor = bpy.context.active_object
    image = add_target(floor)
    bake(scene)
    noisy = read(image)
    bpy.ops.quell.denoise_image()
    np.testing.assert_array_equal(read(image), denoise(noisy, lightmap="hdr", quality="fast"))

    image.pixels.foreach_set(noisy.ravel())
    scene.cycles.bake_type = "EMIT"
    bpy.ops.quell.denoise_image()
    np.testing.assert_array_equal(read(image), denoise(noisy, quality="fast"))


def test_the_islands_are_the_texels_that_blender_bakes(scene, quell):
    bpy.ops.mesh.primitive_monkey_add(location=(0, 0, 3))
    monkey = bpy.context.active_object
    monkey.modifiers.new("Smooth", "SUBSURF").render_levels = 1
    image = add_target(monkey, 128)
    bake(scene, samples=1)
    order = quell("operators.bake.denoising").read_input(bpy.context, image, "auto")
    labels, _ = quell("operators.bake.atlas").island_labels(order[None].layouts, 128, 128)
    np.testing.assert_array_equal(labels > 0, read(image)[..., 3] > 0)
    assert labels.max() == 5  # The head, two ears and two eyes.


def test_nothing_bleeds_between_islands_that_touch(scene):
    floor = bpy.context.active_object
    image = add_target(floor)
    bpy.ops.mesh.primitive_plane_add()
    other = bpy.context.active_object
    other.data.materials.append(floor.active_material)
    for plane, left in ((floor, 0), (other, 0.5)):
        corners = [left, 0, left + 0.5, 0, left + 0.5, 0.75, left, 0.75]
        plane.data.uv_layers[0].uv.foreach_set("vector", corners)
    results = []
    for brightness in (1, 1000):
        noisy = np.zeros((64, 64, 4), np.float32)
        noisy[:48, :, :3], noisy[:48, :, 3] = noisy_render(48, 64)[0], 1
        noisy[:, 32:, :3] *= brightness
        image.pixels.foreach_set(noisy.ravel())
        bpy.ops.quell.denoise_image(image="Bake")
        results.append(read(image))
        assert not results[-1][48:].any()
        assert not np.array_equal(results[-1][:, 32:], noisy[:, 32:])
    np.testing.assert_array_equal(results[0][:, :32], results[1][:, :32])


def test_a_saved_bake_is_told_from_a_photograph(scene, cube, quell, tmp_path):
    image = add_target(cube)
    bake(scene, margin=1)
    image.save(filepath=str(tmp_path / "bake.png"))
    oiio.ImageBuf(noisy_render(64, 64)[0]).write(str(tmp_path / "photo.png"))
    tree = cube.active_material.node_tree
    tree.links.new(tree.nodes.active.outputs[0], tree.nodes["Principled BSDF"].inputs[0])
    job, monitor = quell("operators.bake.denoising"), quell("denoise_core.monitor").QUIET
    for name, what in {"bake": "a light bake with 6 UV islands", "photo": "a picture"}.items():
        loaded = tree.nodes.active.image = bpy.data.images.load(str(tmp_path / f"{name}.png"))
        order = job.read_input(bpy.context, loaded, "auto", quality="fast")
        assert job.work(order, monitor)[1] == what


@pytest.mark.parametrize("name", ["picture.exr", "picture.png"])
def test_a_loaded_image_matches_the_command_line(scene, tmp_path, name):
    color = noisy_render(48, 64)[0].clip(0, 1) / 2
    oiio.ImageBuf(np.dstack([color, np.full((48, 64), 0.75, np.float32)])).write(
        str(tmp_path / name)
    )
    stored = (tmp_path / name).read_bytes()
    image = bpy.data.images.load(str(tmp_path / name))
    with bpy.context.temp_override(edit_image=image):
        bpy.ops.quell.denoise_image()
    assert cli.main(["denoise", str(tmp_path / name), "--quality", "fast"]) == 0
    np.testing.assert_allclose(read(image), pixels(tmp_path / "denoised" / name), atol=1.01 / 255)
    assert (tmp_path / name).read_bytes() == stored


def test_undo_and_redo_restore_the_pixels(scene, cube):
    add_target(cube)
    bake(scene)
    noisy = read(bpy.data.images["Bake"])
    bpy.ops.ed.undo_push()
    bpy.ops.quell.denoise_image()
    clean = read(bpy.data.images["Bake"])
    assert not np.array_equal(clean, noisy)
    bpy.ops.ed.undo()
    np.testing.assert_array_equal(read(bpy.data.images["Bake"]), noisy)
    bpy.ops.ed.redo()
    np.testing.assert_array_equal(read(bpy.data.images["Bake"]), clean)


def test_what_cannot_be_denoised_is_named(scene):
    lost = bpy.data.images.new("Lost", 8, 8)
    lost.source, lost.filepath = "FILE", "//lost.png"
    causes = {"": "Open one", "Typo": "no image named 'Typo'", "Lost": "lost.png"}
    for name, cause in causes.items():
        with pytest.raises(RuntimeError, match=cause):
            bpy.ops.quell.denoise_image(image=name)


def quartered_floor(scene, places):
    """The floor in four islands of half a unit square, at these places in the UV plane."""
    bpy.data.objects.remove(bpy.data.objects["Plane"])
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=2, y_subdivisions=2, size=2, location=(4, 4, 0))
    floor = bpy.context.object
    uvs = floor.data.uv_layers.active.uv
    for face, place in zip(floor.data.polygons, places, strict=True):
        corner = np.min([uvs[loop].vector for loop in face.loop_indices], axis=0)
        for loop in face.loop_indices:
            uvs[loop].vector = np.subtract(uvs[loop].vector, corner) + place
    # A roof that leaves the floor little of the sky, and so much noise.
    bpy.ops.mesh.primitive_plane_add(size=4, location=(4, 4, 0.7))
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (1, 1, 1, 1)
    bpy.data.objects["Light"].data.energy = 0
    for each in scene.objects:
        each.select_set(each == floor)
    bpy.context.view_layer.objects.active = floor
    return floor


def test_islands_that_meet_on_the_mesh_show_no_step(scene, quell, monkeypatch):
    places = [(0.5, 0.5), (0, 0.5), (0.5, 0), (0, 0)]
    image = add_target(quartered_floor(scene, places), 128)

    def step():
        bake(scene)
        bpy.ops.quell.denoise_image()
        pixels = read(image)[..., :3].mean(axis=2)
        a, b, c, d = (pixels[int(128 * v) :, int(128 * u) :][:64, :64] for u, v in places)
        pairs = [(a[:, -1], b[:, 0]), (c[:, -1], d[:, 0]), (a[-1], c[0]), (b[-1], d[0])]
        return np.sqrt(np.mean([np.square(2 * (x - y) / (x + y)) for x, y in pairs]))

    joined = step()
    monkeypatch.setattr(quell("operators.bake.seams"), "_SMOOTH", 2)
    assert joined < min(0.02, 0.7 * step())


@pytest.mark.parametrize("state", ["new", "saved", "packed"])
@pytest.mark.parametrize("is_float", [True, False])
def test_udim_tiles_are_denoised_in_place(scene, tmp_path, state, is_float):
    def tiles(image, name):
        image.file_format = "OPEN_EXR" if is_float else "PNG"
        image.save(filepath=str(tmp_path / f"{name}.<UDIM>{suffix}"), save_copy=True)
        return [pixels(tmp_path / f"{name}.{number}{suffix}") for number in (1001, 1002, 1012)]

    suffix = ".exr" if is_float else ".png"
    floor = quartered_floor(scene, [(0.25, 0.25), (1, 0), (1.5, 0.5), (1.25, 1.25)])
    image = add_target(floor, 64, tiled=True, float_buffer=is_float)
    with bpy.context.temp_override(edit_image=image):
        for number, side in (1002, 64), (1012, 96):
            bpy.ops.image.tile_add(number=number, width=side, height=side, float=is_float)
    bake(scene, margin=2)
    if state == "saved":
        image.file_format = "OPEN_EXR" if is_float else "PNG"
        image.filepath_raw = str(tmp_path / f"own.<UDIM>{suffix}")
        image.save()
    elif state == "packed":
        image.pack()
    noisy, path = tiles(image, "noisy"), image.filepath
    stored = {file: file.read_bytes() for file in tmp_path.glob("own*")}
    bpy.ops.quell.denoise_image(content="light")
    assert (image.filepath, bool(image.packed_files)) == (path, state == "packed")
    assert image.is_dirty or state == "packed"
    assert stored == {file: file.read_bytes() for file in stored}
    kept = tiles(bpy.data.images["Bake (noisy)"], "kept")
    for before, after, copy in zip(noisy, tiles(image, "clean"), kept, strict=True):
        np.testing.assert_array_equal(copy, before)
        inside = ~spread(before[..., 3] == 0, 4) & ~spread(~before[..., :3].any(axis=2), 0)
        assert after[inside, 0].std() < before[inside, 0].std() / 2
        assert after[inside, 0].mean() == pytest.approx(before[inside, 0].mean(), rel=0.08)
