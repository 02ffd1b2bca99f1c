"""The child process of the probe: it denoises a small picture on a GPU and on the CPU."""

from ... import gpu_libraries
from ...network.catalogue import load_variant
from ...network.graph import Network
from ..protocol import Backend, Encoding, Image, Transfer, UnusableError
from ..reference import Reference
from . import libraries
from .child import answer
from .probe import Outcome, create_unchecked
from .sample import decibels, made_up_render

VARIANT = "rt_hdr_alb_nrm_small"
# A sound back end gives over 60 dB, and one wrong layer under 40.
_LEAST_DECIBELS = 50
_DEVICE_UNAVAILABLE = 46


def main(name: str, index: int) -> None:
    answer(try_out(name, index))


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


def _denoise(backend: Backend, network: Network) -> Image:
    with backend.working():
        sources = [backend.upload(image) for image in made_up_render(27, 45)]
        encoding = Encoding(Transfer.PU, hdr=True, scale=backend.exposure(sources[0]))
        result = backend.empty(sources[0].shape)
        backend.run(network, encoding, sources, result, (0, 0), lambda done: None)
        # The filter does arithmetic on images, for which CuPy needs NVIDIA's headers.
        return backend.download(result * backend.is_finite(result))
