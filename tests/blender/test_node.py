"""The Quell Denoise node on the passes of a render."""

import threading

import bpy
import numpy as np
import pytest
from support.files import write_picture
from support.nodes import (
    DIRECT,
    GUIDES,
    INDIRECT,
    add_group,
    add_node,
    add_sum,
    assert_same,
    expected,
    written,
)
from support.renders import use_shadow_catcher
from support.scenes import compositor, file_output, saved_render

from denoise_core.cli import main
from denoise_core.files.passes import read_passes


@pytest.fixture
def composite(scene):
    layer = scene.view_layers[0]
    layer.use_pass_diffuse_direct = layer.use_pass_diffuse_indirect = True
    return compositor(scene)


@pytest.fixture
def render(scene, tmp_path):
    """Renders, and gives the passes of the first layer and the compositor's result."""

    def run():
        bpy.ops.render.render()
        layers = saved_render(scene, tmp_path / "render.exr")
        return layers["ViewLayer", ""], layers["Composite", ""]["Combined"]

    return run


@pytest.fixture
def node(composite):
    tree, layers, output = composite
    node = add_node(tree, layers.outputs["Image"], layers)
    tree.links.new(node.outputs[0], output)
    return node


@pytest.fixture
def networks(quell, monkeypatch):
    """A list that grows by one whenever a network runs."""
    runner, runs = quell("denoise_core.filter.runner").Runner, []
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda *given: runs.append(given[1]) or run(*given))
    return runs


def test_a_scene_without_a_compositor_gets_one_that_denoises(scene, render):
    scene.render.film_transparent, scene.render.compositor_device = True, "CPU"
    bpy.ops.quell.add_node()
    passes, result = render()
    assert_same(result, expected(passes["Combined"], passes, quality="high", prefilter="accurate"))


def test_automatic_denoising_gives_the_same_pixels(scene, node, render):
    _, by_node = render()
    node.mute, scene.quell.enabled = True, True
    passes, _ = render()
    assert_same(by_node, passes["Combined"])


def test_the_command_line_gives_the_same_pixels(scene, node, render, tmp_path):
    _, by_node = render()
    scene.render.use_compositing = False
    bpy.ops.render.render(write_still=True)
    assert (
        main(["denoise", str(tmp_path / "frame_.exr"), "--quality=fast", "--prefilter=fast"]) == 0
    )
    by_command = read_passes(tmp_path / "denoised" / "frame_.exr")["ViewLayer", ""]
    assert_same(by_node, by_command["Combined"])


def test_with_cycles_denoiser_on_the_node_starts_from_the_noisy_image(scene, render):
    scene.cycles.use_denoising, scene.render.compositor_device = True, "CPU"
    scene.render.compositor_denoise_final_quality = "FAST"
    bpy.ops.quell.add_node()
    passes, result = render()
    assert_same(result, expected(passes["Noisy Image"], passes, prefilter="accurate"))


def test_only_strength_can_be_animated(scene, node, tmp_path):
    strengths, scene.frame_end = {1: 1, 2: 0.5}, 2
    for frame, strength in strengths.items():
        node.inputs["Strength"].default_value = strength
        node.inputs["Strength"].keyframe_insert("default_value", frame=frame)
    bpy.ops.render.render(animation=True)
    for frame, strength in strengths.items():
        layers = read_passes(tmp_path / f"frame_000{frame}.exr")
        passes, result = layers["ViewLayer", ""], layers["Composite", ""]["Combined"]
        assert_same(result, expected(passes["Combined"], passes, strength=strength))
    node.inputs["HDR"].keyframe_insert("default_value")
    with pytest.raises(RuntimeError, match="HDR has keyframes"):
        bpy.ops.render.render(animation=True)
    assert "HDR has keyframes" in node.node_tree.description
    node.id_data.animation_data.action = None
    assert bpy.ops.render.render(animation=True) == {"FINISHED"}


def test_settings(scene, node, render):
    node.inputs["HDR"].default_value = False
    node.inputs["Strength"].default_value = 0.75
    node.quell_prefilter, node.quell_quality = "none", "follow_scene"
    scene.render.compositor_denoise_final_quality = "BALANCED"
    passes, result = render()
    options = {"hdr": False, "strength": 0.75, "prefilter": "none", "quality": "balanced"}
    assert_same(result, expected(passes["Combined"], passes, **options))


