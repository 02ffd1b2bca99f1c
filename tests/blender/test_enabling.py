"""What enabling the add-on changes, and that disabling it undoes all of that."""

import subprocess
import sys
import threading

import bpy
import cycles
import pytest
from support import renders, scenes

from denoise_core.options import OPTIONS


def state():
    names = [name for name in dir(bpy.app.handlers) if isinstance(handlers(name), list)]
    methods = dict(vars(cycles.CyclesRender))
    return (
        methods,
        {name: list(handlers(name)) for name in names},
        hasattr(bpy.types.Scene, "quell"),
    )


def handlers(name):
    return getattr(bpy.app.handlers, name)


@pytest.fixture
def disabled(scene, quell):
    quell().unregister()
    yield quell()
    quell().unregister()
    quell().register()


def test_disabling_restores_cycles_exactly(scene, disabled, tmp_path):
    before, stock = state(), renders.render(scene, tmp_path)[renders.LAYER]
    disabled.register()
    scene.quell.enabled = True
    bpy.ops.render.render()
    assert state() != before
    disabled.unregister()
    assert state() == before
    again = renders.render(scene, tmp_path)[renders.LAYER]
    assert again.keys() == stock.keys()
    renders.assert_same(again, stock)


def test_another_add_ons_wrapper_outlives_quells(scene, disabled, tmp_path, monkeypatch):
    monkeypatch.setattr(cycles.CyclesRender, "render", cycles.CyclesRender.render)
    disabled.register()
    scene.quell.enabled, inner, calls = True, cycles.CyclesRender.render, []

    def theirs(self, depsgraph):
        calls.append(depsgraph)
        inner(self, depsgraph)

    cycles.CyclesRender.render = theirs
    assert "Noisy Image" in renders.render(scene, tmp_path)[renders.LAYER]
    disabled.unregister()
    assert list(renders.render(scene, tmp_path)[renders.LAYER]) == ["Combined"]
    assert len(calls) == 2


def test_an_unexpected_cycles_is_left_alone(disabled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cycles.CyclesRender, "render", lambda self, depsgraph, more: None)
        before = state()
        with pytest.raises(Exception, match="Cycles is not as Quell expects"):
            disabled.register()
        assert state() == before


def test_enabling_loads_nothing_heavy(quell):
    script = (
        "import sys, bpy; known = set(sys.modules);"
        f"bpy.ops.preferences.addon_enable(module={quell().__name__!r});"
        "print(*set(sys.modules) - known);"
        f"bpy.ops.preferences.addon_disable(module={quell().__name__!r})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    loaded = done.stdout.decode().split()
    assert f"{quell().__name__}.operators.cycles.engine" in loaded
    assert not {"numpy", "OpenImageIO", "cupy", "tqdm"} & set(loaded)


def test_saved_choices_keep_their_numbers(scene):
    properties = scene.quell.bl_rna.properties
    stored = {
        name: {item.identifier: item.value for item in properties[name].enum_items}
        for name in ("quality", "prefilter", "wrap", "alpha")
    }
    assert stored == {
        "quality": {"high": 0, "balanced": 1, "fast": 2, "best": 3},
        "prefilter": {"accurate": 0, "fast": 1, "none": 2},
        "wrap": {"none": 0, "x": 1, "xy": 2},
        "alpha": {"keep": 0, "denoise": 1},
    }
    assert all(stored[name].keys() == OPTIONS[name].choices.keys() for name in stored)


def test_settings_are_saved_with_the_file(scene, quell, tmp_path):
    scene.quell.enabled, scene.quell.temporal, scene.quell.pass_menu = True, 2, "all"
    options = quell("operators.settings.options").scene_settings
    before = options(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert bpy.context.scene.quell.enabled
    assert options(bpy.context.scene) == before | {"passes": "all"}


@pytest.mark.parametrize("enabled_later", [False, True])
def test_links_from_quells_passes_work_after_opening_the_file(
    scene, quell, tmp_path, enabled_later
):
    scene.quell.enabled = True
    tree, layers, output = scenes.compositor(scene)
    tree.links.new(layers.outputs["Denoising Albedo"], output)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    if enabled_later:
        bpy.ops.preferences.addon_disable(module=quell().__name__)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    if enabled_later:
        bpy.ops.preferences.addon_enable(module=quell().__name__)
    result = renders.render(bpy.context.scene, tmp_path)
    albedo = result[renders.LAYER]["Denoising Albedo"]
    assert (result["Composite", ""]["Combined"][..., :3] == albedo).all()


def test_background_work_reports_progress_and_stops_when_asked(quell):
    halfway, asked = threading.Event(), threading.Event()

    def work(monitor):
        monitor.progress(0.5)
        halfway.set()
        asked.wait(30)
        monitor.progress(0.6)

    job = quell("operators.background").BackgroundTask(work)
    assert halfway.wait(30)
    assert (job.fraction, job.done) == (0.5, False)
    job.cancel()
    asked.set()
    with pytest.raises(quell("denoise_core").Cancelled):
        job.result()
