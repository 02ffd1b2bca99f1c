"""Records state every option, and those of earlier releases still mean what they meant."""

import json

import pytest
from support.files import blender_channels, channels, quick, read_exr, write_exr
from support.pictures import noisy_render

from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes
from denoise_core.files.record import ATTRIBUTE, FROM_RENDER, make_record, noisy_copies, read_record
from denoise_core.options import OPTIONS, Options

STATED = {name for name, option in OPTIONS.items() if option.group != "machine"}
# As the last release without a format number wrote them for `quick`.
OLD_OPTIONS = {
    **{"quality": "fast", "prefilter": "fast", "hdr": None, "srgb": None, "input_scale": None},
    **{"lightmap": "none", "weights": None, "strength": 1.0, "wrap": "none", "alpha": "keep"},
    **{"passes": "beauty", "temporal": 0},
}


def with_record(path, record, **attributes):
    text = record if isinstance(record, str) else json.dumps(record)
    return write_exr(path, blender_channels(), header={ATTRIBUTE: text, **attributes})


def test_a_new_record_states_every_option_and_is_read_as_written(tmp_path):
    written = json.loads(make_record(Options(), ["ViewLayer.Combined"]))
    assert (written["format"], written["options"].keys()) == (3, STATED)
    assert read_record(read_header(with_record(tmp_path / "a.exr", written))) == written


@pytest.mark.parametrize("stated", [{}, {"negative": "keep", "subpixels": 2, "filter_width": 2.0}])
def test_an_old_record_means_the_defaults_of_its_time(tmp_path, stated):
    old = {"replaced": ["ViewLayer.Combined"], "options": OLD_OPTIONS | stated}
    record = read_record(read_header(with_record(tmp_path / "a.exr", old)))
    then = {"grain": 0, "noise": "auto", "negative": "clip", "mattes": "keep", "subpixels": 1}
    assert record["options"] == OLD_OPTIONS | then | {"filter_width": 1.5} | stated
    assert record.keys() == json.loads(make_record(Options(), [])).keys()


@pytest.mark.parametrize("text", ["{", "3", "[]", '{"replaced": 1, "options": {}}'])
def test_a_damaged_record_claims_no_option(tmp_path, text):
    record = read_record(read_header(with_record(tmp_path / "a.exr", text)))
    assert (record["replaced"], record["options"]) == ([], dict.fromkeys(STATED))


@pytest.mark.parametrize(
    ("noise", "negative", "status"),
    [
        ({"noise": "independent"}, "clip", "skipped"),
        ({"noise": "independent"}, "keep", "denoised"),
        ({}, "clip", "denoised"),  # The detector of that time may have removed detail.
    ],
)
def test_resuming_judges_an_old_output_by_what_its_record_meant(tmp_path, noise, negative, status):
    source, target = write_exr(tmp_path / "in.exr", blender_channels()), tmp_path / "out.exr"
    flags = source, "-o", target, "--alpha=keep", "--noise=independent", f"--negative={negative}"
    quick(*flags)
    made_from = json.loads(read_exr(target)[0][0][ATTRIBUTE])["from"]
    with_record(target, {"replaced": [], "options": OLD_OPTIONS | noise, "from": made_from})
    assert quick(*flags, "--resume").reports[0]["status"] == status


def with_masks(path, record):
    """A render with a light group and two AOVs, each beside a pass that looks like its copy."""
    planes = blender_channels()
    for seed, name in enumerate(["Combined_key", "Mask", "Dirt"]):
        for own in name, f"Noisy {name}":
            planes |= channels(f"ViewLayer.{own}", noisy_render(24, 32, seed)[0] * len(own))
    return write_exr(path, planes, header={ATTRIBUTE: json.dumps(record), FROM_RENDER: "1"})


def test_the_copies_of_an_old_render_are_those_that_quell_can_have_made(tmp_path):
    old = {"replaced": ["ViewLayer.Combined", "ViewLayer.Dirt"], "options": OLD_OPTIONS}
    copies = {"Combined_key": "Noisy Combined_key", "Dirt": "Noisy Dirt"}
    assert noisy_copies(read_header(with_masks(tmp_path / "a.exr", old))) == {"ViewLayer": copies}


def test_only_listed_copies_are_started_from_and_dropped(tmp_path):
    record = make_record(Options(), [], copies={"ViewLayer": {"Dirt": "Noisy Dirt"}})
    source, target = with_masks(tmp_path / "a.exr", json.loads(record)), tmp_path / "b.exr"
    quick(source, "-o", target, "--again", "--passes", "Mask,Dirt", "--drop", "noisy")
    before, after = (read_passes(path)["ViewLayer", ""] for path in (source, target))
    assert before.keys() - after.keys() == {"Noisy Dirt"}
    for name, own, other in ("Mask", "Mask", "Noisy Mask"), ("Dirt", "Noisy Dirt", "Dirt"):
        misses = [abs(after[name] - before[each]).mean() for each in (own, other)]
        assert misses[0] < misses[1]


def test_an_output_lists_the_copies_of_its_input(tmp_path):
    old = {"replaced": ["ViewLayer.Dirt"], "options": OLD_OPTIONS}
    source, target = with_masks(tmp_path / "a.exr", old), tmp_path / "b.exr"
    quick(source, "-o", target, "--again")
    copies = {"Combined_key": "Noisy Combined_key", "Dirt": "Noisy Dirt"}
    assert noisy_copies(read_header(target)) == {"ViewLayer": copies}
