"""Installs and removes a folder of GPU libraries. The folder is there whole or not at all."""

import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ....errors import QuellError
from ....monitor import Progress
from ....moving import move
from .pins import Release

_DOWNLOAD_SHARE = 0.9
"""How much of the progress bar the download takes. The rest is unpacking."""

# Windows opens no path longer than this, and CuPy's deepest header takes nearly half of it. So the
# staging folder has a short name, and pip only downloads: its own unpacking would add 30
# characters.
LONGEST_PATH = 259 if sys.platform == "win32" else 4095
_DEEPEST_FILE = 116
_STAGE = "a"


def install(release: Release, folder: Path, progress: Progress = lambda fraction: None) -> None:
    """Install the release into a new `folder`, from the index that pip is set up to use.

    `progress` is called several times a second, and raising from it cancels.
    """
    if folder.exists():
        raise QuellError(f"{folder} exists already. Remove it first.")
    try:
        with _scratch_beside(folder) as scratch:
            _check_path_and_space(release, scratch)
            _download(release, scratch, progress)
            _unpack(scratch, progress)
            move(scratch / _STAGE, folder)
    except (OSError, BadZipFile) as error:
        raise QuellError(f"GPU support cannot be installed in {folder}: {error}") from None


def remove(folder: Path) -> None:
    try:
        with _scratch_beside(folder) as scratch:
            move(folder, scratch / _STAGE)
    except OSError as error:
        raise QuellError(
            f"{folder} cannot be removed: {error}. If its libraries are in use, quit Blender and "
            "delete the folder yourself."
        ) from None


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[Path]:
    """Make a temporary folder beside `folder`, after removing any that a killed process left."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{folder.name}-"
    for sibling in folder.parent.iterdir():
        if sibling.name.startswith(prefix):
            shutil.rmtree(sibling, ignore_errors=True)
    # On Windows, `tempfile` would try other names without end where it may not write.
    (scratch := folder.with_name(prefix + secrets.token_hex(4))).mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check_path_and_space(release: Release, scratch: Path) -> None:
    if (excess := len(str(scratch / _STAGE)) + 1 + _DEEPEST_FILE - LONGEST_PATH) > 0:
        raise QuellError(
            f"The path of {scratch.parent} is {excess} characters too long for the GPU libraries. "
            "Set BLENDER_USER_EXTENSIONS to a folder with a shorter path, and install Quell there."
        )
    free = shutil.disk_usage(scratch).free // 10**6
    if free < release.disk_megabytes:
        raise QuellError(
            f"Installing GPU support takes {release.disk_megabytes:,} MB, and {scratch.parent} "
            f"has {free:,} MB free. Make room and try again."
        )


def _download(release: Release, scratch: Path, progress: Progress) -> None:
    log = scratch / "pip.log"
    command = [sys.executable, "-I", "-X", "utf8", "-m", "pip", "download", "--quiet", "--no-input"]
    command += ["--no-deps", "--only-binary=:all:", "--no-cache-dir"]
    command += ["--disable-pip-version-check", "--dest", str(scratch)]
    command += [pin.requirement for pin in release.pins]
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command,
            # So pip's temporary files are removed with `scratch`.
            env=os.environ | {"TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as pip,
    ):
        try:
            arrived = 0.0
            while pip.poll() is None:
                with suppress(FileNotFoundError):  # pip moves the wheels when it is done.
                    arrived = max(arrived, _megabytes_in(scratch))
                progress(_DOWNLOAD_SHARE * min(1, arrived / release.megabytes))
                with suppress(subprocess.TimeoutExpired):
                    pip.wait(0.2)
        finally:
            pip.kill()
    if pip.returncode:
        said = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        raise QuellError(
            "GPU support was not installed. Check the network connection, or copy the folder "
            f"from another machine. pip ended with status {pip.returncode}: {said}"
        )


def _unpack(scratch: Path, progress: Progress) -> None:
    """Unpack the wheels. They hold nothing but packages, so that is enough to install them."""
    wheels = sorted(scratch.glob("*.whl"))
    for done, path in enumerate(wheels):
        with ZipFile(path) as wheel:
            for name in wheel.namelist():
                progress(_DOWNLOAD_SHARE + (1 - _DOWNLOAD_SHARE) * done / len(wheels))
                wheel.extract(name, scratch / _STAGE)
        path.unlink()
    progress(1)


def _megabytes_in(scratch: Path) -> float:
    """Measure pip's download so far, since Blender 4.5's pip prints no progress to parse."""
    return sum(wheel.stat().st_size for wheel in scratch.glob("*/*.whl")) / 10**6
