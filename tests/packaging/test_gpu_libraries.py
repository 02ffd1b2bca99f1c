"""Choosing, installing and loading GPU support, with the real pip and stand-ins for the wheels."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import wheels

from denoise_core.backends.nvidia.setup import VARIABLE, installer, libraries
from denoise_core.backends.nvidia.setup.driver import Driver, Gpu
from denoise_core.backends.nvidia.setup.installer import install, remove
from denoise_core.backends.nvidia.setup.pins import Pin, Release, choose_release
from denoise_core.errors import Cancelled, QuellError

PASCAL, TURING = Gpu("GTX 1080", (6, 1)), Gpu("RTX 2080", (7, 5))
RELEASE = Release(12, (Pin("cupy-cuda12x==13.6.0", 1, 1), Pin("nvidia-cudnn-cu12==9.1", 3, 3)))

on_linux = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
)


def python(code, **variables):
    """A fresh process, because a loaded library stays loaded."""
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=60,
    )


@pytest.fixture
def links(tmp_path, monkeypatch):
    (folder := tmp_path / "links").mkdir()
    wheels.write_release(folder, RELEASE)
    wheels.offline_pip(monkeypatch, folder)
    return folder


@pytest.fixture
def target(tmp_path):
    return tmp_path / "Blender [ü] 4.5" / "gpu"


@pytest.mark.parametrize(
    ("cuda", "gpus", "numpy", "cupy", "cudnn"),
    [
        ((12, 0), [TURING], "1.26.4", "cupy-cuda12x==13.6.0", "nvidia-cudnn-cu12==9.10.2.21"),
        ((12, 9), [TURING], "2.3.4", "cupy-cuda12x==14.2.0", "nvidia-cudnn-cu12==9.10.2.21"),
        ((13, 0), [TURING], "1.26.4", "cupy-cuda13x==13.6.0", "nvidia-cudnn-cu13==9.19.0.56"),
        ((14, 1), [TURING], "2.3.4", "cupy-cuda13x==14.2.0", "nvidia-cudnn-cu13==9.19.0.56"),
        ((13, 0), [TURING, PASCAL], "2.3", "cupy-cuda12x==14.2.0", "nvidia-cudnn-cu12==9.10.2.21"),
    ],
)
def test_the_release_fits_numpy_the_driver_and_the_oldest_gpu(cuda, gpus, numpy, cupy, cudnn):
    release = choose_release(Driver(cuda, tuple(gpus)), numpy)
    assert {cupy, cudnn} <= {pin.requirement for pin in release.pins}


def test_an_old_driver_is_named():
    with pytest.raises(QuellError, match=r"CUDA 11\.8.*Update the driver"):
        choose_release(Driver((11, 8), (TURING,)), "1.26.4")


FIND_DRIVER = "from denoise_core.backends.nvidia.setup.driver import *; print(find_driver())"


@on_linux
def test_the_driver_is_asked_for_its_version_and_gpus(tmp_path):
    wheels.write_driver(tmp_path, version=12080)
    expected = Driver((12, 8), (Gpu("GPU 10", (8, 6)), Gpu("GPU 11", (7, 5))))
    assert python(FIND_DRIVER, LD_LIBRARY_PATH=tmp_path).stdout.strip() == repr(expected)


@on_linux
def test_a_driver_without_a_gpu_is_explained(tmp_path):
    wheels.write_driver(tmp_path, init_status=100)
    said = python(FIND_DRIVER, LD_LIBRARY_PATH=tmp_path).stderr
    assert "QuellError: The NVIDIA driver offers no GPU (cuInit gave CUDA error 100)" in said


def test_install_brings_the_pins_alone_and_clears_what_a_kill_left(links, target):
    (target.parent / ".gpu-partial-killed" / "libraries").mkdir(parents=True)
    fractions = []
    install(RELEASE, target, fractions.append)
    assert list(target.parent.iterdir()) == [target]
    assert sorted(path.name for path in target.glob("*.dist-info")) == [
        "cupy_cuda12x-13.6.0.dist-info",
        "nvidia_cudnn_cu12-9.1.dist-info",
    ]
    assert fractions[-1] == 1
    with pytest.raises(QuellError, match="exists already"):
        install(RELEASE, target)
    remove(target)
    assert not list(target.parent.iterdir())


def test_a_missing_wheel_leaves_nothing(links, target):
    next(links.glob("nvidia*")).unlink()
    with pytest.raises(QuellError, match=r"not installed.*nvidia-cudnn-cu12==9\.1"):
        install(RELEASE, target)
    assert not list(target.parent.iterdir())


def test_too_little_disk_is_refused_before_the_download(target):
    with pytest.raises(QuellError, match="MB free"):
        install(Release(12, (Pin("cupy-cuda12x==13.6.0", 10**10, 10**10),)), target)
    assert not list(target.parent.iterdir())


def test_no_path_passes_the_limit_of_windows_in_blenders_usual_folder(links, tmp_path, monkeypatch):
    usual = (
        "C:/Users/a_name_of_twenty_chr/AppData/Roaming/Blender Foundation/Blender/4.5"
        "/extensions/.user/user_default/quell/gpu"
    )
    # The deepest file in CuPy's wheels for Windows, 13.6 and 14.2, has a name this long.
    deepest = "cupy/".ljust(116, "h")
    wheels.write_wheel(links, "cupy-cuda12x==13.6.0", {deepest: ""})
    monkeypatch.setattr(installer, "LONGEST_PATH", 259 + len(str(tmp_path)) + 1)
    seen = set()
    install(RELEASE, tmp_path / usual, lambda _: seen.update(tmp_path.glob("C:/**/cupy/h*")))
    assert len(seen) == 1
    assert len(str(seen.pop().relative_to(tmp_path))) <= 259
    with pytest.raises(QuellError, match=r"\d+ characters too long"):
        install(RELEASE, tmp_path / ("x" * 20) / usual)


def test_cancelling_in_mid_download_leaves_nothing(links, target):
    hung_up = threading.Event()

    class HalfAWheel(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "4000000")
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(bytes(2_000_000))
                self.rfile.read()
            hung_up.set()

    def cancel_under_way(fraction):
        if 0.3 < fraction < 0.5:
            raise Cancelled

    with HTTPServer(("127.0.0.1", 0), HalfAWheel) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        wheel = f"http://127.0.0.1:{server.server_port}/cupy_cuda12x-13.6.0-py3-none-any.whl"
        with pytest.raises(Cancelled):
            install(Release(12, (Pin(wheel, 4, 4),)), target, cancel_under_way)
        assert hung_up.wait(10)
    assert not list(target.parent.iterdir())


@pytest.fixture
def filled(target):
    for name in [*wheels.CUPY_FILES, "nvidia/cuda_runtime/include/cuda_fp16.h"]:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).touch()
    return target


@on_linux
def test_the_folder_serves_cupy_its_headers_and_cudnn(filled):
    library = filled / "nvidia/cudnn/lib/libcudnn.so.9"
    wheels.compile_library(library, "int cudnnGetVersion(void) { return 1234; }")
    code = (
        "import os; from denoise_core.backends.nvidia.setup.libraries import *;"
        "print(open_cupy().__path__[0], os.environ['CUDA_PATH'],"
        "open_cudnn().cudnnGetVersion(), sep='|')"
    )
    printed = python(code, QUELL_GPU_LIBRARIES=filled).stdout.strip().split("|")
    assert printed == [str(filled / "cupy"), str(filled / "nvidia/cuda_runtime"), "1234"]


@pytest.mark.parametrize("name", ["lib/libcublasLt.so.12", "bin/x86_64/cudnn_ops64_9.dll"])
def test_a_damaged_library_is_named(filled, name, monkeypatch):
    library = filled / "nvidia/cu13" / name
    library.parent.mkdir(parents=True)
    library.write_text("cut short")
    monkeypatch.setenv(VARIABLE, str(filled))
    with pytest.raises(QuellError, match=f"{library.name} cannot be loaded"):
        libraries.open_cudnn.__wrapped__()


def test_a_wrong_folder_is_explained(filled, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(filled.parent))
    with pytest.raises(QuellError, match="no GPU libraries"):
        libraries.has_cupy()
    monkeypatch.setenv(VARIABLE, str(filled))
    core = next((filled / "cupy/_core").iterdir())
    core.rename(core.with_name("core.cp310-win_amd64.pyd"))
    with pytest.raises(QuellError, match="another Python"):
        libraries.has_cupy()
