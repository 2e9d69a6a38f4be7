"""Arrays that are kept on disk from one start to the next."""

import numpy as np
import warp as wp

from halocline._device import kept_with_kernels, start_warp


def test_it_is_made_again_only_when_its_source_changes_or_its_file_is_damaged(tmp_path, monkeypatch):
    start_warp()
    monkeypatch.setattr(wp.config, "kernel_cache_dir", str(tmp_path))
    (source := tmp_path / "source.py").write_text("one")
    numbers = iter(range(1, 10))

    def ask():
        return kept_with_kernels("test", [str(source)], lambda: np.full(1000, next(numbers))).mean()

    assert [ask(), ask()] == [1, 1]
    (file,) = tmp_path.glob("*.npz")
    whole = file.read_bytes()
    for number, damaged in enumerate((b"", whole[:500], whole[:4000] + b"\xff" + whole[4001:]), start=2):
        file.write_bytes(damaged)
        assert [ask(), ask()] == [number, number]
    source.write_text("two")
    assert ask() == 5
    monkeypatch.setattr(wp.config, "kernel_cache_dir", str(tmp_path / "gone"))
    assert [ask(), ask()] == [6, 7]
