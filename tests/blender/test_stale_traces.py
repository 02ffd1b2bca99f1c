"""Finishing never delivers a frame from an earlier state of the scene as a new one."""

import shutil
from itertools import pairwise
from pathlib import Path

import bpy
import pytest
from support import renders, scenes
from support.files import quell as quell_command
from support.stages import ages, assert_alike, make_a_shot, names, run, trace_file

from denoise_core import denoise_files


@pytest.fixture
def scene(scene, tmp_path):
    return make_a_shot(scene, tmp_path)


def recolour():
    bpy.data.lights["Light"].color = 1, 0.2, 0.1


def render_whole(scene, folder):
    """Gives the folder, and leaves the shot's own output alone."""
    path, scene.render.filepath = scene.render.filepath, str(folder / "frame_")
    run(scene, "whole")
    scene.render.filepath = path
    return folder


def test_another_files_traces_are_refused_by_its_name(scene, tmp_path):
    scene.quell.traces = "//traces/"
    for name in "ab":
        bpy.data.objects["Cube"].scale *= 0.8
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / f"{name}.blend"))
        run(scene, "trace")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    with pytest.raises(RuntimeError, match=r"another state of the scene \(b\.blend .*: Object\)"):
        run(bpy.context.scene, "finish")


@pytest.mark.parametrize("deletes_frames", [False, True])
@pytest.mark.once
def test_with_overwrite_off_both_jobs_bring_an_edit_through(scene, tmp_path, deletes_frames):
    scene.render.use_overwrite = False
    for stage in "trace", "finish":
        run(scene, stage)
    recolour()
    with pytest.raises(RuntimeError, match="it differs in: Light"):
        run(scene, "finish")
    if deletes_frames:
        shutil.rmtree(tmp_path / "out")
    for stage in "trace", "finish":
        run(scene, stage)
    assert_alike(tmp_path / "out", render_whole(scene, tmp_path / "whole"))


@pytest.mark.once
def test_an_interrupted_job_is_an_error_that_names_the_old_frames(scene, tmp_path):
    run(scene, "trace")
    bpy.data.materials["Material"].node_tree.nodes["Principled BSDF"].inputs[0].default_value[0] = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    run(scene, "trace", 1, 2)
    with pytest.raises(RuntimeError, match=r"Material\)\. Trace frames 3\.\.4 again"):
        run(scene, "finish")
    assert sorted(ages(tmp_path / "out")) == [1]
    results = denoise_files(tmp_path / "traces", tmp_path / "cli", temporal=1, quality="fast")
    assert [each.frame for each in results if "another state" in each.message] == [2, 3]


@pytest.mark.parametrize(("last", "step"), [(3, 1), (4, 3)])
@pytest.mark.parametrize("overwrites", [False, True])
@pytest.mark.once
def test_a_shorter_shot_has_no_old_neighbours(scene, tmp_path, last, step, overwrites):
    run(scene, "trace")
    recolour()
    scene.frame_end, scene.frame_step, scene.render.use_overwrite = last, step, overwrites
    for stage in "trace", "finish":
        run(scene, stage)
    assert_alike(tmp_path / "out", render_whole(scene, tmp_path / "whole"))


@pytest.mark.once
def test_what_finishing_applies_may_change_and_the_shot_may_move(scene, tmp_path):
    scene.quell.traces, scene.render.filepath = "//traces/", "//out/frame_"
    (tmp_path / "a").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a/shot.blend"))
    run(scene, "trace")
    scenes.compositor(scene)
    scene.quell.strength, scene.view_settings.exposure = 0.5, 1
    scene.frame_set(3)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a/graded.blend"))
    (tmp_path / "a").rename(tmp_path / "b")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "b/graded.blend"))
    run(bpy.context.scene, "finish")
    assert_alike(tmp_path / "b/out", render_whole(bpy.context.scene, tmp_path / "whole"))


@pytest.mark.parametrize("overwrites", [False, True])
@pytest.mark.once
def test_a_retake_finishes_and_tells_which_frames_are_from_which_state(
    scene, tmp_path, capfd, overwrites
):
    scene.frame_end, scene.render.use_overwrite = 5, overwrites
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "old.blend"))
    for stage in "trace", "finish":
        run(scene, stage)
    expected, before = render_whole(scene, tmp_path / "old"), ages(tmp_path / "out")
    recolour()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "new.blend"))
    new = render_whole(scene, tmp_path / "new")
    for number in 2, 3:
        shutil.copy(new / f"frame_000{number}.exr", expected)
    assert bpy.ops.quell.retake_frames(first=2, last=3) == {"FINISHED"}
    capfd.readouterr()
    run(scene, "finish")
    assert_alike(tmp_path / "out", expected)
    redone = [n for n, age in sorted(ages(tmp_path / "out").items()) if age != before[n]]
    assert redone == ([1, 2, 3, 4, 5] if overwrites else [2, 3])
    said, review = "".join(capfd.readouterr()), quell_command("review", tmp_path / "out")
    assert review.status == 0
    for text in said, str(review):
        assert "frames 1,4..5 from old.blend" in text
        assert "frames 2..3 from new.blend" in text
    results = denoise_files(tmp_path / "traces", tmp_path / "cli", temporal=1, quality="fast")
    assert [each.status for each in results] == ["denoised"] * 5


