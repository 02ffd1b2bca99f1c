"""The child process of the probe: it denoises a small picture on a GPU and on the CPU."""

import json

import numpy as np
from numpy.typing import NDArray

from ... import gpu_libraries
from ...network.catalogue import load_variant
from ...network.graph import Network
from ..protocol import Backend, Encoding, Transfer, UnusableError
from ..reference import Reference
from . import libraries
from .probe import OUTCOME_PREFIX, Outcome, create_unchecked

VARIANT = "rt_hdr_alb_nrm_small"
# A sound back end gives over 60 dB, and one wrong layer under 40.
_LEAST_DECIBELS = 50
_DEVICE_UNAVAILABLE = 46


def main(name: str, index: int) -> None:
    print(f"\n{OUTCOME_PREFIX}{json.dumps(try_out(name, index))}", flush=True)


def try_out(name: str, index: int) -> Outcome:
    try:
        gpu_libraries.load()
        backend = create_unchecked(name, index)
        compare(backend)
    except MemoryError:
        return Outcome(False, "The GPU has no memory to spare now.", lasting=False)
    except UnusableError as error:
        return Outcome(False, str(error))
    except Exception as error:
        if getattr(error.__cause__, "status", None) == _DEVICE_UNAVAILABLE:
            return Outcome(False, "Another process has the GPU to itself now.", lasting=False)
        cause = " ".join(str(error).split())[:400].rstrip(".")
        return Outcome(False, f"Its trial failed: {cause}. {libraries.INSTALL}")
    return Outcome(True, backend.hardware)


def compare(backend: Backend) -> None:
    network = load_variant(VARIANT)
    expected = _denoise(Reference(), network)
    for _ in ("direct", "as a graph"):
        if not (quality := decibels(_denoise(backend, network), expected)) >= _LEAST_DECIBELS:
            raise UnusableError(
                f"Its picture differs from the CPU's ({quality:.0f} dB). "
                "Update the driver, and report this if it stays so."
            )


def decibels(picture: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
    """The PSNR after tone mapping."""
    difference = picture / (1 + np.abs(picture)) - expected / (1 + np.abs(expected))
    return float(-10 * np.log10(np.mean(difference**2, dtype=np.float64) + 1e-20))


def _denoise(backend: Backend, network: Network) -> NDArray[np.float32]:
    y, x = np.mgrid[:27, :45, :3][:2] / 9 + np.arange(3)
    albedo, normal = 0.5 + 0.4 * np.sign(np.sin(3 * x) * np.cos(2 * y)), np.sin(x + y)
    color = albedo * np.random.default_rng(0).exponential(1, albedo.shape)
    with backend.working():
        sources = [backend.upload(image) for image in (color, albedo, normal)]
        encoding = Encoding(Transfer.PU, hdr=True, scale=backend.exposure(sources[0]))
        result = backend.empty(color.shape)
        backend.run(network, encoding, sources, result, (0, 0), lambda done: None)
        # The filter does arithmetic on images, for which CuPy needs NVIDIA's headers.
        return backend.download(result * np.isfinite(result).all())
