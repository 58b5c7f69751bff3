"""The command line on good files, with NumPy as the writer and the reader."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest

from arrays import DTYPES, assert_same, random_array
from conftest import ROOT


def load(path):
    return np.load(path, max_header_size=1 << 20)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("version", "order_in", "order_out"), [(1, "C", "c"), (2, "F", "c"), (3, "C", "F")])
def test_every_type_version_and_order(cli, dtype, version, order_in, order_out):
    a = np.asarray(random_array((7, 11, 13), dtype), order=order_in)
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, a, (version, 0))
    cli("permute", "in.npy", "out.npy", "--axes", "2,0,1", "--order", order_out)
    assert_same(load("out.npy"), load("in.npy").transpose(2, 0, 1))
    assert load("out.npy").flags[order_out.upper()]


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    "dtype",
    [
        [("température", "f4"), ('it\'s "quoted"\\\n', "u1")],
        [("温度", "f4")],
        [(("a title", "name"), "i2"), ("grid", "u1", (2, 3))],
        {"names": ["a", "b"], "formats": ["u1", "f8"], "aligned": True},
        [(f"field{index}", "u1") for index in range(30)],
        [(f"field{index}", "u1") for index in range(5000)],
    ],
    ids=["latin-1", "utf-8", "titles", "padding", "long header", "version 2 header"],
)
def test_records_keep_their_fields(cli, dtype):
    np.save("in.npy", random_array((3, 4), dtype))
    cli("permute", "in.npy", "out.npy")
    assert_same(load("out.npy"), load("in.npy").T)


@pytest.mark.parametrize("shape", [(), (3,), (0, 5), (2, 0, 3), (1,) * 64, (1300, 1400)])
def test_small_empty_and_large_arrays(cli, shape):
    a = random_array(shape, "f8")
    np.save("in.npy", a)
    cli("permute", "in.npy", "out.npy", "--threads", 2)
    assert_same(load("out.npy"), a.T)
    written = Path("out.npy").read_bytes()
    assert f"'shape': {a.T.shape}".encode() in written
    assert (len(written) - a.nbytes) % 64 == 0


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }    \n",
        "{u'descr': [(u'a', '<i2')], u'fortran_order': False, u'shape': (2, 3)}\n",
        '{"shape":(2,3,),"fortran_order":False,"descr":"i2"}',
        "{ 'descr' : 'int16' ,\r\n 'fortran_order' : False , 'shape' : ( 2 , 3 ) }\n",
    ],
)
def test_headers_of_old_and_foreign_writers(cli, header):
    data = struct.pack("<6h", 1, 2, 3, 4, 5, 6)
    Path("in.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)
    cli("permute", "in.npy", "out.npy")
    assert load("out.npy").view("<i2").tolist() == [[1, 4], [2, 5], [3, 6]]


@pytest.mark.parametrize("axes", ["2,0,1", "(2, 0, 1)", "[2 0 1]", "-1,0,-2"])
def test_axes_as_people_type_them(cli, axes):
    cli("permute", ROOT / "samples/image.npy", "out.npy", "--axes", axes)
    assert_same(load("out.npy"), load(ROOT / "samples/image.npy").transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [("float32", "f4"), (" Float32", "f4"), ("F4", "f4"), (">f4", ">f4"), ("f", "f4"), ("S4", "S4"), ("U1", "U1")],
)
def test_raw_files(cli, spelling, dtype):
    a = random_array((5, 9), dtype)
    a.tofile("in.dat")
    for out in ["out.dat", "out.NPY"]:
        cli("permute", "in.dat", out, "--shape", "5x9", "--dtype", spelling)
    assert Path("out.dat").read_bytes() == a.T.tobytes()
    assert_same(load("out.NPY"), a.T)
    cli("permute", "out.NPY", "back.raw")
    assert Path("back.raw").read_bytes() == a.tobytes()


def test_a_file_replaces_itself_through_a_link_and_keeps_its_mode(cli):
    a = random_array((40, 50), "u2")
    np.save("a.npy", a)
    os.chmod("a.npy", 0o640)
    os.symlink("a.npy", "link.npy")
    cli("permute", "a.npy", "link.npy")
    assert_same(load("a.npy"), a.T)
    assert os.stat("a.npy").st_mode & 0o777 == 0o640
    assert os.path.islink("link.npy") and sorted(os.listdir()) == ["a.npy", "link.npy"]


def test_a_file_that_replaces_itself_keeps_its_format(cli):
    np.save("a.npy", a := random_array((2, 3), "i4"))
    os.rename("a.npy", "a.bin")
    cli("permute", "a.bin", "a.bin")
    assert_same(load("a.bin"), a.T)


def test_info(cli):
    np.save("a.npy", np.zeros((3, 4), ">f4", order="F"))
    assert cli("info", "a.npy") == "shape: (3, 4)\ndtype: float32, big-endian\norder: F\nbytes: 48\n"
    np.save("a.npy", np.zeros(3, "U2"))
    assert "shape: (3,)\ndtype: <U2\n" in cli("info", "a.npy")


def test_bench_takes_a_file_of_cases(cli):
    cases = [{"shape": [30, 41], "axes": [1, 0]}, {"shape": [5, 6, 7], "axes": [2, 0, 1], "steps": [-1, 2, 1]}]
    Path("cases.json").write_text(json.dumps({"cases": cases}))
    report = json.loads(cli("bench", "permute", "--cases", "cases.json", "--repeats", 1, "--json"))
    assert [case["bytes"] for case in report["cases"]] == [30 * 41 * 4, 5 * 6 * 7 * 4]
    assert "geometric mean" in cli("bench", "permute", "--suite", "tiny", "--repeats", 1)
    cli("bench", "permute", "--shape", "4,5", "--axes", "0,0", refusal="repeated")
