"""Renders beside scripts and other add-ons: Ctrl-C, cleared handlers, and saving in the middle."""

import signal
from contextlib import ExitStack
from itertools import count

import bpy
import cycles
import pytest
from support import nodes, renders, scenes

RENDER_EVENTS = [name for name in dir(bpy.app.handlers) if name.startswith("render_")]
MODES = {"plain": {}, "subpixels": {"subpixels": 2}, "temporal": {"temporal": 1}}


@pytest.fixture
def scene(scene):
    scene.render.resolution_percentage, scene.quell.enabled = 50, True
    renders.animate(scene, 2)
    return scene


@pytest.fixture(params=MODES)
def shot(scene, request):
    for setting in MODES[request.param].items():
        setattr(scene.quell, *setting)
    return scene


def frames(scene, folder):
    scene.render.filepath = str(folder / "frame_")
    bpy.ops.render.render(animation=True)
    return renders.frames_in(folder)


def assert_same_frames(ours, expected):
    assert ours.keys() == expected.keys() == {1, 2}
    for number, passes in expected.items():
        renders.assert_same(ours[number], passes)


def interrupt_in(monkeypatch, owner, name):
    function = getattr(owner, name)

    def interrupted(*arguments, **more):
        signal.raise_signal(signal.SIGINT)
        return function(*arguments, **more)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("during", ["create", "render", "run"])
def test_ctrl_c_writes_no_file_and_reaches_the_script(shot, quell, tmp_path, during):
    renders.add_second_layer(shot)
    shot.render.use_placeholder = True
    tree, layers, _ = scenes.compositor(shot)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "out")
    settings = renders.settings_of(shot)
    owner = quell("denoise_core.filter.runner").Runner if during == "run" else cycles.engine
    with pytest.MonkeyPatch.context() as patch:
        interrupt_in(patch, owner, during)
        with pytest.raises(KeyboardInterrupt):
            bpy.ops.render.render(animation=True)
    assert not list(tmp_path.rglob("*.exr"))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert renders.settings_of(shot) == settings
    bpy.ops.render.render(write_still=True)
    assert (tmp_path / "frame_.exr").exists()


def test_ctrl_c_between_frames_keeps_those_that_are_done(scene, tmp_path):
    with (
        renders.handling("render_write", lambda *_: signal.raise_signal(signal.SIGINT)),
        pytest.raises(KeyboardInterrupt),
    ):
        bpy.ops.render.render(animation=True)
    assert list(renders.frames_in(tmp_path)) == [1]


@pytest.mark.parametrize("operator", ["denoise_render", "estimate_samples"])
def test_ctrl_c_in_an_operator_reaches_the_script(scene, quell, monkeypatch, operator):
    bpy.ops.render.render()
    interrupt_in(monkeypatch, quell("denoise_core.filter.runner").Runner, "run")
    with pytest.raises(KeyboardInterrupt):
        getattr(bpy.ops.quell, operator)()
    assert list(bpy.data.scenes) == [scene]


def test_clearing_the_handlers_changes_no_frame(shot, tmp_path):
    expected = frames(shot, tmp_path / "expected")
    for event in RENDER_EVENTS:
        getattr(bpy.app.handlers, event).clear()
    assert_same_frames(frames(shot, tmp_path), expected)


@pytest.mark.parametrize("events", [["render_init"], ["render_pre"], RENDER_EVENTS], ids=str)
@pytest.mark.parametrize("way", ["keeping them", "popping them"])
def test_other_ways_to_take_the_handlers_out(scene, tmp_path, events, way):
    expected, kept = frames(scene, tmp_path / "expected"), []
    for listed in (getattr(bpy.app.handlers, event) for event in events):
        kept += listed if way == "keeping them" else []
        while listed:
            listed.pop()
    assert_same_frames(frames(scene, tmp_path), expected)


def saving_at_each_event(folder, stack):
    def save(*_):
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / f"{next(numbers)}.blend"), copy=True)

    numbers = count()
    for event in (
        "render_init",
        "render_pre",
        "frame_change_post",
        "render_post",
        "render_complete",
    ):
        stack.enter_context(renders.handling(event, save))
    bpy.app.handlers.render_pre.insert(0, save)
    stack.callback(bpy.app.handlers.render_pre.remove, save)


def assert_saved_as(settings, folder):
    paths = list(folder.glob("*.blend"))
    assert paths
    for path in paths:
        bpy.ops.wm.open_mainfile(filepath=str(path))
        (scene,) = bpy.data.scenes
        assert not [image for image in bpy.data.images if image.filepath]
        for saved, own in zip(renders.settings_of(scene), settings, strict=True):
            names = [n for n in own if not n.startswith(("frame_", "session_uid", "users"))]
            assert {name: saved[name] for name in names} == {name: own[name] for name in names}


def test_a_file_saved_during_a_render_has_nothing_of_quells(shot, tmp_path):
    bpy.ops.quell.add_node()
    expected, settings = frames(shot, tmp_path), renders.settings_of(shot)
    with ExitStack() as stack:
        saving_at_each_event(tmp_path, stack)
        assert_same_frames(frames(shot, tmp_path), expected)
    assert_saved_as(settings, tmp_path)


@pytest.mark.parametrize("operator", ["denoise_render", "estimate_samples"])
def test_nor_has_one_saved_during_an_operator(scene, quell, tmp_path, operator):
    scene.render.use_persistent_data, scene.cycles.samples = True, 16
    bpy.ops.render.render()
    renders.use_border(scene)
    settings = renders.settings_of(scene)
    with ExitStack() as stack:
        saving_at_each_event(tmp_path, stack)
        if operator == "denoise_render":
            bpy.ops.quell.denoise_render()
        else:
            steps = quell("operators.estimate.comparison").compare(scene)
            assert next(steps) < next(steps)
            steps.close()
    assert_saved_as(settings, tmp_path)


def test_a_node_saved_during_a_render_in_a_window_works_again(scene, quell, tmp_path, monkeypatch):
    bpy.ops.quell.add_node()
    expected = renders.render(scene, tmp_path)["Composite", ""]["Combined"]
    with monkeypatch.context() as patch:
        patch.setattr(quell("operators.node.in_editor"), "_is_rendering", lambda: True)
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), copy=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert not [image for image in bpy.data.images if image.filepath]
    nodes.assert_same(
        renders.render(bpy.context.scene, tmp_path)["Composite", ""]["Combined"], expected
    )