@pytest.mark.once
def test_a_retake_may_have_more_samples_but_no_other_size(scene, monkeypatch):
    run(scene, "trace")
    scene.cycles.samples = 8
    with monkeypatch.context() as environment:
        environment.setenv("QUELL_STAGE", "retake")
        run(scene, "whole", 4)
    run(scene, "finish")
    scene.render.resolution_percentage = 50
    bpy.ops.quell.retake_frames(first=4)
    with pytest.raises(RuntimeError, match="the resolution was 48 x 40"):
        run(scene, "finish")


@pytest.mark.once
def test_a_retake_that_was_stopped_is_missed(scene, quell, monkeypatch):
    run(scene, "trace")
    recolour()
    tracer = quell("operators.cycles.tracer").Tracer
    trace = tracer.trace

    def fail_at_the_last(self, overrides):
        if self.scene.frame_current == 4:
            raise MemoryError
        return trace(self, overrides)

    with monkeypatch.context() as patched:
        patched.setattr(tracer, "trace", fail_at_the_last)
        with pytest.raises(RuntimeError, match="MemoryError"):
            bpy.ops.quell.retake_frames(first=2, last=3)
    with pytest.raises(RuntimeError, match=r"0003\.exr is from another state"):
        run(scene, "finish")


def test_a_scene_that_a_handler_sets_up_is_held_to_each_frame(scene, tmp_path):
    strengths = {"now": 300}

    def set_up(scene, *_):
        bpy.data.lights["Light"].energy = strengths["now"] * (5 + scene.frame_current)

    with renders.handling("frame_change_pre", set_up):
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
        for number in 3, 1, 4, 2:
            scene.frame_set(number)
            run(scene, "trace", number)
        run(scene, "finish")
        assert_alike(tmp_path / "out", render_whole(scene, tmp_path / "whole"))
        strengths["now"] = 100
        with pytest.raises(RuntimeError, match="it differs in: Light"):
            run(scene, "finish")


def add_a_simulation_zone():
    """It lifts the cube further in each frame, once it is baked."""
    tree = bpy.data.node_groups.new("Rise", "GeometryNodeTree")
    for way in "INPUT", "OUTPUT":
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    kinds = "SimulationInput", "SetPosition", "SimulationOutput"
    first, move, last = (tree.nodes.new(f"GeometryNode{each}") for each in kinds)
    first.pair_with_output(last)
    move.inputs["Offset"].default_value.z = 0.2
    chain = tree.nodes.new("NodeGroupInput"), first, move, last, tree.nodes.new("NodeGroupOutput")
    for before, after in pairwise(chain):
        tree.links.new(before.outputs["Geometry"], after.inputs["Geometry"])
    cube = bpy.context.view_layer.objects.active = bpy.data.objects["Cube"]
    cube.modifiers.new("Rise", "NODES").node_group = tree
    cube.select_set(True)


def test_a_packed_bake_is_an_edit(scene, tmp_path):
    add_a_simulation_zone()
    scene.render.use_overwrite, scene.view_layers[0].use_pass_vector = False, True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    run(scene, "trace")
    bpy.ops.object.simulation_nodes_cache_bake(selected=True)
    with pytest.raises(RuntimeError, match='the geometry of "Cube"'):
        run(scene, "finish")
    run(scene, "trace")
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    for first in 3, 1:
        run(bpy.context.scene, "finish", first, first + 1)
    assert_alike(tmp_path / "out", render_whole(bpy.context.scene, tmp_path / "whole"))


def move_the_strokes(scene):
    bpy.data.objects["Suzanne"].location.z += 0.5


def grade(scene):
    scene.view_settings.exposure = 1


def add_a_node(scene):
    tree = scene.node_tree if bpy.app.version < (5, 0) else bpy.data.node_groups["Tree"]
    tree.nodes.new("CompositorNodeInvert")


@pytest.mark.parametrize("edit", [move_the_strokes, grade, add_a_node])
@pytest.mark.once
def test_with_overwrite_off_what_finishing_applies_makes_frames_stale(scene, tmp_path, edit):
    renders.add_pencil_stroke(scene)
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "node")
    scene.render.use_overwrite, scene.frame_end = False, 1
    for stage in "trace", "finish":
        run(scene, stage)
    before = ages(tmp_path / "out")
    run(scene, "finish")
    assert ages(tmp_path / "out") == before
    edit(scene)
    run(scene, "finish")
    assert ages(tmp_path / "out") != before


