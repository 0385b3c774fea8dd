import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.model.errors import InputError
from pipeline.system import bundle_file
from tests.projects import read, write

FILES = {"manifest.json": "{}", "raw/a b/é.log": "line\n" * 500, f"inputs/{'long/' * 40}x": ""}
ONE = [1, hashlib.sha256(b"x").hexdigest()]


def handmade(listed, members, **index):
    """Each member is a name, or a name and the fields of its header."""
    text = json.dumps({"format": 1, "run": "1", "files": listed} | index).encode()
    with tarfile.open("made", "w:gz") as archive:
        for name, fields, data in [("index.json", {}, text), *((*m, b"x") for m in members)]:
            header = tarfile.TarInfo(f"{bundle_file.TOP}/{name}")
            for field, value in ({"size": len(data)} | fields).items():
                setattr(header, field, value)
            archive.addfile(header, io.BytesIO(data))
    return Path("made")


def test_a_folder_comes_back_whole_or_in_part():
    bundle_file.write(write(Path("run"), FILES), "20260101-x", Path("any name"))
    assert bundle_file.is_bundle(Path("any name"))
    assert not any(
        map(bundle_file.is_bundle, (Path("run"), Path("run/manifest.json"), Path("none")))
    )
    assert bundle_file.extract(Path("any name"), Path("all")) == "20260101-x"
    Path("plain").write_bytes(gzip.decompress(Path("any name").read_bytes()))
    assert bundle_file.is_bundle(Path("plain"))
    bundle_file.extract(Path("plain"), Path("part"), only="manifest")
    assert (read(Path("all")), read(Path("part"))) == (FILES, {"manifest.json": "{}"})


@pytest.mark.parametrize(
    ("listed", "members", "index", "cause"),
    [
        ({"../../out": ONE}, [("../../out", {})], {}, "leads out of its folder"),
        ({"/out": ONE}, [("/out", {})], {}, "leads out of its folder"),
        ({"a": ONE}, [("a", {"type": tarfile.SYMTYPE, "linkname": "..", "size": 0})], {}, "plain"),
        ({"a": ONE}, [("a", {"type": tarfile.LNKTYPE, "linkname": "b", "size": 0})], {}, "plain"),
        ({}, [("a", {})], {}, "not in its index"),
        ({"a": ONE}, [("a", {}), ("a", {})], {}, "twice"),
        ({"a": ONE}, [], {}, "missing"),
        ({"a": [1, "0"]}, [("a", {})], {}, "checksum"),
        ({"a": [0, ONE[1]]}, [("a", {})], {}, "wrong size"),
        ({"a": [10**10, ""]}, [], {}, "unpacks to over"),
        ({"a": ONE}, [("a", {"pax_headers": {"comment": "x" * 3_000_000}})], {}, "more than"),
        ({"a": ONE, "a/b": ONE}, [("a", {}), ("a/b", {})], {}, "names of its files"),
        ({}, [], {"run": "../1"}, "not the id of a run"),
        ({}, [], {"format": 2}, "newer format"),
        ([], [], {}, "index cannot be read"),
    ],
)
def test_an_archive_that_is_not_what_its_index_says_is_refused(listed, members, index, cause):
    with pytest.raises(InputError, match=cause):
        bundle_file.extract(handmade(listed, members, **index), Path("deep/into"))
    assert {path.name for path in Path().iterdir()} <= {"made", "deep"}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_archive_is_refused_or_gives_the_same_files(tmp_path_factory, where, cut):
    folder = tmp_path_factory.mktemp("damaged")
    bundle_file.write(write(folder / "run", FILES), "1", file := folder / "bundle")
    data = file.read_bytes()
    at = int(where * len(data))
    file.write_bytes(data[:at] if cut else data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    try:
        run_id = bundle_file.extract(file, folder / "out")
    except InputError:
        return
    assert (run_id, read(folder / "out")) == ("1", FILES)
