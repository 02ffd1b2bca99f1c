"""The one declaration behind the flags of `quell denoise` and the keywords of `denoise_files`."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.files import CHECKOUT, ENVIRONMENT, quell

from denoise_core import QuellError, denoise_files
from denoise_core.batch.arguments import ARGUMENTS, ShotArguments


def test_each_argument_is_a_flag_in_the_help_and_the_manual():
    flags = {"--" + name.replace("_", "-") for name in ARGUMENTS}
    manual = (CHECKOUT / "docs/command-line.md").read_text(encoding="utf-8")
    assert flags < set(quell("denoise", "--help").out.split())
    assert flags < set(manual.replace("`", " ").split())


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("output", "clean/", "clean/"),
        ("albedo_file", Path("a.exr"), "a.exr"),
        ("frames", 7, "7"),
        ("frames", [3, -1], "3,-1"),
        ("frames", range(9, 0, -2), "1..9x2"),
        ("drop", "guides, Depth,", ("guides", "Depth")),
        ("drop", ["noisy"], ("noisy",)),
        ("resume", 1, True),
        ("resume", None, False),
    ],
)
def test_values_as_people_give_them(name, given, meant):
    assert getattr(ShotArguments.of("shot", **{name: given}), name) == meant


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"qualty": "fast"}, "no option 'qualty'.* quality,"),
        ({"resum": True}, "no option 'resum'.* resume,"),
        ({"layers": {}}, "no option 'layers'"),
        ({"in_place": "no"}, "in_place must be true or false"),
        ({"output": 3}, "output must be text"),
    ],
)
def test_a_wrong_keyword_is_named(tmp_path, keywords, message):
    with pytest.raises(QuellError, match=message):
        denoise_files(tmp_path, **keywords)


def test_the_flags_are_made_without_numpy():
    script = "import sys, denoise_core.cli.denoise; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT).returncode == 0
