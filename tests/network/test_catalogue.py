import shutil

import pytest

from denoise_core import QuellError
from denoise_core.network import catalogue


@pytest.mark.parametrize(
    ("variant", "multiply_adds", "overlap"),
    [
        ("rt_hdr_alb_nrm_small", 62_136, 80),
        ("rt_hdr_alb_nrm", 125_406, 80),
        ("rt_hdr_calb_cnrm_large", 312_192, 96),
    ],
)
def test_cost_and_overlap_follow_from_the_graph(variant, multiply_adds, overlap):
    network = catalogue.load_variant(variant)
    assert (network.cost, network.overlap) == (multiply_adds, overlap)


@pytest.mark.parametrize(
    ("family", "quality"), [("rt_hdr_alb_nrm", "high"), ("rt_alb", "fast"), ("rt_ldr", "best")]
)
def test_a_size_that_was_never_trained_falls_back_to_base(family, quality):
    assert catalogue.sized(family, quality) == family


def test_a_damaged_installation_is_noticed(tmp_path, monkeypatch):
    assert len(catalogue.variants()) == 23
    shutil.copy(catalogue.FOLDER / "rt_ldr.tza", tmp_path / "rt_hdr.tza")
    monkeypatch.setattr(catalogue, "FOLDER", tmp_path)
    for name in ("rt_hdr", "rt_alb"):
        with pytest.raises(QuellError, match="missing or damaged"):
            catalogue.load_variant(name)
