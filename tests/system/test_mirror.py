import os
import shutil

from pipeline.system import files, mirror


def test_a_used_copy_becomes_the_original_again_whatever_was_done_to_it(tmp_path):
    original, copy, outside = (tmp_path / name for name in ("original", "copy", "outside"))
    for name in ("same", "edited", "grown", "cut", "gone", "linked", "now-a-folder", "db/table"):
        (original / name).parent.mkdir(parents=True, exist_ok=True)
        (original / name).write_bytes(os.urandom(600_000))
    shutil.copytree(original, copy)
    outside.write_text("not ours")
    with (copy / "edited").open("r+b") as file:
        file.seek(300_000)
        file.write(b"other")
    shutil.copystat(original / "edited", copy / "edited")
    os.truncate(copy / "grown", 900_000)
    os.truncate(copy / "cut", 10)
    for name in ("gone", "linked", "now-a-folder"):
        (copy / name).unlink()
    (copy / "linked").symlink_to(outside)
    (copy / "now-a-folder/inner").mkdir(parents=True)
    shutil.rmtree(copy / "db")
    (copy / "db").write_text("now a file")
    (copy / "extra").write_text("new")

    mirror.folder(original, copy)
    assert files.checksums(copy) == files.checksums(original)
    assert outside.read_text() == "not ours"
    assert (copy / "cut").stat().st_mtime_ns == (original / "cut").stat().st_mtime_ns
