"""Files that earlier releases saved, in Blender 4.5 and 5.2, and the migration of their scenes."""

import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import nodes, renders
from support.files import quick

from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes
from denoise_core.files.record import noisy_copies, read_record

HERE = Path(__file__).parent
PINNED = {"subpixels": 1, "passes": "beauty"}


@pytest.fixture(params=[(4, 5), (5, 2)], ids=str)
def released(request, quell, tmp_path):
    """Gives a copy of the .blend file of a format."""
    if request.param > bpy.app.version[:2]:
        pytest.skip("this Blender is older than the file")
    name = "blender-{}.{}.blend".format(*request.param)
    return lambda number: str(shutil.copy(HERE / f"format_{number}" / name, tmp_path))


def stored_in(scene, names=PINNED):
    """The settings that no change of a default would reach."""
    return {name: getattr(scene.quell, name) for name in names if scene.quell.is_property_set(name)}


def open_file(path):
    bpy.ops.wm.open_mainfile(filepath=path)


def append(path, link=False):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    with bpy.data.libraries.load(path, link=link) as (there, here):
        here.scenes = [name for name in there.scenes if name != "Scene"]


def link(path):
    append(path, link=True)


def link_and_reopen(path):
    link(path)
    shot = str(Path(path).with_name("shot.blend"))
    bpy.context.scene.background_set = next(each for each in bpy.data.scenes if each.library)
    bpy.ops.wm.save_as_mainfile(filepath=shot)
    open_file(shot)


def link_and_reload(path):
    link(path)
    bpy.data.libraries[Path(path).name].reload()
    bpy.context.view_layer.update()


def open_and_enable(path):
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.quell")
    open_file(path)
    bpy.ops.preferences.addon_enable(module="bl_ext.user_default.quell")


ways_in = pytest.mark.parametrize(
    "bring_in", [open_file, append, link, link_and_reopen, link_and_reload, open_and_enable]
)


def test_format_1_opens_and_renders(released, tmp_path):
    open_file(released(1))
    scene = bpy.context.scene
    stored = {"quality": "balanced", "prefilter": "fast", "strength": 0.75, "wrap": "x"}
    stored |= {"alpha": "denoise", "passes": "all", "temporal": 1, "enabled": True}
    assert stored_in(scene, [*stored, "subpixels"]) == stored | {"subpixels": 1}
    layer = scene.view_layers[0].quell
    assert (scene.quell.save_extra_passes, layer.enabled, layer.passes) == (True, True, "")

    layers = renders.render(scene, tmp_path)
    passes, composite = layers[renders.LAYER], layers["Composite", ""]["Combined"]
    options = {"strength": 0.75, "wrap": "x", "alpha": "denoise"}
    nodes.assert_same(passes["Combined"], renders.denoised(passes, scene, "Noisy Image", **options))
    by_node = nodes.expected(passes["Noisy Image"], passes, prefilter="none", strength=0.5)
    nodes.assert_same(composite, by_node)


def test_format_2_opens_and_renders(released, tmp_path):
    open_file(released(2))
    scene = bpy.context.scene
    stored = {"quality": "balanced", "prefilter": "fast", "strength": 0.75, "grain": 0.25}
    stored |= {"negative": "keep", "wrap": "x", "alpha": "denoise", "mattes": "denoise"}
    stored |= {"passes": "all", "temporal": 1, "subpixels": 2}
    stored |= {"enabled": True, "save_extra_passes": False}
    assert stored_in(scene, stored) == stored
    assert {each.name: (each.quell.enabled, each.quell.passes) for each in scene.view_layers} == {
        "ViewLayer": (True, ""),
        "Named": (True, "Combined"),
        "Left Alone": (False, ""),
    }

    scene.quell.save_extra_passes = True
    passes = renders.render(scene, tmp_path)[renders.LAYER]
    assert not np.array_equal(passes["Combined"], passes["Noisy Image"])

    scene.quell.subpixels = 1  # So that the file holds what the node denoises.
    layers = renders.render(scene, tmp_path)
    passes, composite = layers[renders.LAYER], layers["Composite", ""]["Combined"]
    by_node = nodes.expected(passes["Noisy Image"], passes, prefilter="none", strength=0.5)
    nodes.assert_same(composite, by_node)


