"""Stand-ins for the GPU wheels and for NVIDIA's driver, small enough to install in a test."""

import subprocess
import zipfile
from importlib.machinery import EXTENSION_SUFFIXES

CUPY_FILES = {"cupy/__init__.py": "", f"cupy/_core/core{EXTENSION_SUFFIXES[0]}": ""}


def write_wheel(folder, requirement, files, requires=()):
    name, version = requirement.split("==")
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    metadata += [f"Requires-Dist: {each}\n" for each in requires]
    info = {
        "METADATA": "".join(metadata),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file, content in (
            files | {f"{stem}.dist-info/{k}": v for k, v in info.items()}
        ).items():
            wheel.writestr(file, content)
    return path


def write_release(folder, release):
    """A wheel for each pin. CuPy's asks for NumPy, as the real one does."""
    cupy, *others = (pin.requirement for pin in release.pins)
    write_wheel(folder, cupy, CUPY_FILES, requires=["numpy"])
    for requirement in others:
        write_wheel(folder, requirement, {f"nvidia/{requirement.split('==')[0]}/note": ""})


def offline_pip(monkeypatch, links):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(links))
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "10")
    monkeypatch.setenv("PIP_RETRIES", "0")


def compile_library(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def write_driver(folder, version=13010, init_status=0):
    """A libcuda with two GPUs, of compute capability 8.6 and 7.5."""
    source = f"""
        #include <stdio.h>
        int cuInit(int flags) {{ return {init_status}; }}
        int cuDriverGetVersion(int *out) {{ *out = {version}; return 0; }}
        int cuDeviceGetCount(int *out) {{ *out = 2; return 0; }}
        int cuDeviceGet(int *out, int index) {{ *out = 10 + index; return 0; }}
        int cuDeviceGetName(char *s, int n, int id) {{ snprintf(s, n, "GPU %d", id); return 0; }}
        int cuDeviceGetAttribute(int *out, int key, int id) {{
            *out = (key == 75 ? 8 : key == 76 ? 6 : 0) - (id - 10);
            return 0;
        }}
    """
    compile_library(folder / "libcuda.so.1", source)
