import json
from statistics import median

import pytest

from denoise_core.cli import main

SMALL = ["bench", "--size", "48x32", "--repeats", "2", "--backend", "cpu"]


def test_json_has_quell_oidn_and_their_ratio(capsys):
    pytest.importorskip("pyoidn")
    assert main([*SMALL, "--quality", "fast", "--prefilter", "accurate", "--layers", "--json"]) == 0
    (case,) = json.loads(capsys.readouterr().out)["cases"]
    ours, theirs = case["results"]
    assert (ours["name"], theirs["name"]) == ("cpu", "oidn-cpu")
    for job in ("arrays", "network"):
        assert len(ours["seconds"][job]) == 2
        assert ours["speedup"][job] == median(theirs["seconds"][job]) / median(ours["seconds"][job])
    assert [layer["name"] for layer in case["layers"]][::16] == ["encode", "dec_conv0"]


def test_a_failing_back_end_gives_its_reason(capsys):
    assert main([*SMALL, "--max-memory", "1", "--no-oidn"]) == 1
    assert "Allow at least" in capsys.readouterr().err
