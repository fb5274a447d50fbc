"""Files that are read or written whole."""

import os
import stat

import pytest

from birdsall import DataError, load
from birdsall.files.whole import read_whole, write_atomically


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    target, link = tmp_path / "kernel.c", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, "new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode), link.is_symlink()) == (
        "new",
        0o640,
        True,
    )

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="kernel.c"):
        write_atomically(target, "newer")
    assert target.read_text() == "new" and set(tmp_path.iterdir()) == {target, link}


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_model_file_may_have_a_mark_and_any_line_ends(tmp_path, end):
    lines = ['density = "Poisson(rate=r)"', "values = { a = 3, b = 2 }"]
    (path := tmp_path / "model.toml").write_bytes(end.join(lines).encode("utf-8-sig"))
    assert load(path).fit([]).mean["r"] == pytest.approx(1.5)


def test_a_read_stops_at_its_limit(tmp_path):
    (path := tmp_path / "model").write_bytes(b"12345")
    assert read_whole(path, 5) == b"12345"
    with pytest.raises(DataError, match="at most 4 bytes"):
        read_whole(path, 4)
