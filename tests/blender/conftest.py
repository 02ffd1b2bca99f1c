"""The checkout, enabled as an extension in the `bpy` module, and a fresh scene for each test."""

import os
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
ADDON = "bl_ext.user_default.quell"

if find_spec("bpy") is None:
    collect_ignore_glob = ["test_*.py"]
else:
    # Blender looks for its user folder once, on import, so this cannot wait for a fixture.
    USER_FOLDER = tempfile.TemporaryDirectory(prefix="quell-tests-")
    os.environ["BLENDER_USER_RESOURCES"] = USER_FOLDER.name
    repository = Path(USER_FOLDER.name, "extensions", "user_default")
    repository.mkdir(parents=True)
    (repository / "quell").symlink_to(CHECKOUT)

    import bpy
    from support import scenes


@pytest.fixture(scope="session")
def quell():
    """Enables the add-on. `quell("operators.session")` is that module as Blender has loaded it."""
    bpy.ops.preferences.addon_enable(module=ADDON)
    yield lambda name="": import_module(f"{ADDON}.{name}") if name else sys.modules[ADDON]
    bpy.ops.preferences.addon_disable(module=ADDON)


@pytest.fixture
def scene(quell, tmp_path):
    """A small, noisy Cycles scene in a new file. Cycles' denoiser is off, and Quell is plain."""
    scene = scenes.fresh_scene()
    scene.render.filepath = str(tmp_path / "frame_")
    scene.quell.quality = "fast"
    scene.quell.prefilter = "fast"
    scene.quell.subpixels, scene.quell.passes = 1, "beauty"
    return scene


@pytest.fixture
def traced(scene, quell, monkeypatch):
    """The numbers of the frames that Cycles traces, without the traces of their shared sample."""
    from cycles import engine

    numbers, render = [], engine.render

    shared = quell("operators.render.sampling").SHARED_SAMPLE

    def counted(tracing, depsgraph):
        if any(getattr(depsgraph.scene_eval.cycles, name) != shared[name] for name in shared):
            numbers.append(scene.frame_current)
        render(tracing, depsgraph)

    monkeypatch.setattr(engine, "render", counted)
    return numbers


def pytest_itemcollected(item):
    # It is how Python tells of an engine that outlived its render, and leaked Cycles' session.
    item.add_marker(pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning"))
