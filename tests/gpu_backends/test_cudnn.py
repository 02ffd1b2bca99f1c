"""What the real cuDNN library says to our descriptors, and the choice among its engines."""

from functools import cache

import pytest
from gpu_backends.stand_ins.cudnn import CARDS, Deviceless, header
from support.networks import network_of

from denoise_core.backends.nvidia.cudnn import names
from denoise_core.backends.nvidia.cudnn.api import Cudnn, CudnnError
from denoise_core.backends.nvidia.cudnn.engines import Engines, Proposals
from denoise_core.backends.nvidia.cudnn.operations import Convolution, Role, describe_graph
from denoise_core.backends.nvidia.cudnn.schedule import ConvolutionStep, schedule_network
from denoise_core.backends.nvidia.runtime.device import open_device
from denoise_core.backends.protocol import DeviceError
from denoise_core.network.catalogue import load_variant, variants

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
