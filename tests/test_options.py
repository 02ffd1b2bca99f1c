from pathlib import Path

import numpy as np
import pytest

from denoise_core import QuellError
from denoise_core.options import Options
from tools.options_page import PAGE, options_page


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("quality", " HIGH ", "high"),
        ("hdr", np.False_, False),
        ("threads", np.int64(3), 3),
        ("threads", "3", 3),
        ("temporal", 2.0, 2),
        ("strength", np.float32(0.5), 0.5),
        ("weights", "a b.tza", Path("a b.tza")),
        ("passes", "All", "all"),
        ("passes", ["all"], "all"),
        ("passes", "Diffuse Direct, AO,AO,", ("Diffuse Direct", "AO")),
        ("prefilter", None, "accurate"),
    ],
)
def test_values_as_people_give_them(name, given, meant):
    assert getattr(Options.of(**{name: given}), name) == meant


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("quality", "ultra"),
        ("hdr", "maybe"),
        ("threads", 0),
        ("threads", 1.5),
        ("threads", True),
        ("strength", float("nan")),
        ("strength", 2),
        ("input_scale", 0),
        ("max_memory", "lots"),
        ("passes", []),
        ("passes", [1]),
        ("weights", 3),
        ("qualty", "high"),
    ],
)
def test_a_wrong_value_names_its_option(name, given):
    with pytest.raises(QuellError, match=name):
        Options.of(**{name: given})


def test_the_environment_fills_in_machine_options_only(monkeypatch):
    for variable, value in {"BACKEND": "Reference", "THREADS": "3", "QUALITY": "fast"}.items():
        monkeypatch.setenv(f"QUELL_{variable}", value)
    options = Options.of(threads=1)
    assert (options.backend, options.threads, options.quality) == ("reference", 1, "high")
    monkeypatch.setenv("QUELL_THREADS", "many")
    with pytest.raises(QuellError, match="QUELL_THREADS"):
        Options.of()


def test_the_reference_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == options_page(), "run python -m tools.options_page"
