"""Choosing among cuDNN's engines: each is timed once, and the times are kept on the disk."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

from .... import cache
from ....monitor import log
from ...protocol import DeviceError
from ..runtime.device import CudaDevice, GpuWork
from . import names
from .api import Cudnn, CudnnError, Descriptor
from .operations import Convolution, Role, describe_graph
from .trial import computes_right

WORKSPACE_BYTES = 16 << 20
"""The scratch memory that an engine may use. Only engines that copy whole tensors want more: see
`Convolution.reorders`."""

_REPEATS = 3
_MAX_ITEMS = 64  # The most entries that are read from a list of engines or of notes.
_MAX_KNOBS = 16
_INEXACT = {
    names.NUMERICAL_NOTE_NONDETERMINISTIC,
    names.NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
    names.NUMERICAL_NOTE_FFT,
    names.NUMERICAL_NOTE_WINOGRAD,
}


class Engines:
    def __init__(self, cudnn: Cudnn, device: CudaDevice) -> None:
        self._cudnn, self._device = cudnn, device
        # Plans hold no addresses, so they outlast the memory when that is given back.
        self._proposals = lru_cache(maxsize=512)(partial(Proposals, cudnn))

    def fastest(
        self,
        convolution: Convolution,
        size: tuple[int, int],
        addresses: Mapping[Role, int],
        workspace: int,
        contenders: int,
    ) -> GpuWork:
        """Return work that runs the convolution with the fastest engine that is right at this size.

        Timing and checking the engines overwrites the source, the addend and the target.
        """
        # Planning uses the handle, whose last stream may have been a caller's and be gone.
        self._cudnn.set_stream(self._device.stream.ptr)
        proposals = self._proposals(convolution, *size)
        pointers = self._cudnn.describe(
            "VARIANT_PACK",
            unique_ids=list(addresses),
            data_pointers=list(addresses.values()),
            workspace=workspace,
        )
        # Sizes within a factor of two share their times.
        magnitude = (size[0] * size[1]).bit_length()
        key = (self._device.name, self._cudnn.version, convolution, magnitude, contenders)

        def bound(engines: Iterable[str]) -> Iterator[tuple[str, GpuWork]]:
            for name in engines:
                if plan := proposals.plan(name):
                    yield name, partial(self._execute, plan, pointers)

        times: dict[str, float] = cache.recall("engines", key) or {}
        while True:
            for name, work in bound(sorted(times, key=times.__getitem__)):
                if name not in proposals.verdicts:
                    is_right = computes_right(self._device, work, convolution, size, addresses)
                    proposals.verdicts[name] = is_right
                    if not is_right:
                        log.info("Passing over %s, which gets %s wrong", name, convolution)
                if proposals.verdicts[name]:
                    return work
            others = bound(name for name in proposals.configurations if name not in times)
            timed = dict(islice(self._timed(others, alone=contenders == 1), contenders))
            if not timed:
                raise CudnnError(f"cuDNN has no sound engine for {convolution} on this GPU.")
            times |= timed
            cache.remember("engines", key, times)

    def _execute(self, plan: Descriptor, pointers: Descriptor) -> None:
        self._cudnn.set_stream(self._device.stream.ptr)
        self._cudnn.call("cudnnBackendExecute", self._cudnn.handle, plan.pointer, pointers.pointer)

    def _timed(
        self, engines: Iterable[tuple[str, GpuWork]], *, alone: bool
    ) -> Iterator[tuple[str, float]]:
        """Yield the name and milliseconds of each engine that runs and can be replayed.

        With `alone` there is nothing to compare, so an engine only has to run, and its time is 0.
        """
        for name, work in engines:
            try:
                with self._device.selected():
                    work()
                    milliseconds = 0.0 if alone else self._device.milliseconds(work, _REPEATS)
            except DeviceError as error:
                log.debug("Passing over %s: %s", name, error)
            else:
                yield name, milliseconds


class Proposals:
    """The precompiled, exact engines that cuDNN proposes for a convolution, likeliest first."""

    def __init__(self, cudnn: Cudnn, convolution: Convolution, height: int, width: int) -> None:
        self._cudnn = cudnn
        self._plans: dict[str, Descriptor | None] = {}
        self._workspace = WORKSPACE_BYTES + convolution.bytes_for_copies(height, width)
        self.configurations: dict[str, Descriptor] = {}
        self.verdicts: dict[str, bool] = {}
        """Whether each engine that has been checked computed the right result, by name."""
        graph = describe_graph(cudnn, convolution, height, width)
        for mode in (names.HEUR_MODE_A, names.HEUR_MODE_FALLBACK):
            with suppress(CudnnError):
                heuristics = cudnn.describe("ENGINEHEUR", operation_graph=graph, mode=mode)
                for configuration in heuristics.children("results", "ENGINECFG", _MAX_ITEMS):
                    if name := _name_if_suitable(configuration):
                        self.configurations.setdefault(name, configuration)

    def plan(self, name: str) -> Descriptor | None:
        """Return an engine's plan, if it is among the proposals, builds, and fits the workspace."""
        if name in self.configurations and name not in self._plans:
            self._plans[name] = None
            with suppress(CudnnError):
                plan = self._cudnn.describe(
                    "EXECUTION_PLAN",
                    handle=self._cudnn.handle,
                    engine_config=self.configurations[name],
                )
                if plan.numbers("workspace_size")[0] <= self._workspace:
                    self._plans[name] = plan
        return self._plans.get(name)


def _name_if_suitable(configuration: Descriptor) -> str | None:
    """Return the name of an engine and its knobs, spelled as in cuDNN's logs.

    Return None for an engine that is inexact or compiles at run time.
    """
    (engine,) = configuration.children("engine", "ENGINE")
    compiles = names.BEHAVIOR_NOTE_RUNTIME_COMPILATION in engine.numbers(
        "behavior_note", _MAX_ITEMS
    )
    if compiles or _INEXACT.intersection(engine.numbers("numerical_note", _MAX_ITEMS)):
        return None
    knobs = sorted(
        f"_k{knob.numbers('knob_type')[0]}={knob.numbers('knob_value')[0]}"
        for knob in configuration.children("knob_choices", "KNOB_CHOICE", _MAX_KNOBS)
    )
    return f"eng{engine.numbers('global_index')[0]}{''.join(knobs)}"