def test_several_nodes_share_their_prefiltered_guides(composite, render, networks, tmp_path):
    tree, layers, _ = composite
    outputs = {"Image": "Combined", DIRECT: DIRECT, INDIRECT: INDIRECT}
    for name in outputs:
        node = add_node(tree, layers.outputs[name], layers)
        node.quell_prefilter = "accurate"
        file_output(tree, node.outputs[0], tmp_path / name)
    add_node(tree, layers.outputs["Image"])  # It leads nowhere, so it costs nothing.
    passes, _ = render()
    assert len(networks) == 2 + 3
    for output, name in outputs.items():
        wanted = expected(passes[name], passes, prefilter="accurate")
        assert_same(written(tmp_path / output), wanted)


def test_a_firefly_in_one_nodes_picture_does_not_change_anothers(composite, render, tmp_path):
    tree, layers, _ = composite
    noisy = render()[0]["Combined"][..., :3]
    pictures = {"plain": noisy, "spiked": noisy.copy()}
    pictures["spiked"][20, 30] = 1e5
    for name, pixels in pictures.items():
        write_picture(tmp_path / f"{name}.exr", pixels[::-1])
    for order in (list(pictures), list(pictures)[::-1]):
        folders = [tmp_path / order[0] / name for name in order]
        before = set(tree.nodes)
        for name, folder in zip(order, folders, strict=True):
            source = tree.nodes.new("CompositorNodeImage")
            source.image = bpy.data.images.load(str(tmp_path / f"{name}.exr"))
            file_output(tree, add_node(tree, source.outputs[0], layers).outputs[0], folder)
        passes, _ = render()
        for name, folder in zip(order, folders, strict=True):
            assert_same(written(folder), expected(pictures[name], passes))
        for each in set(tree.nodes) - before:
            tree.nodes.remove(each)


def test_colour_and_alpha_fit_on_transparent_film(scene, node, render):
    use_shadow_catcher(scene)
    passes, result = render()
    np.testing.assert_array_equal(result[..., 3], passes["Combined"][..., 3])
    assert_same(result, expected(passes["Combined"], passes))


def test_links_through_reroutes_muted_nodes_and_groups(composite, node, render, quell, monkeypatch):
    tree, layers, _ = composite
    reroute, blur = tree.nodes.new("NodeReroute"), tree.nodes.new("CompositorNodeBlur")
    blur.mute = True
    group, start, end = add_group(tree, {"Unused": "Color", "Picture": "Color"})
    group.node_tree.links.new(start.outputs["Picture"], end.inputs[0])
    tree.links.new(layers.outputs[DIRECT], reroute.inputs[0])
    tree.links.new(reroute.outputs[0], blur.inputs[0])
    tree.links.new(blur.outputs[0], group.inputs["Picture"])
    tree.links.new(group.outputs[0], node.inputs["Image"])
    node.inputs["Normal"].links[0].is_muted = True
    monkeypatch.delattr(quell("operators.node.composite"), "render_helper")
    passes, result = render()
    assert_same(result, expected(passes[DIRECT], albedo=passes["Denoising Albedo"]))


def test_a_copy_of_a_node_has_its_own_result(composite, node, render, tmp_path):
    tree, layers, _ = composite
    copy = tree.nodes.new("CompositorNodeGroup")
    copy.node_tree = node.node_tree
    copy.quell_quality = copy.quell_prefilter = "fast"
    tree.links.new(layers.outputs["Image"], copy.inputs["Image"])
    file_output(tree, copy.outputs[0], tmp_path / "copy")
    passes, result = render()
    assert_same(result, expected(passes["Combined"], passes))
    assert_same(written(tmp_path / "copy"), expected(passes["Combined"]))


