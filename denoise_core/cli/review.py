"""Check a shot, and make a movie or a contact sheet of one or two versions of it.

It reports frames that are missing, damaged, not denoised, or made with other settings than the
rest. Two versions, A and B, are shown side by side or with a wipe. Each frame shows its number.
"""

import argparse
import sys
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import OptionError, QuellError
from ..files.formats import MOVIES, format_of
from .display import Display

if TYPE_CHECKING:
    from ..review.views import Views

# The most frames that a contact sheet shows, evenly spread, and the default width of each.
_SHEET_FRAMES, _SHEET_WIDTH = 60, 480


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="A folder, a glob, a sequence such as shot_####.exr, or a file")
    add("second", metavar="B", nargs="?", help="Another version of the shot")
    add(
        "-o",
        "--output",
        help=f"A movie ({', '.join(MOVIES)}), or a sheet (.png, .jpg). Without one, only check",
    )
    add(
        "--wipe",
        type=float,
        nargs="?",
        const=0.5,
        metavar="X",
        help="Show A to the left of X, from 0 to 1, and B to its right (default: 0.5)",
    )
    add("--view", metavar="NAME", help="A view transform, such as AgX (default: plain sRGB)")
    add("--frames", metavar="RANGES", help="Only these frames: 1-10,15 or 1..10 or 1-9x2")
    add(
        "--fps", type=_rate, default=Fraction(24), metavar="X", help="Frames a second (default: 24)"
    )
    add(
        "--width",
        type=int,
        metavar="N",
        help=f"Shrink each version to this (sheets: {_SHEET_WIDTH})",
    )
    add("--color", metavar="PASS", help="The pass to show, such as ViewLayer.Combined")
    add("--overwrite", action="store_true", help="Also replace a file that is no earlier review")


def run(arguments: argparse.Namespace) -> int:
    from ..batch.sequences import parse_frames
    from ..review.check import findings
    from ..review.views import find_views

    texts = [text for text in (arguments.first, arguments.second) if text]
    if arguments.output:
        _check(arguments, Path(arguments.output))
    versions = [find_views(text) for text in texts]
    ranges = parse_frames(arguments.frames) if arguments.frames else None
    level, has_faults = "warning" if arguments.output else "error", False
    for text, views in zip(texts, versions, strict=True):
        found, lead = findings(views, ranges), f"{text}: " if arguments.second else ""
        has_faults |= bool(found.faults)
        for fault in found.faults:
            print(f"quell: {level}: {lead}{fault}", file=sys.stderr)
        for remark in found.remarks:
            print(f"{lead}{remark}", file=sys.stderr)
        if arguments.output and len(views) > 1:
            print(f"{lead}Of the views {', '.join(views)}, the first is shown.", file=sys.stderr)
    if arguments.output:
        _save(arguments, versions, ranges)
    elif not has_faults:
        print("All frames are there, and denoised alike.", file=sys.stderr)
    return int(has_faults and not arguments.output)


def _save(arguments: argparse.Namespace, shots: "list[Views]", ranges: list[range] | None) -> None:
    import OpenImageIO as oiio  # noqa: N813 (its documented short name)

    from ..batch.sequences import missing_frames
    from ..batch.targets import check_targets, is_taken
    from ..files.atomic import removing_stale_partials
    from ..files.color import find_view
    from ..files.write import write_parts
    from ..review.mark import MARK, is_review
    from ..review.movie import encode_with_pyav, write_movie
    from ..review.pictures import contact_sheet, frames_to_review

    target = Path(arguments.output)
    is_movie = target.suffix.lower() in MOVIES
    inputs = [path for views in shots for each in views.values() for path in each.values()]
    check_targets({target: target}, inputs, in_place=False)
    versions = [next(iter(views.values())) for views in shots]
    if is_taken(target) and not (arguments.overwrite or is_review(target)):
        raise OptionError(
            f"The output {target} exists, and is no review. "
            "Give another output, or --overwrite to replace it."
        )
    if arguments.view:
        find_view(arguments.view)
    wanted = {n for each in versions for n in each if not ranges or any(n in r for r in ranges)}
    numbers = sorted(wanted.intersection(*versions))
    if not numbers:
        raise QuellError(
            f"There is no frame to show among {arguments.frames or 'these'}. "
            "Check --frames, and that A and B share numbers."
        )
    shown: dict[str, None] = {}
    with Display() as display, removing_stale_partials([target]):
        if not ranges and (lacking := sorted(wanted - set(numbers))):
            display.warn(
                f"Left out what only one version has: {len(lacking)} frames from {lacking[0]} on."
            )
        if not is_movie and len(numbers) > _SHEET_FRAMES:
            step = -(-len(numbers) // _SHEET_FRAMES)
            display.warn(f"The sheet shows one frame in {step}. Choose others with --frames.")
            numbers = numbers[::step]
        looks = {name: getattr(arguments, name) for name in ("wipe", "view", "color")}
        width = arguments.width or (None if is_movie else _SHEET_WIDTH)
        frames = display.counting(
            frames_to_review(versions, numbers, width=width, on_pass=shown.setdefault, **looks),
            len(numbers),
        )
        if is_movie:
            write_movie(frames, target, arguments.fps, arguments.encoder or encode_with_pyav)
        else:
            sheet = contact_sheet(list(frames))
            spec = oiio.ImageSpec(sheet.shape[1], sheet.shape[0], 3, "uint8")
            spec.attribute("ImageDescription", MARK)
            write_parts(target, format_of(target) or "png", [spec], [sheet])
    of = f" of {', '.join(shown)}" if shown else ""
    print(f"Saved {len(numbers)} frames{of} in {target.absolute()}", file=sys.stderr)
    missing, has_more = missing_frames(ranges or [], wanted.intersection(*versions))
    if missing:
        listed = ", ".join(map(str, missing)) + " and more" * has_more
        raise QuellError(f"These frames do not exist, so the review lacks them: {listed}.")


def _check(arguments: argparse.Namespace, target: Path) -> None:
    if arguments.wipe is not None and not (arguments.second and 0 <= arguments.wipe <= 1):
        raise OptionError("--wipe takes two versions, and a place from 0 to 1.")
    if arguments.width is not None and arguments.width < 1:
        raise OptionError("--width must be a whole number from 1 up.")
    if target.suffix.lower() not in MOVIES and format_of(target) not in ("png", "jpeg"):
        raise OptionError(f"{target} is neither a movie ({', '.join(MOVIES)}) nor a PNG or JPEG.")


def _rate(text: str) -> Fraction:
    rate = Fraction(float(text)).limit_denominator(1001) if 0.1 <= float(text) <= 1000 else None
    if rate is None:
        raise argparse.ArgumentTypeError("give a number from 0.1 to 1000")
    return rate
