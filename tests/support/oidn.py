"""The builds of Open Image Denoise at hand, and a made-up GPU that one of them drives."""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from denoise_core.backends.oidn.location import FILE_NAME

PACKAGES = ("pyoidn", "bpy")


def library_in(package):
    """In `bpy` it is version 2.3 with Python 3.11, and 2.5 with 3.13."""
    spec = find_spec(package)
    found = spec and next(Path(spec.origin).parent.rglob(FILE_NAME), None)
    return str(found) if found else pytest.skip(f"{package} is not installed")


def build_with_gpus(folder):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    real, library = Path(library_in("pyoidn")), folder / "libwith_gpus.so"
    source = Path(__file__).with_name("oidn_with_gpus.c")
    linked = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}", "-ldl"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, *linked], check=True)
    return str(library)
