"""What the real cuDNN library says to our descriptors, and the choice among its engines."""

from functools import cache

import numpy as np
import pytest
from backends.test_conformance import LINEAR, check
from gpu_backends.stand_ins.cudnn import CARDS, OLD_CARDS, Deviceless, header
from support.networks import LAYER_CASES, network_of
from support.pictures import noisy_render

from denoise_core.backends.nvidia.cudnn import engines, names
from denoise_core.backends.nvidia.cudnn.api import Cudnn, CudnnError
from denoise_core.backends.nvidia.cudnn.engines import Engines, Proposals
from denoise_core.backends.nvidia.cudnn.operations import Convolution, Role, describe_graph
from denoise_core.backends.nvidia.cudnn.schedule import ConvolutionStep, schedule_network
from denoise_core.backends.nvidia.runtime.device import open_device
from denoise_core.backends.protocol import DeviceError, UnusableError
from denoise_core.backends.selection.choice import create_backend
from denoise_core.network.catalogue import load_variant, variants
from denoise_core.options import Options

TENSOR_CORE = 0


@cache
def convolutions():
    """Those of every variant, with their levels."""
    schedules = (schedule_network(None, load_variant(name)) for name in variants())
    steps = (step for schedule in schedules for step in schedule.steps)
    return {(step.convolution, step.level) for step in steps if isinstance(step, ConvolutionStep)}


def test_our_numbers_are_the_headers(real_cudnn):
    ours = {name: value for name, value in vars(names).items() if type(value) is int}
    ours |= {f"TYPE_{name}": number for name, number in names.TYPES.items()}
    ours |= {f"BACKEND_{kind}_DESCRIPTOR": number for kind, number in names.DESCRIPTORS.items()}
    for kind, attributes in names.ATTRIBUTES.items():
        prefix = f"ATTR_{kind.replace('BACKWARD', 'BWD')}"
        ours |= {f"{prefix}_{name.upper()}": number for name, (number, _) in attributes.items()}
    assert ours == {name: header().get(name) for name in ours}


@pytest.mark.parametrize(
    ("architecture", "height", "width"),
    [*((card, 1088, 1920) for card in CARDS), (90, 16, 16), (90, 2304, 3840)],
)
def test_every_convolution_gets_a_plan_on_the_tensor_cores(real_cudnn, architecture, height, width):
    cudnn = Cudnn(Deviceless(real_cudnn, architecture, gpu=None))
    if architecture == 100 and cudnn.version < 91900:
        pytest.skip("for this card, cuDNN 9.10 reads the handle that only a real GPU can give")
    for convolution, level in convolutions():
        proposals = Proposals(cudnn, convolution, height >> level, width >> level)
        assert any(
            TENSOR_CORE in engine.numbers("numerical_note", 16) and proposals.plan(name)
            for name, configuration in proposals.configurations.items()
            for engine in configuration.children("engine", "ENGINE")
        ), convolution


@pytest.mark.parametrize("architecture", OLD_CARDS)
def test_cards_without_tensor_cores_get_the_engines_that_copy(real_cudnn, gpu, request):
    if real_cudnn.cudnnGetVersion() >= 91100:
        pytest.skip("cuDNN 9.10 is the last for these cards")
    library = request.getfixturevalue("cudnn")
    backend, network = create_backend("cudnn", Options()), load_variant("rt_hdr_alb_nrm")
    schedule = backend._schedule(network)
    placed = schedule.place(1088, 1920, arena=0, constants=0).addresses
    room = min(placed[name] for name in schedule.tensors) - placed[":workspace"]
    for step in schedule.steps:
        if isinstance(step, ConvolutionStep) and step.level < 2:
            proposals = Proposals(
                Cudnn(library), step.convolution, 1088 >> step.level, 1920 >> step.level
            )
            plans = filter(None, map(proposals.plan, proposals.configurations))
            largest = max(plan.numbers("workspace_size")[0] for plan in plans)
            assert engines.WORKSPACE_BYTES < largest <= room, step.convolution
    check(backend, LAYER_CASES["upsample and concatenate"], LINEAR, noisy_render(17, 35))


def test_an_old_card_with_a_new_cudnn_is_told_which_one_it_needs(cudnn):
    open_device(0).architecture, cudnn.cudnnGetVersion = 61, lambda: 92900
    with pytest.raises(UnusableError, match=r"needs cuDNN 9\.10"):
        create_backend("cudnn", Options())


