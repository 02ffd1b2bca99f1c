"""An automatic render that goes wrong."""

import re
import tempfile
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.pictures import psnr

from denoise_core.files.passes import read_passes


@pytest.fixture
def scene(scene):
    scene.quell.enabled = True
    return scene


@pytest.fixture
def gpu(quell, monkeypatch):
    """The CPU back end under a GPU's name. `auto` has chosen it."""
    session = quell("operators.session")
    monkeypatch.delenv("QUELL_BACKEND", raising=False)
    runner = session.runner(quell("operators.settings.options").options_for(backend="auto"))
    runner.backend.name, runner._reserves = "cudnn", [runner.backend.name]
    runner.backend.is_on_a_card = True
    yield runner.backend
    session.reset()


def rescue_file(caught):
    return Path(re.search(r"saved in (.*\.exr)", str(caught.value))[1])


@pytest.mark.parametrize("temporal", [0, 1])
@pytest.mark.parametrize("failure", ["no such pass", "fault"])
def test_a_frame_that_fails_is_rescued_and_not_written(
    scene, quell, tmp_path, monkeypatch, failure, temporal
):
    renders.add_second_layer(scene)
    renders.animate(scene, 2)
    scene.cycles.use_animated_seed, scene.quell.enabled = True, False
    scene.cycles.use_sample_subset = True  # So Temporal leaves the frame its own samples.
    plain = renders.render(scene, tmp_path)
    scene.quell.enabled, scene.quell.temporal = True, temporal
    scene.render.use_placeholder = True
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "out")
    if failure == "fault":
        monkeypatch.setattr(quell("denoise_core.filter.runner").Runner, "run", lambda *_: 1 / 0)
    else:
        scene.quell.passes = "Nonsense"

    with pytest.raises(RuntimeError, match="Quell could not denoise frame 1") as caught:
        bpy.ops.render.render(animation=True)
    rescued = rescue_file(caught)
    assert set(tmp_path.rglob("*.exr")) == {tmp_path / "result.exr", rescued}
    assert rescued.stat().st_mode == (tmp_path / "result.exr").stat().st_mode
    for key, passes in plain.items():
        renders.assert_same(read_passes(rescued)[key], passes)
    assert not scene.render.use_persistent_data


def test_a_rescued_frame_can_be_denoised_afterwards(scene, tmp_path):
    expected = renders.render(scene, tmp_path)[renders.LAYER]["Combined"]
    scene.quell.passes = "Nonsense"
    with pytest.raises(RuntimeError, match="There is no pass 'Nonsense'") as caught:
        bpy.ops.render.render(write_still=True)
    assert not list(tmp_path.glob("frame_*"))

    scene.quell.passes = "beauty"
    bpy.ops.quell.denoise_sequence(filepath=str(rescue_file(caught)), output=f"{tmp_path}/a.exr")
    bpy.ops.quell.denoise_render()
    for layers in read_passes(tmp_path / "a.exr"), renders.result(scene, tmp_path):
        np.testing.assert_array_equal(layers[renders.LAYER]["Combined"], expected)


def test_without_an_output_folder_the_rescue_goes_to_the_temporary_one(
    scene, tmp_path, monkeypatch
):
    (tmp_path / "a file").touch()
    scene.render.filepath, scene.quell.passes = f"{tmp_path}/a file/", "Nonsense"
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(RuntimeError) as caught:
        bpy.ops.render.render()
    assert rescue_file(caught).parent == tmp_path / "quell_rescue"
    assert read_passes(rescue_file(caught))[renders.LAYER]["Combined"].any()


@pytest.mark.parametrize("temporal", [0, 1])
def test_the_cpu_takes_over_from_a_gpu_that_fails_mid_shot(
    scene, quell, gpu, tmp_path, capfd, temporal
):
    renders.animate(scene, 3)
    scene.quell.temporal = temporal
    bpy.ops.render.render(animation=True)
    expected = renders.frames_in(tmp_path)

    def fail(*_):
        raise quell("denoise_core.backends.protocol").DeviceError("It fell off the bus.")

    scene.render.filepath = str(tmp_path / "again/frame_")
    with renders.handling("render_post", lambda *_: setattr(gpu, "run", fail)):
        bpy.ops.render.render(animation=True)
    assert "".join(capfd.readouterr()).count(", as cudnn failed. It fell off the bus.") == 1
    ours = renders.frames_in(tmp_path / "again")
    for number in 1, 2, 3:
        renders.assert_same(ours[number], expected[number])


@pytest.mark.parametrize(("device", "releases"), [("CPU", [3]), ("GPU", [1, 2, 3, 3])])
def test_a_gpu_keeps_its_memory_through_a_shot_only_if_cycles_does_not_need_it(
    scene, gpu, device, releases
):
    renders.animate(scene, 3)
    scene.cycles.device, frames, released = device, [], []
    gpu.release = lambda: released.append(len(frames))
    with renders.handling("render_pre", lambda *_: frames.append(1)):
        bpy.ops.render.render(animation=True)
    assert released == releases


def test_a_gpu_that_runs_out_of_memory_gets_smaller_tiles(scene, gpu, tmp_path, capfd):
    scene.render.resolution_x, scene.render.resolution_y = 1200, 16
    run, widths = gpu.run, []

    def short_of_memory(network, encoding, sources, *more):
        widths.append(sources[0].shape[1])
        if widths[-1] == 1200:
            raise MemoryError
        run(network, encoding, sources, *more)

    gpu.run = short_of_memory
    ours = renders.render(scene, tmp_path)[renders.LAYER]
    assert widths[0] == 1200 > widths[-1]
    assert "cudnn failed" not in "".join(capfd.readouterr())
    expected = renders.denoised(ours, scene, "Noisy Image")
    assert psnr(ours["Combined"], expected) > 70