def test_a_refusal_leaves_the_finished_video(scene, tmp_path):
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format = "FFMPEG"
    for stage in "trace", "finish":
        run(scene, stage)
    (video,) = (tmp_path / "out").iterdir()
    whole = video.read_bytes()
    recolour()
    with pytest.raises(RuntimeError, match="another state"):
        run(scene, "finish")
    assert [each.read_bytes() for each in (tmp_path / "out").iterdir()] == [whole]


def cut(path):
    path.write_bytes(path.read_bytes()[:-500])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def empty(path):
    path.write_bytes(b"")


@pytest.mark.parametrize("harm", [cut, flip_a_bit, empty, Path.unlink])
@pytest.mark.once
def test_running_the_tasks_again_mends_what_a_killed_worker_left(scene, tmp_path, traced, harm):
    scene.render.use_overwrite, scene.render.use_placeholder, scene.frame_end = False, True, 3
    for stage in "trace", "finish":
        run(scene, stage)
    traced.clear()
    for number in 0, 2:
        harm(trace_file(tmp_path, number))
    run(scene, "trace")
    assert traced == [0, 1, 2]
    run(scene, "finish")
    (cut if harm is flip_a_bit else harm)(tmp_path / "out/frame_0003.exr")
    before = ages(tmp_path / "out")
    run(scene, "finish")
    assert [n for n, age in ages(tmp_path / "out").items() if age != before.get(n)] == [3]
    assert_alike(tmp_path / "out", render_whole(scene, tmp_path / "whole"))


def key_a_layer_on(scene):
    renders.add_second_layer(scene)
    for frame, scene.view_layers[1].use in (1, False), (3, True):
        scene.view_layers[1].keyframe_insert("use", frame=frame)


def name_the_camera(scene):
    if bpy.app.version < (5, 0):
        pytest.skip("this Blender has no {camera_name}")
    renders.add_cut(scene, 3)
    scene.quell.traces = ""
    scene.render.filepath += "{camera_name}_"


def make_an_edit(scene):
    shot = scene.copy()
    scene.camera = None
    for each in (*scene.collection.children,):
        scene.collection.children.unlink(each)
    scene.sequence_editor_create().strips.new_scene("Shot", shot, 1, 1)


def name_two_layers_alike(scene):
    renders.add_second_layer(scene)
    scene.view_layers[0].name, scene.view_layers[1].name = "Main", "main"


@pytest.mark.parametrize(
    "setup", [key_a_layer_on, name_the_camera, make_an_edit, name_two_layers_alike]
)
def test_tasks_give_what_a_whole_render_gives(scene, tmp_path, setup):
    setup(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    run(scene, "whole")
    (tmp_path / "out").rename(tmp_path / "whole")
    scene.render.use_overwrite, before = False, renders.settings_of(scene)[1:3]
    for number in 4, 1, 3, 2:
        scene.frame_set(number)
        run(scene, "trace", number)
    assert not list(tmp_path.glob("out/*.exr"))
    assert renders.settings_of(scene)[1:3] == [before[0], before[1] | {"use_overwrite": "False"}]
    run(scene, "finish")
    finished = ages(tmp_path / "out")
    run(scene, "finish")
    assert ages(tmp_path / "out") == finished
    traces = [each.name.casefold() for each in tmp_path.glob("**/*traces/*.exr")]
    assert len(traces) == len(set(traces))
    shutil.rmtree(tmp_path / "out/frame_cameras_traces", ignore_errors=True)
    assert_alike(tmp_path / "out", tmp_path / "whole")


def test_the_log_names_the_trace_files_and_no_temporary_one(scene, tmp_path, capfd):
    run(scene, "trace", 1)
    saved = [line for line in capfd.readouterr().out.splitlines() if "Saved" in line]
    assert saved == [f"Saved: '{trace_file(tmp_path, number)}'" for number in range(3)]


def test_trace_files_of_the_last_release_still_finish(quell, tmp_path, capfd):
    shutil.copytree(Path(__file__).with_name("format_3"), tmp_path, dirs_exist_ok=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    run(bpy.context.scene, "finish")
    assert "An earlier version of Quell" in capfd.readouterr().err
    assert names(tmp_path / "out") == ["frame_0001.exr"]
    expected, ours = (renders.frames_in(tmp_path / each)[1] for each in ("finished", "out"))
    # The blending networks have been trained again since, so the frames are alike but not equal.
    denoised, noisy = (ours[name] - expected["Combined"] for name in ("Combined", "Noisy Image"))
    assert denoised.std() < 0.5 * noisy.std()
    assert ours["Noisy Image"].mean() == pytest.approx(expected["Noisy Image"].mean(), rel=1e-3)
