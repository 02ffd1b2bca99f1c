"""Patterns, frame numbers and ranges."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from denoise_core.batch.sequences import number_names, parse_frames, patterns_in
from denoise_core.errors import OptionError

numbers = st.sets(st.integers(-2000, 200_000), min_size=1, max_size=8)
words = st.text("ab é镜[]()+*?.^$\\", max_size=6)


@given(words, words, st.integers(1, 7), st.booleans(), numbers)
def test_a_pattern_finds_exactly_its_own_names(prefix, suffix, digits, printf, frames):
    placeholder = f"%0{digits}d" if printf else "#" * digits
    (pattern,) = patterns_in(f"{prefix}{placeholder}{suffix}.exr")

    def written(n):  # by C, and by Blender
        return placeholder % n if printf else "-" * (n < 0) + str(abs(n)).zfill(digits)

    names = {n: f"{prefix}{written(n)}{suffix}.exr" for n in frames}
    others = [f"x{name}" for name in names.values()] + [f"{name}.bak" for name in names.values()]
    assert pattern.frames_among([*others, *names.values()]) == names
    assert {n: pattern.name(n) for n in frames} == names


@given(st.sampled_from(["", "shot_", "v2.", "sq010_50% #3 "]), st.integers(1, 6), numbers)
def test_names_without_a_pattern_fall_into_one_sequence(prefix, digits, frames):
    names = {f"{prefix}{n:0{digits}d}.exr": n for n in frames}
    found = number_names([*names, "notes.exr"])
    assert {name: number for name, (_, number) in found.items()} == names
    assert len({pattern for pattern, _ in found.values()}) == 1


@pytest.mark.parametrize(
    ("names", "frames", "sequences"),
    [
        (["shot-01.exr", "shot-02.exr"], [1, 2], 1),
        (["shot-01.exr", "shot00.exr"], [-1, 0], 1),
        (["s_07_v2.exr", "s_08_v2.exr"], [7, 8], 1),
        (["s_1_L.exr", "s_1_R.exr", "s_2_L.exr"], [1, 1, 2], 2),
        (["s_1.exr", "s_001.exr", "s_002.exr"], [1, 1, 2], 2),
    ],
)
def test_which_number_is_the_frames(names, frames, sequences):
    found = number_names(names)
    assert [found[name][1] for name in names] == frames
    assert len({pattern for pattern, _ in found.values()}) == sequences


def test_exact_padding_wins_and_any_padding_will_do():
    (pattern,) = patterns_in("s_###.exr")
    assert pattern.frames_among(["s_001.exr", "s_00002.exr"]) == {1: "s_001.exr"}
    assert pattern.frames_among(["s_00002.exr"]) == {2: "s_00002.exr"}


@given(st.lists(st.tuples(st.integers(-99, 99), st.integers(0, 30), st.integers(1, 4)), min_size=1))
def test_ranges_in_each_spelling(spans):
    for dash in ("-", "..", " - "):
        text = ", ".join(f"{first}{dash}{first + more}x{step}" for first, more, step in spans)
        assert parse_frames(text) == [range(a, a + more + 1, step) for a, more, step in spans]


def test_the_ranges_of_render_managers():
    assert [*map(list, parse_frames("1-3,15,7..8,1-9x4"))] == [[1, 2, 3], [15], [7, 8], [1, 5, 9]]


@pytest.mark.parametrize(
    "text", ["", "a", "1-", "5-1", "1-9x0", "1.5", "1,,2", "1 2", "9" * 5000], ids=len
)
def test_a_bad_range_shows_good_ones(text):
    with pytest.raises(OptionError, match="1-10,15"):
        parse_frames(text)
