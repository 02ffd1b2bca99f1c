"""Retakes the manual's pictures of Blender, from a real window on a virtual screen."""

import argparse
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageGrab

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT = 1920, 1080


def retake(blender: str, folder: Path) -> None:
    """Start Blender and save each screenshot that it sets up.

    Blender prints a screenshot's name and rectangle, then waits for a line on stdin.
    """
    with TemporaryDirectory(prefix="blender-") as user:
        extensions = Path(user, "extensions", "user_default")
        extensions.mkdir(parents=True)
        (extensions / "quell").symlink_to(ROOT)
        screen = ["xvfb-run", "--auto-servernum", f"--auth-file={user}/xauth"]
        screen += [f"--server-args=-screen 0 {WIDTH}x{HEIGHT}x24"]
        window = ["--window-geometry", "0", "0", str(WIDTH), str(HEIGHT), "--offline-mode"]
        script = ["--enable-event-simulate", "--python", str(ROOT / "tools/screenshot_poses.py")]
        os.environ.update(BLENDER_USER_RESOURCES=user, XAUTHORITY=f"{user}/xauth", QUELL_CACHE=user)
        with subprocess.Popen(
            ["timeout", "600", *screen, blender, *window, *script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stdin
            for line in process.stdout or ():
                if line.startswith("PICTURE "):
                    _, name, display, *edges = line.split()
                    left, top, right, bottom = map(int, edges)
                    picture = ImageGrab.grab((left, top, right, bottom), xdisplay=display)
                    save_small(picture, folder / f"{name}.png")
                    print(file=process.stdin, flush=True)
        if process.returncode:
            raise SystemExit(f"Blender ended with status {process.returncode}.")


def save_small(picture: Image.Image, path: Path) -> None:
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(path, optimize=True)
    print(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender", default=os.environ.get("QUELL_TEST_BLENDER", "blender"))
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "images")
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    retake(given.blender, given.output)
