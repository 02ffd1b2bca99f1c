"""Sets Quell up in a virtual environment inside the checkout, and runs one task there.

example   denoise the example render
zip       build the add-on into dist/; further arguments go to tools/package.py
test      run the tests; further arguments go to pytest. With --gpu-libraries, first install
          CuPy and cuDNN (1.5 GB), against which the GPU back ends are checked without a card.
          With --blender=5.3 or another version, that Blender takes the place of 4.5 or 5.2
try-zip   install this system's zip from dist/ into bpy, render with it, and install it again
release   build all that a release has into dist/; the argument is its tag
lint      run ruff and mypy
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# One for each Python, since the Python decides which Blender the tests get.
ENVIRONMENT = ROOT / ".venv-{}.{}".format(*sys.version_info)
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments: str | Path, folder: Path = ROOT) -> None:
    if status := subprocess.run([PYTHON, *arguments], cwd=folder).returncode:
        sys.exit(status)


def install(*requirements: str) -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--quiet", "uv")
    python("-m", "uv", "pip", "install", "--quiet", "--python", PYTHON, "-e", ".", *requirements)


def example(arguments: list[str]) -> None:
    install()
    python("-m", "denoise_core", "denoise", Path("examples", "noisy.exr"), *arguments)


def build_zips(arguments: list[str]) -> None:
    install("--group", "test")
    python(Path("tools", "package.py"), *arguments)


def try_zip(arguments: list[str]) -> None:
    install("--group", "test")
    python(Path("tools", "try_zip.py"), *arguments)


def release(arguments: list[str]) -> None:
    install("--group", "test")
    python(Path("tools", "release.py"), *arguments)


def test(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--gpu-libraries", action="store_true")
    parser.add_argument("--blender")
    chosen, for_pytest = parser.parse_known_args(arguments)
    if chosen.blender:
        install("--group", "test-tools", f"bpy=={chosen.blender}.*")
    else:
        install("--group", "gpu-checks" if chosen.gpu_libraries else "test")
    workers = "--numprocesses", "auto", "--maxprocesses", "4", "--dist", "worksteal"
    python("-m", "pytest", *workers, *for_pytest)


def lint(arguments: list[str]) -> None:
    install("--group", "lint")
    python("-m", "ruff", "check")
    python("-m", "ruff", "format", "--check")
    python("-m", "mypy", "denoise_core", "tools", "benchmarks")
    # The add-on imports the core relatively, so mypy must see the checkout as one package.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "quell").symlink_to(ROOT)
        add_on = [f"quell/{name}" for name in ("__init__.py", "operators", "ui")]
        settings = ["--config-file", "quell/pyproject.toml", "--cache-dir", "quell/.mypy_cache"]
        python("-m", "mypy", *settings, *add_on, folder=Path(folder))


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what an older Python meets first)
        sys.exit("Quell needs Python 3.11 or later.")
    tasks = {"example": example, "zip": build_zips, "test": test, "lint": lint}
    tasks |= {"try-zip": try_zip, "release": release}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    chosen = parser.parse_args()
    tasks[chosen.task](chosen.arguments)
