import json
import struct
import warnings
import wave
import zlib

import numpy as np
import pytest
from PIL import Image

from edgeflow_converter.samples import Files, InputSpec, SampleError, batches
from edgeflow_converter.samples.batch import SampleWarning
from edgeflow_converter.samples.labels import read_class_names, read_labels

ROWS = [[1.5, -2.25, 1200.5], [0.125, 3, 4]]
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
GREY = PIXELS[..., 0]
IGNORE_DOUBTS = "ignore::edgeflow_converter.samples.batch.SampleWarning"
SECOND = np.arange(16000) / 16000


def read(paths, shape=(None, 3), dtype="f4", **options):
    files = Files(paths if isinstance(paths, list) else [paths], **options)
    found = batches(files, [InputSpec("x", np.dtype(dtype), shape)])
    return np.concatenate([batch.feeds["x"] for batch in found])


@pytest.fixture
def write(tmp_path):
    def write(contents, name="данные 1.csv"):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2.25,1200.5\n0.125,3,4",
        "\ufeffa,b,c\r\n1.5,-2.25,1200.5\r\n\r\n,,\r\n0.125,3,4\r\n",
        "Measurements, 2024\n\na;b;c\n1,5;-2,25;1.200,5\n0,125;3;4\n",
        "sep=;\n1,5;\u22122,25;1\u00a0200,5;\n0,125;3;4;\n",
        '"1,5","-2,25","1200,5"\n"0,125",3,4\n',
        '1.5, -2.25, "1,200.5"\n.125, 3, 4\n',
        "# made by savetxt\n1.5e+00  -2.25e+00 1.2005e+03\n 1.25e-01 3 4\n",
        "a\tb\tc\r1.5\t-2.25\t1200.5\r0.125\t3\t4\r".encode("utf-16"),
        "größe,b,c\nm,kg,-\n1.5,-2.25,1200.5\n0.125,3,4\n".encode("cp1252"),
        ",0,1,2\n0,1.5,-2.25,1200.5\n1,0.125,3,4\n",
        "0,1,2\n1.5,-2.25,1200.5\n0.125,3.0,4.0\n",
        "label,a,b,c,remark\n7,1.5,-2.25,1200.5,ok\n2,0.125,3,4,fine\n",
        "label,a,b,c,id\ncat,１．５,-2.25,1200.5,1\ndog,0.125,3,4,2\n",
        "\ufeff" + json.dumps(ROWS),
        json.dumps({"x": ROWS}).encode("utf-16"),
    ],
)
@pytest.mark.filterwarnings(IGNORE_DOUBTS)
def test_tables_as_people_save_them_give_the_same_numbers(write, text):
    assert read(write(text)).tolist() == ROWS


def test_one_column_with_decimal_commas_needs_the_users_word(write):
    path = write("1,5\n2,25\n")
    with pytest.raises(SampleError, match="--decimal comma"):
        read(path, (None, 1))
    assert read(path, (None, 1), decimal=",").tolist() == [[1.5], [2.25]]
    assert read(path, (None, 2)).tolist() == [[1, 5], [2, 25]]


def test_a_first_row_that_counts_up_is_data_among_integers(write):
    assert read(write("0,1,2\n5,6,7\n"), dtype="i8").tolist() == [[0, 1, 2], [5, 6, 7]]


