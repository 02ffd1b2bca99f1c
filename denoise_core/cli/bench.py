"""Time each usable back end, beside Open Image Denoise itself if that is installed.

Each runs in a process of its own, and their timed runs alternate. Times are medians after a
warm-up, with half the range of the repeats as their spread.
"""

import argparse
import json
import re
import sys
from dataclasses import asdict, replace
from statistics import median
from typing import Any

from ..options import OPTIONS, Options
from .flags import add_option_flags, options_from

# The default prefilter for each quality. As artists use them, the quicker qualities go without the
# two prefiltering networks.
_PREFILTERS = {"fast": "fast", "balanced": "fast", "high": "accurate"}
_ROW = "  {:<10} {:>19} {:>8} {:>19} {:>8} {:>10} {:>8}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=_size, default="1920x1080", metavar="WxH", help="(default: %(default)s)"
    )
    parser.add_argument(
        "--quality",
        dest="qualities",
        action="append",
        type=str.lower,
        choices=_PREFILTERS,
        help="may be repeated (default: all three)",
    )
    parser.add_argument(
        "--prefilter",
        type=str.lower,
        choices=OPTIONS["prefilter"].choices,
        help="(default: accurate at high quality, otherwise fast)",
    )
    parser.add_argument(
        "--repeats", type=_count, default=5, metavar="N", help="timed runs (default: %(default)s)"
    )
    parser.add_argument("--no-oidn", action="store_true", help="time Quell alone")
    parser.add_argument("--layers", action="store_true", help="also time each layer on the CPU")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not tables")
    add_option_flags(parser, "machine")


def run(arguments: argparse.Namespace) -> int:
    from ..backends.selection.choice import on_fastest_gpu
    from ..diagnostics.layers import time_layers
    from ..diagnostics.race import race

    machine = options_from(arguments)
    machine = replace(machine, threads=machine.thread_count)
    # Pick one GPU, so that all back ends are timed on the same one.
    if machine.backend in ("auto", "oidn"):
        machine = on_fastest_gpu(machine)
    (height, width), hardware = arguments.size, _usable_backends(machine)
    report: dict[str, Any] = {"width": width, "height": height, "hardware": hardware, "cases": []}
    tables = sys.stderr if arguments.json else sys.stdout
    print(f"{width} x {height}", *(f"{k}: {v}" for k, v in hardware.items()), sep="; ", file=tables)
    for quality in arguments.qualities or _PREFILTERS:
        prefilter = arguments.prefilter or _PREFILTERS[quality]
        case: dict[str, Any] = {"quality": quality, "prefilter": prefilter}
        settings = machine.in_group("machine") | case
        peers = not arguments.no_oidn
        results = race(list(hardware), settings, arguments.size, arguments.repeats, peers=peers)
        case["results"] = [asdict(result) for result in results]
        if arguments.layers:
            peak, layers = time_layers(Options(**settings), arguments.size)
            case |= {"peak_gflops": 2e-9 * peak, "layers": [asdict(layer) for layer in layers]}
        print(*_table(case), sep="\n", file=tables, flush=True)
        report["cases"].append(case)
    if arguments.json:
        print(json.dumps(report))
    return 0


def _usable_backends(options: Options) -> dict[str, str]:
    """Return the back ends to time, each with the name of its hardware.

    That is the one that was asked for, or else all that work here except the reference.
    """
    from ..backends import EXTERNAL
    from ..backends.protocol import UnusableError
    from ..backends.selection.choice import create_backend

    if options.backend != "auto":
        return {options.backend: create_backend(options.backend, options).hardware}
    usable = {"cpu": create_backend("cpu", options).hardware}
    for name in ("cpu16", *EXTERNAL):
        try:
            usable[name] = create_backend(name, options).hardware
        except UnusableError as error:
            print(f"Leaving out {name}: {error}", file=sys.stderr)
    return usable


def _table(case: dict[str, Any]) -> list[str]:
    lines = [
        f"\nQuality {case['quality']}, prefilter {case['prefilter']}",
        _ROW.format("", "arrays to array", "x OIDN", "network alone", "x OIDN", "first", "memory"),
    ]
    for result in case["results"]:
        cells = []
        for job, times in result["seconds"].items():
            spread = (max(times) - min(times)) / 2 / median(times)
            cells.append(f"{median(times) * 1e3:.1f} ms +-{spread:3.0%}")
            cells.append(f"{result['speedup'][job]:.2f}" if result["speedup"] else "")
        memory = "" if result["memory"] is None else f"{result['memory'] / 1e6:.0f} MB"
        lines.append(_ROW.format(result["name"], *cells, f"{result['first']:.2f} s", memory))
    if "layers" in case:
        lines.append(f"\n  Layers on the CPU, and their share of {case['peak_gflops']:.0f} GFLOP/s")
        lines += [
            f"  {layer['name']:<12} {layer['seconds'] * 1e3:8.1f} ms {layer['share_of_peak']:5.0%}"
            for layer in case["layers"]
        ]
    return lines


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)\s*x\s*([1-9]\d*)", text.strip().lower())
    if not match or max(map(int, match.groups())) > 32_768:
        raise argparse.ArgumentTypeError("give WIDTHxHEIGHT, such as 1920x1080, up to 32768 a side")
    return int(match[2]), int(match[1])


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1 up")
    return int(text)
