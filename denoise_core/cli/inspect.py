"""Show the passes of an image, or the layers of a network.

For an image, it lists the view layers and the role found for each pass. For a .tza weight file or
the name of a variant, it prints a table of the network's layers with their shapes and FLOPs.
"""

import argparse
import io
import re
import sys
from pathlib import Path

from ..batch.arguments import ROLES, ShotArguments
from ..errors import QuellError
from .flags import add_option_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="An image, a .tza file or a variant's name")
    parser.add_argument(
        "--size",
        type=_size,
        default=(1920, 1080),
        metavar="WxH",
        help="The picture for which to give a network's shapes and FLOPs (default: 1920x1080)",
    )
    add_option_flags(parser, "roles")


def run(arguments: argparse.Namespace) -> int:
    from ..network.catalogue import load_variant, variants
    from ..network.unet import load_unet
    from .tables import describe_image, describe_network

    path = Path(arguments.file)
    variant = arguments.file.removesuffix(".tza")
    if not path.exists() and variant in variants():
        lines = describe_network(load_variant(variant), *arguments.size)
    elif not path.exists() and not path.suffix:
        raise QuellError(
            f"There is no file or variant {arguments.file!r}. Variants: {', '.join(variants())}."
        )
    elif path.suffix.lower() == ".tza":
        lines = describe_network(load_unet(path), *arguments.size)
    else:
        chosen = ShotArguments(**{role: getattr(arguments, role) for role in ROLES})
        lines = describe_image(path, chosen.pass_names)
    # On Windows, the encoding of a pipe lacks most letters, which pass names may hold.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for line in lines:
        print(line)
    return 0


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([1-9]\d{0,5})[xX]([1-9]\d{0,5})", text)):
        raise argparse.ArgumentTypeError("give a width and a height, such as 1920x1080")
    return int(found[1]), int(found[2])