def spoil(library, gpu, fault, is_faulty):
    """The engines for which `is_faulty` says so then change the last values of their target."""
    execute = library.cudnnBackendExecute

    def spoiled(handle, plan, pointers):
        if not is_faulty(library.engine_of(plan)):
            return execute(handle, plan, pointers)
        if fault is not None:
            execute(handle, plan, pointers)
            gpu.enqueue(library.stream, lambda: fault(library.last_written[0, :, -1, -1]))
        return 0

    library.cudnnBackendExecute = spoiled


FAULTS = {
    "NaN": lambda values: values.put(0, np.nan),
    "slightly off": lambda values: np.add(values, 0.05, out=values),
    "writes nothing": None,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_winning_engine_that_is_wrong_gives_way(cudnn, gpu, monkeypatch, fault):
    def is_faulty(engine):
        ran.append(engine)
        return engine == ran[1]

    ran, device = [None], open_device(0)
    monkeypatch.setattr("denoise_core.backends.nvidia.cudnn.schedule._TUNED_FROM_PIXELS", 0)
    monkeypatch.setattr(device, "milliseconds", lambda work, repeats: len(ran))
    spoil(cudnn, gpu, FAULTS[fault], is_faulty)
    backend = create_backend("cudnn", Options())
    check(backend, network_of("3"), LINEAR, noisy_render(20, 300))
    assert ran[-1] == ran[2]


def test_without_a_sound_engine_there_is_an_error_and_no_black_picture(cudnn, gpu):
    spoil(cudnn, gpu, FAULTS["NaN"], lambda engine: True)
    with pytest.raises(DeviceError, match="no sound engine"):
        check(create_backend("cudnn", Options()), network_of("3"), LINEAR, noisy_render(9, 9))


def test_the_library_refuses_a_wrong_descriptor(real_cudnn):
    cudnn = Cudnn(Deviceless(real_cudnn, 90, gpu=None))
    with pytest.raises(CudnnError, match="BAD_PARAM"):
        describe_graph(cudnn, Convolution(16, 16, taps=2), 16, 16)


class Stopwatch:
    """Makes the third engine that is timed the fastest, and the first one fail."""

    def __init__(self, library):
        self.library, self.plans = library, []
        library.cudnnBackendExecute = lambda handle, plan, pointers: self.note(plan)

    def note(self, plan):
        self.plans.append(self.library.engine_of(plan))
        return 5000 if len(self.plans) == 1 else 0

    def milliseconds(self, work, repeats):
        return abs(len(self.plans) - 3)


def test_the_fastest_engine_is_kept_for_each_card(cudnn, gpu, monkeypatch):
    def choose(size=(320, 320)):
        """In a new process, as it were. Returns the engines that were timed, and the choice."""
        before = len(stopwatch.plans)
        addresses = dict.fromkeys((Role.SOURCE, Role.WEIGHTS, Role.TARGET, Role.BIAS), 256)
        convolution = Convolution(32, 32, 3, activates=True)
        Engines(Cudnn(cudnn), device).fastest(convolution, size, addresses, 256, contenders=5)()
        return stopwatch.plans[before:-1], stopwatch.plans[-1]

    device, stopwatch = open_device(0), Stopwatch(cudnn)
    monkeypatch.setattr(device, "milliseconds", stopwatch.milliseconds)
    monkeypatch.setattr(engines, "computes_right", lambda *given: True)
    timed, chosen = choose()
    assert len(set(timed)) == 6
    assert chosen == timed[2]
    assert choose() == ([], chosen)
    assert choose(size=(320, 336))[0] == []
    assert len(choose(size=(1088, 1920))[0]) == 5
    device.name = "Another card"
    assert len(choose()[0]) == 5


def test_a_failed_allocation_is_a_memory_error(real_cudnn):
    library = Deviceless(real_cudnn, 90, gpu=None)
    library.cudnnCreate = lambda handle: header()["STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"]
    with pytest.raises(MemoryError):
        Cudnn(library)


def test_weights_beyond_half_precision_are_refused():
    network = network_of("3")
    network.layers[0].weight[0, 0, 0, 0] = 1e5
    with pytest.raises(DeviceError, match="half precision"):
        schedule_network(None, network)
