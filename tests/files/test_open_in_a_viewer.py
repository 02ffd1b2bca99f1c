"""Windows refuses to replace a file while another program has it open."""

from pathlib import Path

import pytest

from denoise_core import QuellError, moving
from denoise_core.files.atomic import replacing


def open_for(monkeypatch, attempts):
    replace, refusals = Path.replace, iter(range(attempts))

    def refuse(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse)


def test_the_file_is_replaced_once_the_viewer_lets_go(tmp_path, monkeypatch):
    (tmp_path / "frame.exr").write_text("old")
    open_for(monkeypatch, 3)
    with replacing(tmp_path / "frame.exr") as partial:
        partial.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_viewer_that_never_lets_go_is_named(tmp_path, monkeypatch):
    (tmp_path / "frame.exr").write_text("old")
    open_for(monkeypatch, 10**6)
    monkeypatch.setattr(moving, "PATIENCE_SECONDS", 0.2)
    with (
        pytest.raises(QuellError, match="another program has it open"),
        replacing(tmp_path / "frame.exr") as partial,
    ):
        partial.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
