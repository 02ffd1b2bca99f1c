"""Which passes get denoised, by which names, and what is said of wrong ones."""

import re

import numpy as np
import pytest
from support.lights import GROUPS, lit_render

from denoise_core import Denoiser, QuellError

LIT = lit_render(16, 20)
NOISE = LIT["Combined_key"]
DATA = {
    "Depth": NOISE[..., 0],
    "Mist": NOISE[..., 0],
    "Vector": np.dstack([NOISE, NOISE[..., 0]]),
    "Normal": NOISE,
    "Position": NOISE,
    "UV": NOISE,
    "IndexOB": np.ones((16, 20), np.uint32),
    "Material Index": NOISE[..., 0],
    "CryptoObject00": np.full((16, 20, 4), np.nan),
    "Denoising Depth": NOISE[..., 0],
}
PASSES = LIT | DATA | {"Rust": NOISE, "AO": NOISE}


@pytest.fixture(scope="module")
def denoiser():
    with Denoiser(quality="fast", prefilter="fast") as denoiser:
        yield denoiser


def changed(denoiser, passes, **choice):
    clean = denoiser.denoise_passes(passes, **choice)
    assert {name: image.shape for name, image in clean.items()} == {
        name: image.shape for name, image in passes.items()
    }
    return {name for name in passes if clean[name] is not passes[name]}


def test_all_means_light_and_never_data(denoiser):
    lobes = {
        f"{lobe} {step}"
        for lobe in ("Diffuse", "Glossy")
        for step in ("Direct", "Indirect", "Color")
    }
    assert changed(denoiser, PASSES) == {
        "Combined",
        *GROUPS,
        *lobes,
        "Volume Direct",
        "Emission",
        "AO",
    }


@pytest.mark.parametrize(
    ("select", "names"),
    [
        ("beauty", []),
        ("combined", []),
        ("Rust", ["Rust"]),
        ("mist", ["Mist"]),
        (" KEY , combined_fill,", GROUPS[:2]),
        (["ambient occlusion", "emit"], ["AO", "Emission"]),
        ("DiffDir,diffuse_indirect", ["Diffuse Direct", "Diffuse Indirect", "Diffuse Color"]),
    ],
)
def test_names_as_people_type_them(denoiser, select, names):
    assert changed(denoiser, PASSES, select=select) == {"Combined", *names}


def test_an_aov_can_be_added_to_all(denoiser):
    assert changed(denoiser, PASSES, select="all,rust") == changed(denoiser, PASSES) | {"Rust"}


def test_blender_4s_names_give_the_same_pixels(denoiser):
    def short(name):
        name = re.sub(r"^(Diff|Gloss|Trans|Volume)\w* (Dir|Ind|Col)\w*", r"\1\2", name)
        return name.replace("Emission", "Emit")

    clean = denoiser.denoise_passes({short(name): image for name, image in LIT.items()})
    assert {"DiffDir", "GlossInd", "TransCol", "VolumeDir", "Emit"} < clean.keys()
    np.testing.assert_equal(list(clean.values()), list(denoiser.denoise_passes(LIT).values()))


def test_what_cycles_denoised_is_done_again_from_the_noisy_passes(denoiser):
    noisy = {name: LIT[name] for name in ("Combined", "Denoising Albedo", "Denoising Normal")}
    moved = {"Noisy Image": LIT["Combined"], "Noisy Shadow Catcher": NOISE}
    done = {"Combined": 0 * LIT["Combined"], "Shadow Catcher": 0 * NOISE}
    clean = denoiser.denoise_passes(noisy | moved | done, select="beauty")
    np.testing.assert_array_equal(clean["Combined"], denoiser.denoise(*noisy.values()))
    # Shade has none of the surface's pattern, so Cycles guides it with a plain albedo.
    shade = denoiser.denoise(NOISE, np.full_like(NOISE, 0.5), LIT["Denoising Normal"])
    np.testing.assert_array_equal(clean["Shadow Catcher"], shade)


def test_guides_may_be_given_beside_the_passes(denoiser):
    rest = {name: image for name, image in LIT.items() if not name.startswith("Denoising")}
    clean = denoiser.denoise_passes(rest, LIT["Denoising Albedo"], LIT["Denoising Normal"])
    expected = denoiser.denoise_passes(LIT)
    np.testing.assert_equal(clean, {name: expected[name] for name in rest})


def test_an_unknown_name_lists_the_passes_there_are(denoiser):
    rest = {name: image for name, image in LIT.items() if not name.startswith("Denoising")}
    with pytest.raises(QuellError) as raised:
        denoiser.denoise_passes(rest, LIT["Denoising Albedo"], select="Difuse")
    assert str(raised.value) == f"There is no pass 'Difuse'. There are: {', '.join(rest)}."


@pytest.mark.parametrize("name", [*sorted(DATA.keys() - {"Mist"}), "Denoising Albedo"])
def test_a_data_pass_is_refused_by_name(denoiser, name):
    with pytest.raises(QuellError, match=f"'{name}' holds data"):
        denoiser.denoise_passes(PASSES, select=name)


@pytest.mark.parametrize(
    ("passes", "choice", "cause"),
    [
        ([NOISE], {}, "must be a dictionary"),
        ({}, {}, "no colour pass among []"),
        ({"Rust": NOISE}, {}, "no colour pass among ['Rust']. Call the whole picture Combined"),
        (LIT | {"Combined_key": NOISE[1:]}, {}, "the pass Combined_key has 20 x 15 pixels"),
        (LIT | {"Emission": NOISE > 0}, {}, "The pass Emission holds bool values"),
        (LIT | {"Emission": None}, {}, "The pass Emission"),
        (LIT, {"albedo": NOISE[1:]}, "the albedo has 20 x 15 pixels"),
        ({"Combined": NOISE}, {"normal": NOISE}, "A normal needs an albedo"),
        (LIT, {"select": 3}, "must be beauty, all or a list of names"),
        (PASSES | {"RUST": NOISE}, {"select": "rust"}, "could be any of: Rust, RUST"),
    ],
)
def test_bad_input_is_named(denoiser, passes, choice, cause):
    with pytest.raises(QuellError, match=re.escape(cause)):
        denoiser.denoise_passes(passes, **choice)