def test_a_node_in_a_group_that_is_used_twice(composite, render, tmp_path, quell):
    tree, layers, _ = composite
    first, start, end = add_group(tree, {"Picture": "Color"})
    inner = quell("operators.node.group").new_node(first.node_tree)
    inner.quell_quality = inner.quell_prefilter = "fast"
    first.node_tree.links.new(start.outputs[0], inner.inputs["Image"])
    first.node_tree.links.new(inner.outputs[0], end.inputs[0])
    second = tree.nodes.new("CompositorNodeGroup")
    second.node_tree = first.node_tree
    for use, name in ((first, DIRECT), (second, INDIRECT)):
        tree.links.new(layers.outputs[name], use.inputs[0])
        file_output(tree, use.outputs[0], tmp_path / name)
    passes, _ = render()
    for name in (DIRECT, INDIRECT):
        assert_same(written(tmp_path / name), expected(passes[name]))


def test_a_computed_input_inside_a_group(composite, node, render, tmp_path):
    tree, layers, _ = composite
    group, start, end = add_group(tree, {"A": "Color", "B": "Color"})
    group.node_tree.links.new(add_sum(group.node_tree, *start.outputs[:2]), end.inputs[0])
    tree.links.new(layers.outputs[DIRECT], group.inputs[0])
    tree.links.new(layers.outputs[INDIRECT], group.inputs[1])
    tree.links.new(group.outputs[0], node.inputs["Image"])
    file_output(tree, layers.outputs["Image"], tmp_path / "files")
    heard = []
    bpy.app.handlers.render_complete.append(lambda scene, *_: heard.append(scene.name))
    blocks = [len(each) for each in (bpy.data.scenes, bpy.data.node_groups)]

    passes, result = render()
    assert_same(result, expected(passes[DIRECT] + passes[INDIRECT], passes))
    assert heard == ["Scene"]
    assert [image.name for image in bpy.data.images if image.source != "VIEWER"] == [
        ".Quell Denoise"
    ]
    assert_same(written(tmp_path / "files"), passes["Combined"])
    assert blocks == [len(each) for each in (bpy.data.scenes, bpy.data.node_groups)]


def test_a_node_after_another(composite, node, render):
    tree, layers, output = composite
    tree.links.new(layers.outputs[DIRECT], node.inputs["Image"])
    last = add_node(tree, add_sum(tree, node.outputs[0], layers.outputs[INDIRECT]))
    tree.links.new(last.outputs[0], output)
    passes, result = render()
    assert_same(result, expected(expected(passes[DIRECT], passes) + passes[INDIRECT]))


def test_a_colour_that_passes_a_number_socket_is_grey(composite, node, render):
    tree, layers, _ = composite
    group, start, end = add_group(tree, {"Number": "Float"})
    group.node_tree.links.new(start.outputs[0], end.inputs[0])
    tree.links.new(layers.outputs["Image"], group.inputs[0])
    tree.links.new(group.outputs[0], node.inputs["Image"])
    node.mute = True
    _, grey = render()
    node.mute = False
    passes, result = render()
    assert_same(result, expected(grey, passes))


def test_stereo_animation_with_tiles(scene, composite, node, tmp_path):
    tree, layers, _ = composite
    scene.render.use_multiview, scene.frame_end = True, 2
    scene.cycles.use_animated_seed, scene.cycles.tile_size = True, 32
    computed = add_node(tree, add_sum(tree, layers.outputs[DIRECT], layers.outputs[INDIRECT]))
    file_output(tree, computed.outputs[0], tmp_path / "sum")
    tree.nodes[-1].format.views_format = "MULTIVIEW"
    bpy.ops.render.render(animation=True)
    for frame in ("0001", "0002"):
        saved = read_passes(tmp_path / f"frame_{frame}.exr")
        sums = read_passes(next((tmp_path / "sum").glob(f"*{frame}.exr")))
        for view in ("left", "right"):
            passes, result = saved["ViewLayer", view], saved["Composite", view]["Combined"]
            assert_same(result, expected(passes["Combined"], passes))
            total = sums["", view]["RGBA"]
            assert_same(total, expected(passes[DIRECT] + passes[INDIRECT]))


