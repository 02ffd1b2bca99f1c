"""Small networks with random weights: for each kind of layer, and for awkward channel counts."""

import numpy as np

from denoise_core.backends.cpu.integers import is_faster
from denoise_core.network.graph import INPUT, Concatenate, Convolve, Network, Pool, Upsample
from denoise_core.options import Options

KERNEL = "cpu16" if is_faster(Options()) else "cpu"
"""What `auto` takes on this processor."""


def network_of(description, inputs=9):
    """From words: a number convolves to so many channels, `pool`, `up`, and `join` a kept tensor.

    `keep` puts the latest tensor aside for the next `join`.
    """
    random = np.random.default_rng(len(description))
    layers, kept, latest = [], [], INPUT
    for index, word in enumerate(description.split()):
        name = f"{word}@{index}"
        if word == "keep":
            kept.append(latest)
            continue
        if word == "pool":
            layers.append(Pool(name, latest))
        elif word == "up":
            layers.append(Upsample(name, latest))
        elif word == "join":
            layers.append(Concatenate(name, latest, kept.pop()))
        else:
            shape = int(word), Network("", inputs, tuple(layers)).shapes[latest].channels, 3, 3
            weight = random.normal(0, 0.25 / np.sqrt(shape[1]), shape)
            # Values that half precision holds exactly, as in the official files.
            weight, bias = (
                values.astype(np.float16).astype(np.float32)
                for values in (weight, random.uniform(0.2, 0.5, shape[0]))
            )
            layers.append(Convolve(name, latest, weight, bias))
        latest = name
    return Network(description, inputs, tuple(layers))


LAYER_CASES = {
    "last convolution alone": network_of("3"),
    "convolve": network_of("32 3"),
    "three inputs": network_of("80 3", inputs=3),
    "six inputs": network_of("16 3", inputs=6),
    "every panel width": network_of("16 48 80 112 64 3"),
    "odd channels": network_of("5 21 3"),
    "pool and upsample": network_of("16 pool 32 up 16 3"),
    "concatenate": network_of("keep 32 join 16 3"),
    "upsample and concatenate": network_of("keep 16 pool 21 up join 32 3"),
    "four levels": network_of(
        "keep 16 pool keep 16 pool keep 16 pool keep 16 pool 16 16"
        " up join 16 up join 16 up join 16 up join 16 3"
    ),
}


def aligned_network(width, inner, weight):
    """Its middle layer has equal inputs of about `inner` and equal weights: the largest sums."""
    layers = [
        Convolve(
            name, source, np.full((*shape, 3, 3), value, np.float32), np.zeros(shape[0], np.float32)
        )
        for name, source, shape, value in [
            ("first", INPUT, (width, 9), inner / 81),
            ("middle", "first", (16, width), weight / width),
            ("last", "middle", (3, 16), 1 / (inner * weight * 1296)),
        ]
    ]
    return Network("aligned", 9, tuple(layers))
