"""The conformance suite, with the real kernels and descriptors evaluated on the CPU."""

import pytest
from backends.test_conformance import (  # noqa: F401 (collected here, with this file's `backend`)
    ENCODINGS,
    LINEAR,
    check,
    test_a_shot_with_subpixels_and_temporal,
    test_exposure,
    test_it_works_again_after_cancelling_and_releasing,
    test_one_channel_stands_for_three,
    test_pixel_maths_over_the_whole_range,
    test_strided_sources_and_a_window_of_the_output,
)
from support.networks import LAYER_CASES
from support.pictures import noisy_render

from denoise_core.backends.selection.choice import create_backend
from denoise_core.network.catalogue import load_variant
from denoise_core.options import Options


@pytest.fixture
def backend(backend_name):
    return create_backend(backend_name, Options())


@pytest.mark.parametrize("case", LAYER_CASES)
def test_layers(backend, case):
    network = LAYER_CASES[case]
    for size in ((1, 1), (17, 35)):
        check(backend, network, LINEAR, noisy_render(*size)[: network.inputs // 3])


@pytest.mark.parametrize("architecture", [75])
def test_turing_which_has_other_instructions(backend):
    check(backend, LAYER_CASES["upsample and concatenate"], LINEAR, noisy_render(17, 35))


@pytest.mark.parametrize("variant", ["rt_hdr_alb_nrm", "rt_hdr_calb_cnrm_large"])
def test_whole_networks(backend, variant):
    check(backend, load_variant(variant), ENCODINGS["hdr"], noisy_render(21, 37))