@pytest.mark.parametrize("crop", [False, True])
def test_render_region(scene, composite, node, render, tmp_path, crop):
    tree, layers, _ = composite
    scene.render.use_border, scene.render.use_crop_to_border = True, crop
    scene.render.border_min_x, scene.render.border_min_y = 0.3, 0.2
    computed = add_node(tree, add_sum(tree, layers.outputs[DIRECT], layers.outputs[INDIRECT]))
    file_output(tree, computed.outputs[0], tmp_path / "sum")
    passes, result = render()
    region = np.s_[:, :] if crop else np.s_[9:, 19:]
    traced = {name: image[region] for name, image in passes.items()}
    assert_same(result[region], expected(traced["Combined"], traced))
    assert_same(written(tmp_path / "sum"), expected(passes[DIRECT] + passes[INDIRECT]))


def test_another_layer_and_another_scene(scene, composite, node, render, tmp_path):
    tree, _, _ = composite
    other = scene.copy()
    other.cycles.seed = 5
    other.view_layers.new("Second")
    foreign = tree.nodes.new("CompositorNodeRLayers")
    foreign.scene, foreign.layer = other, "Second"
    tree.links.new(foreign.outputs["Image"], node.inputs["Image"])
    file_output(tree, foreign.outputs["Image"], tmp_path / "foreign")
    passes, result = render()
    assert not np.array_equal(written(tmp_path / "foreign"), passes["Combined"])
    assert_same(result, expected(written(tmp_path / "foreign"), passes))


def test_an_update_traces_no_ray(scene, composite, node, render, tmp_path, monkeypatch):
    tree, layers, _ = composite
    passes, _ = render()
    monkeypatch.delattr("cycles.engine.render")
    tree.links.new(layers.outputs[DIRECT], node.inputs["Image"])
    bpy.ops.quell.update_nodes()
    result = saved_render(scene, tmp_path / "again.exr")["Composite", ""]["Combined"]
    assert_same(result, expected(passes[DIRECT], passes))


def test_a_guide_from_a_layer_that_is_off_is_left_out(scene, composite, node, render):
    tree, _, _ = composite
    scene.view_layers.new("Off").use = False
    off = tree.nodes.new("CompositorNodeRLayers")
    off.layer = "Off"
    tree.links.new(off.outputs[GUIDES["Albedo"]], node.inputs["Albedo"])
    passes, result = render()
    assert_same(result, expected(passes["Combined"]))
    assert "no Denoising Albedo pass in 'Off'" in node.node_tree.description


def test_a_failed_denoise_saves_the_passes_aside(scene, node, quell, monkeypatch, tmp_path):
    def fail(*_):
        raise quell("denoise_core.errors").QuellError("The device is gone.")

    file_output(node.id_data, node.outputs[0], tmp_path / "files")
    monkeypatch.setattr(quell("denoise_core.filter.runner").Runner, "run", fail)
    with pytest.raises(RuntimeError, match=r"Quell Denoise.*The device is gone") as failure:
        bpy.ops.render.render(animation=True)
    (rescue,) = tmp_path.rglob("*.exr")
    assert str(rescue) in str(failure.value)
    assert read_passes(rescue)["ViewLayer", ""]["Combined"].any()
    assert node.label == "Not denoised: Quell Denoise"

    monkeypatch.undo()
    bpy.ops.render.render()
    assert node.label == "Quell Denoise"


@pytest.mark.parametrize(
    ("kind", "socket", "reason"),
    [
        ("Translate", "Image", "moved by 'Translate'"),
        ("CryptomatteV2", "Image", "the render's Cryptomatte"),
        ("RGBToBW", "HDR", "HDR is computed"),
    ],
)
def test_an_input_that_cannot_be_served_stops_the_render(
    composite, node, tmp_path, caplog, kind, socket, reason
):
    tree, layers, _ = composite
    before = tree.nodes.new(f"CompositorNode{kind}")
    tree.links.new(layers.outputs["Image"], before.inputs[0])
    tree.links.new(before.outputs[0], node.inputs[socket])
    file_output(tree, node.outputs[0], tmp_path / "files")
    with pytest.raises(RuntimeError, match=f"Quell stopped the render.*{reason}"):
        bpy.ops.render.render(write_still=True)
    assert not list(tmp_path.rglob("*.exr"))
    assert node.label.startswith("Not denoised")
    assert reason in node.node_tree.description
    assert reason in caplog.text


