"""The tables that `quell inspect` prints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from ..errors import QuellError
from ..files.image import Header, read_header
from ..files.layout import Place, find_passes
from ..files.record import recorded_options
from ..files.survey import survey
from ..network.graph import INPUT, Concatenate, Convolve, Network, align


def describe_image(path: Path, chosen: Mapping[str, str]) -> Iterator[str]:
    """Yield the lines that describe an image and its passes.

    If the passes' roles cannot be settled, the error is raised only after the table, which helps
    the user to choose them.
    """
    header = read_header(path)
    first, parts = header.specs[0], len(header.specs)
    yield (
        f"{path}: {header.format}, {first.full_width} x {first.full_height} pixels"
        + f", {parts} parts" * (parts > 1)
    )
    if (options := recorded_options(header)) is not None:
        settings = (f"{name}={value}" for name, value in options.items() if value is not None)
        yield f"Denoised by Quell: {' '.join(settings)}"
    problem = None
    try:
        roles = {(each.layer, each.view): asdict(each.roles) for each in survey(header, chosen)}
    except QuellError as error:
        roles, problem = {}, error
    for (layer, view), places in find_passes(header).items():
        role_of = {name: role for role, name in roles.get((layer, view), {}).items()}
        yield ""
        if layer or view:
            yield ", ".join([f"Layer {layer}"] * bool(layer) + [f"view {view}"] * bool(view))
        rows = [(name, role_of.get(name, ""), *_storage(header, at)) for name, at in places.items()]
        yield from _table([("Pass", "Role", "Channels", "Type", "Data window"), *rows])
    if problem:
        raise problem


def _storage(header: Header, place: Place) -> tuple[str, str, str]:
    spec = header.specs[place.part]
    names = (spec.channelnames[channel].rpartition(".")[2] for channel in place.channels)
    kinds = dict.fromkeys(str(spec.channelformat(channel)) for channel in place.channels)
    return " ".join(names), "/".join(kinds), f"{spec.width}x{spec.height}{spec.x:+}{spec.y:+}"


def describe_network(network: Network, width: int, height: int) -> Iterator[str]:
    padded = align(height), align(width)
    gigaflops = 2 * padded[0] * padded[1] / 1e9

    def shape(tensor: str) -> str:
        level, channels = network.shapes[tensor].level, network.shapes[tensor].channels
        return f"{channels} x {padded[0] >> level} x {padded[1] >> level}"

    rows = [("Layer", "Kind", "From", "Output shape", "Weights", "MACs/pixel", "GFLOPs")]
    rows.append((INPUT, "", "", shape(INPUT), "", "", ""))
    weights = 0
    for layer in network.layers:
        sources = (
            f"{layer.source}, {layer.skip}" if isinstance(layer, Concatenate) else layer.source
        )
        figures = "", "", ""
        if isinstance(layer, Convolve):
            count, cost = layer.weight.size + layer.bias.size, network.multiply_adds(layer)
            figures = f"{count:,}", f"{cost:,.0f}", f"{cost * gigaflops:.2f}"
            weights += count
        rows.append(
            (layer.name, type(layer).__name__.lower(), sources, shape(layer.name), *figures)
        )
    totals = f"{weights:,}", f"{network.cost:,.0f}", f"{network.cost * gigaflops:.2f}"
    yield f"{network.name} at {width} x {height} pixels, tile overlap {network.overlap}"
    yield ""
    yield from _table([*rows, ("total", "", "", "", *totals)], numbers_from=4)


def _table(rows: Sequence[Sequence[str]], numbers_from: int | None = None) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if numbers_from and index >= numbers_from else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "  ".join(cells).rstrip()
