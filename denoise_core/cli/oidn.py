"""Denoise with the flags of oidnDenoise, and give the same result.

This is for scripts written for Open Image Denoise's own command. Unlike `quell denoise`, it does
not prefilter guides or fill bad pixels, and it feeds the network rows top-down. The QUELL_*
variables choose the back end.
"""

import argparse
import math
from pathlib import Path
from typing import Any

from ..errors import OptionError
from ..options import Options

_QUALITIES = {"default": "high", "high": "high", "balanced": "balanced", "fast": "fast"}
_QUALITIES |= {name[0]: name for name in ("high", "balanced", "fast")}
_TYPES = dict.fromkeys(("float", "f", "fp32"), "float32")
_TYPES |= dict.fromkeys(("half", "h", "fp16"), "float16")


class _Color(argparse.Action):
    """Stores the colour file and its kind. As in oidnDenoise, a later flag overrides an earlier."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.color = values
        vars(namespace).update(self.const)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add(names: str, help: str, **settings: Any) -> None:
        """Add a flag under each of the names, with one dash or two. Help shows the first name."""
        first, *others = names.split()
        shown = [f"-{name}" for name in others if len(name) == 1] + [f"--{first}"]
        settings["dest"] = parser.add_argument(*shown, help=help, **settings).dest
        spellings = [dashes + name for name in names.split() for dashes in ("-", "--")]
        hidden = [spelling for spelling in spellings if spelling not in shown]
        parser.add_argument(*hidden, help=argparse.SUPPRESS, **settings)

    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    color = file | {"action": _Color, "dest": "color"}
    parser.set_defaults(hdr=False, directional=False)
    add("hdr", "The colour, with values of any size", const={"hdr": True}, **color)
    add("ldr", "The colour, with values from 0 to 1", const={"hdr": False}, **color)
    add("dir", "A directional lightmap, for RTLightmap", const={"directional": True}, **color)
    add("alb albedo", "The albedo", **file)
    add("nrm normal", "The normal, with values from -1 to 1", **file)
    add("output o out", "Where to write the result", **file)
    add("filter f", "For a picture or for a lightmap", choices=("RT", "RTLightmap"), default="RT")
    add("srgb", "The colour is sRGB-encoded, and stays so", action="store_true")
    add("clean_aux clean-aux cleanAux cleanaux", "The guides have no noise", action="store_true")
    add("input_scale is input-scale inputScale inputscale", "The exposure", type=float, metavar="X")
    add("quality q", "Which size of network", type=str.lower, choices=_QUALITIES, default="high")
    add("type t", "The precision of the images", type=str.lower, choices=_TYPES)
    add("weights w", "A .tza file that replaces the network", **file)
    add("ref r reference", "Fail unless the result matches this image", **file)
    add(
        "maxerror maxError max_error maxerr",
        "The mean error that --ref allows",
        type=float,
        metavar="X",
    )
    add("threads", "Processor threads", type=int, default=0, metavar="N")
    add(
        "list_devices ld list-devices listDevices listdevices",
        "Name the back end",
        action="store_true",
    )
    for names in (
        "device d dev",
        "affinity",
        "maxmem maxMemoryMB",
        "buffer",
        "bench n",
        "verbose v",
    ):
        add(names, "Accepted and ignored", metavar="X")
    add("inplace", "Accepted and ignored", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    from ..batch.oidn import Files, run_filter
    from ..filter.runner import Runner

    options = _options(arguments)
    if arguments.list_devices:
        backend = Runner(options).backend
        print(f"Device 0\n  Name: {backend.hardware}\n  Type: {backend.name}")
        return 0
    files = Files(arguments.color, arguments.alb, arguments.nrm, arguments.output, arguments.ref)
    if not (files.color or files.albedo or files.normal):
        raise OptionError("There is no input image. Give --hdr, --ldr, --dir, --alb or --nrm.")
    run_filter(files, options, _TYPES.get(arguments.type), arguments.maxerror)
    return 0


def _options(arguments: argparse.Namespace) -> Options:
    lightmap = "directional" if arguments.directional else "hdr"
    scale = arguments.input_scale
    return Options.of(
        quality=_QUALITIES[arguments.quality],
        prefilter="none" if arguments.clean_aux else "fast",
        hdr=arguments.hdr,
        srgb=arguments.srgb,
        input_scale=scale if scale is not None and math.isfinite(scale) else None,
        lightmap=lightmap if arguments.filter == "RTLightmap" else "none",
        weights=arguments.weights,
        threads=arguments.threads if arguments.threads > 0 else None,
    )