def test_a_node_in_a_library_is_refused(composite, quell, tmp_path):
    tree, layers, output = composite
    group, start, end = add_group(tree, {"Picture": "Color"})
    inside = group.node_tree
    inner = quell("operators.node.group").new_node(inside)
    inside.links.new(start.outputs[0], inner.inputs["Image"])
    inside.links.new(inner.outputs[0], end.inputs[0])
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {inside})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.node_groups = [inside.name]
    (group.node_tree,) = linked.node_groups
    tree.links.new(layers.outputs["Image"], group.inputs[0])
    tree.links.new(group.outputs[0], output)
    with pytest.raises(RuntimeError, match="Make its node group local"):
        bpy.ops.render.render(animation=True)


def test_a_mask_on_strength_and_a_value_on_a_setting(scene, composite, node, render):
    tree, layers, _ = composite
    scene.render.film_transparent = True
    off = tree.nodes.new("ShaderNodeValue")
    off.outputs[0].default_value = 0
    tree.links.new(off.outputs[0], node.inputs["HDR"])
    tree.links.new(layers.outputs["Alpha"], node.inputs["Strength"])
    passes, result = render()
    noisy = passes["Combined"]
    assert_same(result, noisy + noisy[..., 3:] * (expected(noisy, passes, hdr=False) - noisy))


def test_an_input_that_is_denoised_already_is_pointed_out(scene, node, render):
    scene.quell.enabled = True
    render()
    assert "Link Noisy Image" in node.node_tree.description
    assert node.label == "Quell Denoise"


def test_a_node_works_after_undo(scene, node, tmp_path):
    bpy.ops.ed.undo_push()
    bpy.ops.render.render()
    node.id_data.nodes.remove(node)
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    bpy.ops.render.render()
    layers = saved_render(bpy.context.scene, tmp_path / "render.exr")
    passes = layers["ViewLayer", ""]
    assert_same(layers["Composite", ""]["Combined"], expected(passes["Combined"], passes))


def test_freestyle_lines_have_to_be_a_pass_of_their_own(scene, node, render, tmp_path):
    scene.render.use_freestyle = True
    with pytest.raises(RuntimeError, match="Freestyle"):
        bpy.ops.render.render(write_still=True)
    assert not list(tmp_path.rglob("*.exr"))
    assert "As Render Pass" in node.node_tree.description
    scene.view_layers[0].freestyle_settings.as_render_pass = True
    passes, result = render()
    assert_same(result, expected(passes["Combined"], passes))


def test_a_node_from_a_later_release_is_refused(node, tmp_path):
    node.node_tree["quell_node_version"] += 1
    with pytest.raises(RuntimeError, match="later release"):
        bpy.ops.render.render(animation=True)
    assert "Update the add-on" in node.node_tree.description


def test_the_file_renders_noisy_without_quell(scene, node, render, quell, tmp_path):
    passes, denoised = render()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert not any(image.is_dirty for image in bpy.data.images)
    addon = quell().__name__
    try:
        bpy.ops.preferences.addon_disable(module=addon)
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
        assert not any(image.filepath for image in bpy.data.images)
        bpy.ops.render.render()
        plain = saved_render(bpy.context.scene, tmp_path / "plain.exr")
    finally:
        bpy.ops.preferences.addon_enable(module=addon)
    assert_same(plain["Composite", ""]["Combined"], passes["Combined"])
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.render.render()
    again = saved_render(bpy.context.scene, tmp_path / "again.exr")
    assert_same(again["Composite", ""]["Combined"], denoised)