def test_a_number_that_reads_two_ways_needs_the_users_word(write):
    path = write("1,234;5;6\n")
    with pytest.raises(SampleError, match=r'line 1: "1,234" may be 1234 or 1\.234.*--decimal'):
        read(path)
    assert read(path, decimal=".")[0, 0] == 1234
    assert read(path, decimal=",")[0, 0] == np.float32(1.234)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,c\n", "no rows of numbers"),
        ("n/a,2,3\n4,5,6\n", 'line 1, column 1: "n/a" is not a number'),
        ("a,b,c\n<0.1,<0.1,3\n4,5,6\n7,8,9\n", 'line 2, column 1: "<0.1" is not a number'),
        ("a,b,c\nN/A,N/A,N/A\n4,5,6\n", 'line 2, column 1: "N/A" is not a number'),
        ("a,b,c\n#DIV/0!,2,3\n4,5,6\n", "line 2, column 1"),
        ("1,2,3\n4,5,6\n7,8,9,10\n", "line 3 has 4 values"),
        ('a,b,c,size\n1,2,3,"5 inch\n4,5,6,large\n', "check the quotes"),
        ("1,2,1e999\n", "too large"),
        ('{"x": [1, 2, 3], "x": [4, 5, 6]}', '"x" appears 2 times'),
        ("1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"),
        ("1,2\n4,5,6\n7,8,9\n", "line 1 has 2 values"),
        ("1,2,3,4\n", r"4 values, but .* float32\[\?, 3\]"),
        ("a,b,label\n1,2,3\n", '2 values beside "label"'),
        ("1_0,2,3\n", "not a number"),
        ("1,5;2.5;3\n", "decimal mark"),
        ("[[1, 2,", "not valid JSON"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\x01\0\0\x07\0", "not text"),
        (b"\x93NUMPY\x01", "damaged"),
        (b"PK\x03\x04", "damaged"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(write, text, message):
    with pytest.raises(SampleError, match=f"данные 1.csv: .*{message}"):
        read(write(text))


@pytest.mark.parametrize(
    ("text", "width", "rows"),
    [
        ("name,a,b\n#1 Anna,1,2\nBob,4,5\n# a remark\n#ff00aa,7,8\n", 2, [[1, 2], [4, 5], [7, 8]]),
        ("#ff0000,1,2\n#00ff00,3,4\n", 2, [[1, 2], [3, 4]]),
        ("120,350\n410,230\n", 2, [[120, 350], [410, 230]]),
        ("1,2\n# 3,4\n5,6\n", 2, [[1, 2], [5, 6]]),
        ("#,a,b\n1,5,6\n2,7,8\n", 2, [[5, 6], [7, 8]]),
        ("first,last,city,a,b\nA,B,C,1,2\nE,F,G,4,5\n", 2, [[1, 2], [4, 5]]),
        ("A,B,C,1,2\nE,F,G,4,5\n", 2, [[1, 2], [4, 5]]),
        ("name,400,500\nA,1.5,2.5\nB,1,2\n", 2, [[1.5, 2.5], [1, 2]]),
        ("a,b,remark\n1,2,\n3,4,late\n5,6\n", 2, [[1, 2], [3, 4], [5, 6]]),
        ("x,y,z\n1,2,3\n4,5,6\n", None, [[1, 2, 3], [4, 5, 6]]),
        ("name,a,b,y\nA,1,2,0\nB,3,4,1\n", 2, [[1, 2], [3, 4]]),
        ("a,b\n0,-inf\n-inf,0\n", 2, [[0, -np.inf], [-np.inf, 0]]),
    ],
)
def test_no_row_or_column_is_lost_and_nothing_is_in_doubt(write, text, width, rows):
    with warnings.catch_warnings(action="error"):
        assert read(write(text), (None, width)).tolist() == rows


@pytest.mark.parametrize(
    ("text", "width", "rows", "doubt"),
    [
        ('x\n1.5\n""\n2.5\n', 1, [[1.5], [2.5]], "without values.* line 3"),
        ('x\n""\n2.5\n', 1, [[2.5]], "without values.* line 2"),
        ("name,a\nA,1\nB,2\nTotal,3\n", 1, [[1], [2], [3]], 'line 4 .* begins "Total"'),
        ("x\nabc\n4\n", 1, [[4]], "line 2 is skipped"),
        ("2019,2020\n1.5,2.5\n", 2, [[2019, 2020], [1.5, 2.5]], "line 1 is read as data"),
        ("<1,<1,3\n4,5,6\n7,8,9\n", 3, [[4, 5, 6], [7, 8, 9]], "line 1 is taken for the header"),
        ("a,share\n1,12%\n2,15%\n", None, [[1], [2]], 'does not get "share"'),
        ("a,target\n1,0\n", 2, [[1, 0]], '"target" too'),
    ],
)
def test_a_doubt_about_a_table_is_named(write, text, width, rows, doubt):
    with pytest.warns(SampleWarning, match=doubt):
        assert read(write(text), (None, width)).tolist() == rows


@pytest.mark.parametrize("cell", ["NA", "#DIV/0!"])
def test_a_missing_first_value_is_not_a_header(write, cell):
    with pytest.raises(SampleError, match=f'line 2, column 1: "{cell}"'):
        read(write(f"x\n{cell}\n4\n7\n"), (None, 1))


def test_integers_beyond_a_floats_precision_are_exact(write):
    row = [2**53 + 1, -(2**63), 2**63 - 1]
    assert read(write(",".join(map(str, row))), dtype="i8").tolist() == [row]
    with pytest.raises(SampleError, match=r"line 1, column 2: .* not a value of int64"):
        read(write(f"1,{2**63},3"), dtype="i8")


def test_infinity_passes_where_nan_is_refused(write):
    specs = [InputSpec("x", np.dtype("f4"), (None, 2))]
    (batch,) = batches(write("[[0, -Infinity]]"), specs, finite=True)
    assert batch.feeds["x"].tolist() == [[0, -np.inf]]
    with pytest.raises(SampleError, match="NaN, first in sample 1"):
        list(batches(write("0,-inf\nnan,0\n"), specs, finite=True))
    with pytest.raises(SampleError, match="-inf, which is not a value of int32"):
        read(write("0,1,-inf\n"), dtype="i4")


def test_arrays_are_found_by_name_by_shape_or_by_key(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, features=np.asfortranarray(ROWS, ">f8"), other=np.ones((2, 7)))
    assert read(path).tolist() == ROWS
    np.savez(path, x_train=np.ones((5, 3)), x_test=ROWS, y_test=[4, 2])
    with pytest.raises(SampleError, match="FILE:ARRAY"):
        read(path)
    (batch,) = batches(f"{path}:x_test", [InputSpec("x", np.dtype("f4"), (None, 3))])
    assert (batch.feeds["x"].tolist(), batch.labels.tolist()) == (ROWS, [4, 2])


def test_pickled_objects_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    np.savez(tmp_path / "a.npz", x=np.array([{}], object))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(SampleError, match="Python objects"):
            read(tmp_path / name)


@pytest.mark.parametrize("paths", [["{a}", "{b}"], ["b={b}", "a={a}"]])
def test_each_input_takes_its_own_file_row_by_row(tmp_path, paths):
    np.savetxt(tmp_path / "a.csv", np.arange(600).reshape(300, 2), "%d", ",")
    np.save(tmp_path / "b.npy", np.arange(300)[:, None] * 2)
    named = [path.format(a=tmp_path / "a.csv", b=tmp_path / "b.npy") for path in paths]
    specs = [InputSpec("a", np.dtype("f4"), (None, 2)), InputSpec("b", np.dtype("i8"), (None, 1))]
    found = list(batches(Files(named), specs))
    assert sum(batch.count for batch in found) == 300
    assert all((batch.feeds["a"][:, :1] == batch.feeds["b"]).all() for batch in found)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # a viewer turns it clockwise
    Image.fromarray(np.rot90(GREY)).save(path, "PNG", exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: Image.fromarray(GREY).save(path, "PNG"),
        lambda path: Image.fromarray(GREY).convert("RGBA").save(path, "PNG"),
        lambda path: Image.fromarray(GREY).convert("P").save(path, "PNG"),
        lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path, "PNG"),
        lambda path: Image.fromarray(GREY).convert("RGB").save(path, "BMP"),
        turned,
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_images_of_every_mode_give_the_same_pixels(tmp_path, save, channels):
    save(tmp_path / "a.JPG")
    expected = np.repeat(GREY[None, ..., None], channels, -1) / np.float32(255)
    np.testing.assert_array_equal(read(tmp_path, (None, 4, 6, channels)), expected)


RAMP = np.arange(24).reshape(4, 6)


@pytest.mark.parametrize(
    ("name", "stored", "dtype", "expected"),
    [
        ("a.tif", (RAMP / 1000).astype("f4"), "f4", RAMP / 1000),
        ("a.tif", (RAMP * 100_000).astype("i4"), "i4", RAMP * 100_000),
        ("a.png", RAMP.astype("u2"), "f4", RAMP / 65535),
        ("a.tif", RAMP.astype(">u2"), "f4", RAMP / 65535),
        ("a.png", RAMP.astype("u2") + 1000, "u2", RAMP + 1000),
        ("a.png", RAMP.astype("u2") * 257, "u1", RAMP),
    ],
)
def test_deep_images_keep_their_depth(tmp_path, name, stored, dtype, expected):
    Image.fromarray(stored).save(tmp_path / name)
    np.testing.assert_allclose(read(tmp_path, (1, 4, 6, 1), dtype)[0, ..., 0], expected, rtol=1e-6)
    np.testing.assert_allclose(read(tmp_path, (1, 3, 4, 6), dtype)[0, 2], expected, rtol=1e-6)


def test_measurements_in_an_image_are_scaled_only_as_the_user_says(tmp_path):
    Image.fromarray(RAMP.astype("f4") - 8).save(tmp_path / "a.tif")
    with pytest.warns(SampleWarning, match="--scale"):
        assert (read(tmp_path, (1, 4, 6, 1))[0, ..., 0] == RAMP - 8).all()
    assert (read(tmp_path, (1, 4, 6, 1), scale=0.5)[0, ..., 0] == RAMP / 2 - 4).all()


def png_of_16_bit_colour(red, green, blue):
    """Of one pixel. Pillow cannot write these."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(struct.pack(">B3H", 0, red, green, blue)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def test_what_cannot_be_read_of_an_image_is_named(tmp_path, write):
    with pytest.warns(SampleWarning, match="8 of its 16 bits"):
        assert read(write(png_of_16_bit_colour(0, 1, 65535)), (1, 1, 1, 3)).max() == 1
    page = Image.fromarray(GREY)
    page.save(tmp_path / "stack.tif", save_all=True, append_images=[page])
    with pytest.warns(SampleWarning, match="several frames"):
        read(tmp_path / "stack.tif", (1, 4, 6, 1))


def test_what_is_transparent_is_white(tmp_path):
    Image.new("RGBA", (6, 4)).save(tmp_path / "a.png")
    assert (read(tmp_path, (1, 4, 6, 3)) == 1).all()


def test_an_image_takes_the_models_layout_size_type_and_scaling(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    scaled = read(path, (1, 3, 4, 6), mean=[0.1, 0.2, 0.3], std=[0.5])
    expected = (PIXELS / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(scaled[0], expected.transpose(2, 0, 1), atol=1e-6)
    np.testing.assert_array_equal(read(path, (1, None, None, 3), scale=1)[0], PIXELS)
    np.testing.assert_array_equal(read(path, (1, 4, 6, 3), "i1")[0], PIXELS.astype(int) - 128)
    assert read(path, (1, 10, 7, 3)).shape == (1, 10, 7, 3)
    with pytest.raises(SampleError, match="--layout"):
        read(path, (None,) * 4)
    assert read(path, (None,) * 4, layout="channels-first").shape == (1, 3, 4, 6)


def test_a_folder_is_read_in_natural_order_past_strays_with_subfolders_as_labels(tmp_path):
    for name, shade in (("dog/1.png", 3), ("cat/10.png", 2), ("cat/9.PNG", 1)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (2, 2), shade).save(tmp_path / name, "PNG")
    for stray in ("Thumbs.db", "notes.txt", "cat/._9.png", ".DS_Store"):
        (tmp_path / stray).write_bytes(b"\0\5")
    (batch,) = batches(tmp_path, [InputSpec("x", np.dtype("u1"), (None, 2, 2, 1))])
    assert batch.feeds["x"][:, 0, 0, 0].tolist() == [1, 2, 3]
    assert batch.labels.tolist() == ["cat", "cat", "dog"]
    (tmp_path / "dog/2.png").write_bytes((tmp_path / "dog/1.png").read_bytes()[:30])
    with pytest.raises(SampleError, match=r"2\.png: "):
        read(tmp_path, (None, 2, 2, 1))


def tone(times):
    return 0.5 * np.sin(2 * np.pi * 440 * times)


def save_wave(path, signal, rate=16000, width=2, channels=1):
    steps = np.rint(np.repeat(signal, channels) * 2 ** (8 * width - 1)).astype("<i8")
    steps += 128 * (width == 1)
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(steps.view(np.uint8).reshape(-1, 8)[:, :width].tobytes())
    return path


@pytest.mark.parametrize(
    ("rate", "width", "channels"),
    [(16000, 2, 1), (16000, 1, 1), (16000, 3, 2), (44100, 4, 2), (8000, 2, 1)],
)
def test_sounds_of_every_format_give_the_same_waveform(tmp_path, rate, width, channels):
    path = save_wave(tmp_path / "a.wav", tone(np.arange(rate) / rate), rate, width, channels)
    found = read(path, (None, 16000), sample_rate=16000)
    np.testing.assert_allclose(found, [tone(SECOND)], atol=max(2.0 ** (1 - 8 * width), 1e-4))


def test_float_sound_under_the_extensible_header_is_read(write):
    header = struct.pack("<HHIIHHHHIH14x", 0xFFFE, 1, 16000, 64000, 4, 32, 22, 32, 4, 3)
    chunks = (
        b"fmt (\0\0\0" + header + b"LIST\1\0\0\0x\0data\x08\0\0\0" + struct.pack("<2f", 0.5, -1)
    )
    assert read(write(b"RIFF\0\0\0\0WAVE" + chunks), (1, None)).tolist() == [[0.5, -1]]


def test_a_long_sound_is_cut_into_windows_and_nothing_is_guessed(tmp_path):
    path = save_wave(tmp_path / "a.wav", tone(SECOND))
    found = read(path, (None, 6000, 1))
    np.testing.assert_allclose(found.ravel(), np.pad(tone(SECOND), (0, 2000)), atol=1e-4)
    with pytest.raises(SampleError, match="compute its features"):
        read(path, (1, 49, 10, 1))
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(SampleError, match="cut short"):
        read(path, (1, None))
    with pytest.raises(SampleError, match=r"44100 Hz.*--sample-rate"):
        read(save_wave(path, tone(SECOND), 44100), (1, None))


@pytest.mark.parametrize(
    "text",
    [
        "cat\ncafé, small\ndog\n",
        "\ufeffcat\r\ncafé,\u00a0small\r\n\r\ndog".encode(),
        "0 cat\n1 café, small\n2 dog\n".encode("cp1252"),
        "Pets\n\nname;id;remark\ndog;3;x\ncat;1;x\ncafé, small;2;x\n",
        'index,display_name\n0,cat\n1,"café, small"\n2,dog\n',
        '["cat", "café, small", "dog"]',
        '{"id2label": {"2": "dog", "0": "cat", "1": "café, small"}}',
        '{"id2label": ["cat", "café, small", "dog"]}',
        '{"dog": 2, "cat": 0, "café, small": 1}',
    ],
)
@pytest.mark.filterwarnings(IGNORE_DOUBTS)
def test_class_names_as_people_save_them(write, text):
    assert read_class_names(str(write(text))) == ["cat", "café, small", "dog"]


@pytest.mark.filterwarnings(IGNORE_DOUBTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "names",
    [["piña", "crème brûlée"], ["T °C", "µm", "€"], ["[PAD]", "#", "!", "¿"], ["a–b", "c’s"]],
)
def test_a_few_unusual_letters_are_not_taken_for_another_encoding(write, names, encoding):
    assert read_class_names(str(write("\n".join(names).encode(encoding)))) == names


@pytest.mark.parametrize(
    ("text", "doubt"), [("cat\n\ndog\n", "blank lines"), ("Pets\nname\ncat\ndog\n", "a header")]
)
def test_a_line_that_is_left_out_of_class_names_is_named(write, text, doubt):
    with pytest.warns(SampleWarning, match=doubt):
        assert read_class_names(str(write(text))) == ["cat", "dog"]


def test_class_numbers_with_a_gap_are_refused(write):
    with pytest.raises(SampleError, match="not numbered from 0 to 1"):
        read_class_names(str(write("0,cat\n5,dog\n")))


@pytest.mark.parametrize(
    "text", ["2\n0\n2\n", "file;label\r\na.png;2\r\nb.png;0\r\nc.png;2\r\n", "[2,0,2]"]
)
def test_true_classes_as_people_save_them(write, text):
    assert read_labels(str(write(text))).astype(int).tolist() == [2, 0, 2]
