"""The GPU back ends, unchanged, over stand-ins for CuPy and the chip."""

import sys
import threading
from importlib.util import find_spec

import pytest
from gpu_backends.stand_ins import compiler
from gpu_backends.stand_ins.cudnn import Deviceless
from gpu_backends.stand_ins.cupy import Gpu

from denoise_core.backends.nvidia.cudnn.backend import _open_engines
from denoise_core.backends.nvidia.runtime import backend, device
from denoise_core.backends.nvidia.setup import driver as nvidia_driver
from denoise_core.backends.nvidia.setup import libraries
from denoise_core.backends.nvidia.setup.driver import Driver
from denoise_core.backends.nvidia.setup.driver import Gpu as Card
from denoise_core.backends.oidn import location
from denoise_core.backends.selection import probe

SECONDS = {"cudnn": 0.01, "cuda": 0.02, "cpu": 2, "cpu16": 1.5}


def passed(seconds):
    return "ok", ["Stand-in", seconds]


@pytest.fixture
def real_cudnn():
    if not (find_spec("nvidia") and find_spec("nvidia.cudnn")):
        pytest.skip("cuDNN is not installed (the cuda12 or cuda13 extra)")
    return libraries.open_cudnn()


@pytest.fixture
def architecture():
    return 90


@pytest.fixture
def driver(monkeypatch, tmp_path, architecture):
    """A driver that reports one card, an empty cache, and no Open Image Denoise."""
    card = Card("Stand-in", divmod(architecture, 10))
    monkeypatch.setenv("QUELL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(nvidia_driver, "find_driver", lambda: Driver((13, 0), (card,)))
    monkeypatch.setattr(location, "find_library", lambda: None)


@pytest.fixture
def gpu(monkeypatch, architecture, driver):
    if sys.platform != "linux" or not compiler.COMPILER:
        pytest.skip("running the kernels on the CPU needs Linux and g++")
    gpu = Gpu(architecture)
    monkeypatch.setitem(sys.modules, "cupy", gpu)
    monkeypatch.setattr(libraries, "has_cupy", lambda: True)
    monkeypatch.setattr(libraries, "open_cupy", lambda: gpu)
    # A child process would not meet this stand-in.
    monkeypatch.setattr(probe, "_run", lambda key, module, name, settings: passed(SECONDS[name]))
    monkeypatch.setattr(backend, "IDLE_SECONDS", 3600)
    device.open_device.cache_clear()
    earlier = set(threading.enumerate())
    yield gpu
    # An idle timer holds on to its back end.
    for thread in set(threading.enumerate()) - earlier:
        if isinstance(thread, threading.Timer):
            thread.cancel()
    device.open_device.cache_clear()
    assert gpu.guards_are_intact()


@pytest.fixture
def cudnn(monkeypatch, real_cudnn, gpu, architecture):
    library = Deviceless(real_cudnn, architecture, gpu)
    monkeypatch.setattr(libraries, "open_cudnn", lambda: library)
    yield library
    _open_engines.cache_clear()


@pytest.fixture(params=["cudnn", "cuda"])
def backend_name(request, gpu):
    """The name of a GPU back end that now runs on the stand-ins."""
    if request.param == "cudnn":
        request.getfixturevalue("cudnn")
    return request.param