@ways_in
def test_an_old_scene_with_every_render_keeps_the_defaults_of_its_time(released, bring_in):
    bring_in(released(2))
    assert stored_in(bpy.data.scenes["Defaults"]) == PINNED
    assert bpy.data.scenes["Defaults"].quell.format_version == 3


def test_an_old_scene_without_every_render_follows_the_defaults(released):
    open_file(released(2))
    bpy.data.scenes["Off"].quell.enabled = True
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    assert stored_in(bpy.data.scenes["Off"], ["quality", *PINNED]) == {"quality": "fast"}


@ways_in
def test_a_new_scene_is_not_taken_for_an_old_one(scene, tmp_path, bring_in):
    new = bpy.data.scenes.new("New")
    new.quell.enabled = True
    # As with an autosave, no handler hears of this.
    bpy.data.libraries.write(path := str(tmp_path / "new.blend"), {new, new.copy()})
    bring_in(path)
    found = [each for each in bpy.data.scenes if each.name.startswith("New")]
    assert found
    assert all(each.quell.enabled and not stored_in(each) for each in found)


def test_saving_numbers_new_scenes_and_lowers_no_number(scene, tmp_path):
    new, scene.quell.format_version = bpy.data.scenes.new("New"), 99
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert (new.quell.format_version, scene.quell.format_version) == (3, 99)


@pytest.mark.parametrize(
    ("name", "lights", "has_copies"),
    [
        ("blender-4.5", ["DiffDir", "DiffCol"], True),
        ("blender-5.2", ["Diffuse Direct", "Diffuse Color"], True),
        ("command", ["DiffDir", "DiffCol"], False),
    ],
)
def test_the_pictures_of_format_2_open_whole(name, lights, has_copies):
    path = HERE / "format_2" / f"{name}.exr"
    header, passes = read_header(path), read_passes(path)[renders.LAYER]
    record, copies = read_record(header), {each: f"Noisy {each}" for each in lights if has_copies}
    assert record["replaced"] == [f"ViewLayer.{each}" for each in ("Combined", *lights)]
    then = {"quality": "fast", "passes": "all", "alpha": "keep", "negative": "clip", "subpixels": 1}
    assert record["options"].items() >= then.items()
    assert noisy_copies(header).get("ViewLayer", {}) == copies
    for each in ("Combined", "Denoising Albedo", "Denoising Normal", *lights, *copies.values()):
        assert passes[each].shape[:2] == (16, 24)
        assert passes[each].any()


@pytest.mark.parametrize("name", ["blender-4.5", "blender-5.2"])
def test_a_render_of_format_2_is_denoised_again_from_its_noisy_copy(name, tmp_path):
    path = HERE / "format_2" / f"{name}.exr"
    quick(path, "--alpha=keep", "--negative=clip", "-o", tmp_path / "again.exr")
    old, new = (read_passes(each)[renders.LAYER] for each in (path, tmp_path / "again.exr"))
    expected = nodes.expected(old["Noisy Image"], old, negative="clip", backend="cpu")
    nodes.assert_same(new["Combined"], expected)


def test_released_operators_and_properties_are_all_there(quell):
    operators = {
        *("add_node", "swap_nodes", "update_nodes", "denoise_render", "flip_render"),
        *("denoise_image", "denoise_sequence", "check_devices"),
        *("install_gpu_support", "cancel_gpu_support", "remove_gpu_support"),
    }
    assert operators <= set(dir(bpy.ops.quell))
    preferences = quell("operators.settings.options").preferences().bl_rna.properties
    assert {"backend", "device", "threads", "max_memory", "gpu_libraries"} <= set(
        preferences.keys()
    )
    numbers = {each.identifier: each.value for each in preferences["backend"].enum_items}
    assert numbers.items() >= {"auto": 0, "cpu": 2, "cudnn": 3, "cuda": 4}.items()
