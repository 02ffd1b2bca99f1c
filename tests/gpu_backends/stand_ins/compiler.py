"""NVRTC's interface over the host's C++ compiler. The kernels' source is used as it is, except that
each PTX statement becomes a call of the function that has the instruction's name (cuda.h)."""

# ruff: noqa: N802 (NVRTC's names)

import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).parent
COMPILER = shutil.which("g++")
_FOLDER = tempfile.TemporaryDirectory(prefix="quell-kernels-")


class Nvrtc:
    class NVRTCError(RuntimeError):
        pass

    def __init__(self):
        self.compilations = 0

    def getVersion(self):
        return 0, 0

    def getSupportedArchs(self):
        return 52, 61, 75, 80, 86, 90

    def createProgram(self, source, name, headers, include_names):
        files = zip(include_names, headers, strict=True)
        headers = tuple((name.decode(), text.decode()) for name, text in files)
        return SimpleNamespace(source=source, headers=headers, library=None)

    def compileProgram(self, program, options):
        self.compilations += 1
        (architecture,) = re.findall(r"--gpu-architecture=sm_(\d+)", " ".join(options))
        macros = (f"-D__CUDA_ARCH__={architecture}0", *(o for o in options if o.startswith("-D")))
        program.library = _compile_kernels(program.source, program.headers, macros)

    def getCUBIN(self, program):
        return program.library.read_bytes()

    def getProgramLog(self, program):
        return ""

    def destroyProgram(self, program):
        pass


@cache
def chip():
    """The library that runs kernels. They find its functions by name."""
    library = Path(_FOLDER.name, "chip.so")
    _compile(HERE / "chip.cpp", library, "-O3", "-march=native", "-fcf-protection=none")
    loaded = ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    loaded.launch.restype = ctypes.c_char_p
    return loaded


@cache
def load(cubin):
    chip()
    library = Path(tempfile.mkdtemp(dir=_FOLDER.name), "kernels.so")
    library.write_bytes(cubin)
    return ctypes.CDLL(str(library))


@cache
def _compile_kernels(source, headers, macros):
    folder = Path(tempfile.mkdtemp(dir=_FOLDER.name))
    for name in re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", source):
        source += f'extern "C" void call_{name}(void** a) {{ call_kernel({name}, a); }}\n'
        source += f'extern "C" const int* sizes_{name}() {{ return parameter_sizes({name}); }}\n'
    for name, text in (*headers, ("kernels.cpp", source)):
        (folder / name).write_text(
            re.sub(r"\basm(?: volatile)?\((.*?)\);", _call, text, flags=re.S)
        )
    flags = ["-include", HERE / "cuda.h", "-Og", "-fsanitize=alignment", "-Wl,-Bsymbolic"]
    _compile(folder / "kernels.cpp", folder / "kernels.so", *flags, *macros)
    return folder / "kernels.so"


def _call(statement):
    template, _, constraints = re.sub(r'"\s+"', "", statement[1]).partition(';"')
    instruction, *operands = re.findall(r"%?[\w.]+", template)
    values = re.findall(r'"[=+]?\w"\((.*?)\)', constraints)
    arguments = (values[int(each[1:])] if each[0] == "%" else each for each in operands)
    return f"{instruction.replace('.', '_')}({', '.join(arguments)});"


def _compile(source, library, *flags):
    common = ["-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique"]
    command = [COMPILER, *common, "-fno-exceptions", "-nostdlib", *flags, source, "-o", library]
    subprocess.run([*command, "-lm", "-lc", "-lgcc"], check=True)