def test_swapping_keeps_links_and_settings_and_nothing_else_changes(composite, render):
    tree, layers, output = composite
    old, frame = tree.nodes.new("CompositorNodeDenoise"), tree.nodes.new("NodeFrame")
    old.parent, old.location, old.label = frame, (30, 40), "Beauty"
    old.inputs["HDR"].default_value = False
    if "Quality" in old.inputs:
        old.inputs["Quality"].default_value, old.inputs["Prefilter"].default_value = "Fast", "None"
    else:
        old.quality, old.prefilter = "FAST", "NONE"
    for socket, name in {"Image": "Image", **GUIDES}.items():
        tree.links.new(layers.outputs[name], old.inputs[socket])
    tree.links.new(old.outputs[0], output)
    others = {node.name for node in tree.nodes} - {old.name}

    bpy.ops.quell.swap_nodes()
    (new,) = (node for node in tree.nodes if node.name not in others)
    assert (new.type, new.label, new.parent) == ("GROUP", "Beauty", frame)
    assert (tuple(new.location), len(tree.nodes), len(tree.links)) == ((30, 40), 4, 4)
    passes, result = render()
    assert_same(result, expected(passes["Combined"], passes, hdr=False, prefilter="none"))


def test_planning_changes_nothing(scene, composite, node, quell):
    def state():
        images = [(each.name, each.source, each.filepath) for each in bpy.data.images]
        return images, [(tree.name, tree.description) for tree in bpy.data.node_groups], node.label

    scene.render.use_multiview, before = True, state()
    (plan,) = quell("operators.node.plan").make_plan(scene, preview=False)
    assert (len(plan.tasks), state()) == (2, before)


def test_every_render_from_another_engine_says_that_the_node_is_idle(scene, node, capfd):
    class Idle(bpy.types.RenderEngine):
        bl_idname = bl_label = "IDLE"

        def render(self, depsgraph):
            pass

    bpy.utils.register_class(Idle)
    try:
        scene.render.engine = "IDLE"
        for _ in range(2):
            capfd.readouterr()
            bpy.ops.render.render()
            assert "from Cycles only" in capfd.readouterr().err
    finally:
        scene.render.engine = "CYCLES"
        bpy.utils.unregister_class(Idle)


def test_a_slot_that_was_never_filled_is_pointed_out(node, quell, capfd, monkeypatch):
    monkeypatch.setattr(quell("operators.node.cache").NodeCache, "take_passes", lambda *_: None)
    bpy.ops.render.render()
    assert "so it was not denoised" in capfd.readouterr().err
    assert node.label.startswith("Not denoised")


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="strips have no compositor")
def test_a_node_in_a_strips_modifier_is_pointed_out(scene, node, capfd):
    strips = scene.sequence_editor_create().strips
    strip = strips.new_effect("Card", "COLOR", 1, 1, length=9)
    strip.modifiers.new("Denoise", "COMPOSITOR").node_group = node.id_data
    scene.render.use_compositing = False
    bpy.ops.render.render()
    assert "modifier of 'Card' does not denoise" in capfd.readouterr().err


@pytest.fixture
def editor(scene, node, quell, monkeypatch):
    """The window's timer, with a compositor on show after a render."""
    in_editor = quell("operators.node.in_editor")
    monkeypatch.setattr(in_editor, "_scene_on_show", lambda: scene)
    bpy.ops.render.render()
    return in_editor


def test_the_timer_outlives_an_exception(node, editor, quell, monkeypatch, networks):
    with monkeypatch.context() as broken:
        broken.setattr(quell("operators.node.cache"), "make_plan", lambda *_, **__: 1 / 0)
        assert editor._tick() == editor.BUSY_TICK
    node.quell_prefilter = "none"
    editor.note_edit()
    editor._tick()
    quell("operators.session").per_file(editor.EditorUpdates).running[1].wait()
    assert len(networks) == 1


def test_the_window_does_not_wait_while_other_work_has_the_denoiser(node, editor, quell):
    session, busy, over = quell("operators.session"), threading.Event(), threading.Event()
    waited_out = []

    def sequence():
        busy.set()
        waited_out.append(not over.wait(20))

    monitor = quell("denoise_core.monitor").QUIET
    thread = threading.Thread(target=session._runner.attempt, args=(sequence, monitor))
    thread.start()
    busy.wait()
    for node.quell_prefilter in ("fast", "none"):
        editor.note_edit()
        editor._tick()
    updates = session.per_file(editor.EditorUpdates)
    _, task = updates.running
    updates.stop()
    task.wait()
    session.reset()
    over.set()
    thread.join()
    assert waited_out == [False]
