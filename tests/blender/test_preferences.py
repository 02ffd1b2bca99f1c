"""The preferences, and installing GPU support with stand-ins for the driver and the wheels."""

import os
import threading
import time
from unittest.mock import MagicMock

import bpy
import numpy as np
import pytest
from support import wheels

VARIABLE = "QUELL_GPU_LIBRARIES"


@pytest.fixture
def preferences(quell):
    preferences = quell("operators.settings.options").preferences()
    yield preferences
    for name in (*quell("operators.settings.options").IN_PREFERENCES, "gpu_libraries"):
        preferences.property_unset(name)
    quell("operators.settings.machine").refresh()


@pytest.fixture
def offline(quell, preferences, tmp_path, monkeypatch):
    """A machine with a GPU and a local package index. Gives the release that fits it."""
    module = quell("denoise_core.backends.nvidia.setup.driver")
    driver = module.Driver((12, 8), (module.Gpu("RTX", (8, 6)),))
    monkeypatch.setattr(module, "find_driver", lambda: driver)
    monkeypatch.setattr(
        quell("operators.settings.machine"), "installed_folder", lambda: tmp_path / "u/gpu"
    )
    release = quell("denoise_core.backends.nvidia.setup.pins").choose_release(
        driver, np.__version__
    )
    wheels.write_release(tmp_path, release)
    wheels.offline_pip(monkeypatch, tmp_path)
    return release


@pytest.fixture
def online(quell, offline, monkeypatch):
    """Blender itself stays offline, because online it would contact its own servers."""
    monkeypatch.setattr(quell("operators.settings.gpu_support"), "may_go_online", lambda: True)
    return offline


def drawn_statuses(quell):
    layout = MagicMock()
    quell("ui.preferences")._draw_statuses(layout)
    return [call.kwargs["text"] for call in layout.mock_calls if call[0].endswith("label")]


def test_preferences_reach_the_options_and_the_environment_outranks_them(
    quell, preferences, monkeypatch
):
    preferences.backend, preferences.threads, preferences.max_memory = "cpu", 3, 500
    options = quell("operators.settings.options").options_for()
    assert (options.backend, options.threads, options.max_memory) == ("cpu", 3, 500)
    monkeypatch.setenv("QUELL_THREADS", "1")
    preferences.max_memory = 0
    options = quell("operators.settings.options").options_for()
    assert (options.backend, options.threads, options.max_memory) == ("cpu", 1, None)


def test_every_back_end_but_the_reference_is_offered(quell):
    choices = quell("denoise_core.options").OPTIONS["backend"].choices
    assert set(quell("ui.preferences").BACKENDS) == set(choices) - {"reference"}


def surveyed(quell):
    while quell("operators.settings.machine").survey() is None:
        time.sleep(0.01)


def test_drawing_does_not_wait_for_the_ranking(quell, preferences, monkeypatch):
    tested, choice = threading.Event(), quell("denoise_core.backends.selection.choice")

    def statuses(options):
        assert tested.wait(30)
        return [
            choice.BackendStatus("cpu", True, "8 threads", 1.5),
            choice.BackendStatus("cudnn", False, "The driver is too old."),
            choice.BackendStatus("oidn", True, "Radeon", 0.04),
        ]

    monkeypatch.setattr(choice, "statuses", statuses)
    monkeypatch.setattr(choice, "chosen", lambda options: "oidn")
    bpy.ops.quell.check_devices()
    assert drawn_statuses(quell) == ["Devices", "Checking..."]
    tested.set()
    surveyed(quell)
    assert drawn_statuses(quell)[1:] == [
        "Open Image Denoise, 40 ms, in use: Radeon",
        "CPU, 1,500 ms: 8 threads",
        "GPU (cuDNN): The driver is too old.",
    ]


def test_the_gpu_menu_names_the_devices_and_stores_their_number(quell, preferences, monkeypatch):
    monkeypatch.setattr(
        quell("operators.settings.machine"), "device_names", lambda: ["GeForce", "Radeon"]
    )
    options = quell("operators.settings.options").options_for
    assert (preferences.gpu, options().device) == ("auto", None)
    for number, name in enumerate(["GeForce", "Radeon"]):
        preferences.gpu = str(number)
        assert preferences.device == options().device == number
        assert bpy.types.UILayout.enum_item_name(preferences, "gpu", str(number)) == name
    preferences.device = 5
    assert preferences.gpu == "5"
    preferences.gpu = "auto"
    assert options().device is None


def test_blenders_thread_count_is_a_limit(quell, preferences, scene):
    options, preferences.threads = quell("operators.settings.options").options_for, 6
    scene.render.threads_mode = "FIXED"
    for scene.render.threads, expected in ((4, 4), (8, 6)):
        assert options(scene).thread_count == expected
    preferences.threads, scene.render.threads, scene.quell.enabled = 0, 1, True
    bpy.ops.render.render()
    assert quell("operators.session")._runner.backend.threads == 1


def test_an_existing_folder_reaches_the_back_ends(preferences, tmp_path):
    preferences.gpu_libraries = str(tmp_path)
    assert os.environ[VARIABLE] == str(tmp_path)
    preferences.gpu_libraries = ""
    assert VARIABLE not in os.environ


def test_install_states_the_size_and_remove_undoes_it(online, tmp_path, capsys):
    assert bpy.ops.quell.install_gpu_support() == {"FINISHED"}
    assert f"{online.megabytes / 1000:.1f} GB to download" in capsys.readouterr().out
    assert os.environ[VARIABLE] == str(tmp_path / "u/gpu")
    assert (tmp_path / "u/gpu/cupy").is_dir()
    assert not bpy.ops.quell.install_gpu_support.poll()
    bpy.ops.quell.remove_gpu_support()
    assert VARIABLE not in os.environ
    assert not list((tmp_path / "u").iterdir())


def test_nothing_is_downloaded_while_blender_is_offline(offline, tmp_path):
    assert not bpy.app.online_access
    with pytest.raises(RuntimeError, match="Online Access"):
        bpy.ops.quell.install_gpu_support()
    assert not (tmp_path / "u").exists()


def test_a_failed_install_is_reported_and_leaves_nothing(online, tmp_path):
    next(tmp_path.glob("nvidia_cudnn*")).unlink()
    with pytest.raises(RuntimeError, match=r"not installed.*nvidia-cudnn"):
        bpy.ops.quell.install_gpu_support()
    assert VARIABLE not in os.environ
    assert not list((tmp_path / "u").iterdir())
