"""Small programs that run alike on TensorFlow and on edgeflow. Each takes the package as `tf`.

python tests/support/tensorflow_programs.py     # with TensorFlow: records what it gives
"""

import gzip
import io
import json
import os
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

RECORDED = Path(__file__).parents[1] / "ops" / "recorded" / "tensorflow.json.gz"
_random = np.random.RandomState(0)
PIXELS = _random.randint(0, 256, (7, 10, 3)).astype(np.uint8)
FLOATS = _random.rand(2, 5, 6, 3).astype(np.float32)
SOUND = _random.randn(2, 50).astype(np.float32)
TEXTS = ["Héllo, <br />WORLD!", "  two  words ", ""]


def _saved(mode, form, **options):
    file = io.BytesIO()
    Image.fromarray(PIXELS).convert(mode).save(file, form, **options)
    return file.getvalue()


def _wav():
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((2, 2, 8000, 0, "NONE", ""))
        writer.writeframes((SOUND.T * 5000).astype("<i2").tobytes())
    return file.getvalue()


def make_files():
    """In the current folder."""
    Path("a.txt").write_bytes("one\r\n\r\ncafé\r\nlast".encode())
    Path("b.txt").write_bytes(b"\xe9 is Latin-1\n")
    Path("c.gz").write_bytes(gzip.compress(b"packed\n"))
    Path("t.csv").write_text('n,x,name\n1,2.5,"a, ""b"""\n2,,c\n')


def _numbers(tf, count):
    return tf.data.Dataset.range(count)


def _specs(tf, dataset):
    specs = tf.nest.flatten(dataset.element_spec)
    return [str((x.shape.as_list(), x.dtype == tf.string or x.dtype.name)) for x in specs]


def _rows(tf):
    return tf.data.Dataset.from_tensor_slices((FLOATS, tf.constant(["a", "b"])))


STRINGS = {
    "lower": lambda tf: [tf.strings.lower(TEXTS), tf.strings.upper(TEXTS, "utf-8")],
    "strip": lambda tf: tf.strings.strip(TEXTS),
    "length": lambda tf: [tf.strings.length(TEXTS), tf.strings.length(TEXTS, unit="UTF8_CHAR")],
    "substr": lambda tf: [
        tf.strings.substr(TEXTS[:2], [1, -3], [2, 2]),
        tf.strings.substr(TEXTS[0], 1, 3, "UTF8_CHAR"),
    ],
    "regex_replace": lambda tf: [
        tf.strings.regex_replace(TEXTS, pattern, rewrite, everywhere)
        for pattern, rewrite, everywhere in [
            ("<br />", " ", True),
            ("[[:punct:]]", "", True),
            (r"(\w+)", r"[\1|\0\\]", True),
            (r"\p{Lu}", "_", False),
            ("l*", "-", True),
            ("^.", "é", True),
        ]
    ],
    "regex_full_match": lambda tf: tf.strings.regex_full_match(TEXTS, ".*o.*"),
    "join": lambda tf: [tf.strings.join([TEXTS, "x"], "-"), "<" + tf.constant(TEXTS) + ">"],
    "reduce_join": lambda tf: [
        tf.strings.reduce_join([["a", "b"], ["c", "d"]], axis, keep, "-")
        for axis, keep in [(None, False), (0, True), (-1, False), ([0, 1], False)]
    ],
    "split": lambda tf: [tf.strings.split(TEXTS[1]), tf.strings.split("a/b//c", "/", 2)[-1]],
    "characters": lambda tf: [
        tf.strings.unicode_split("hé", "UTF-8"),
        tf.strings.bytes_split("hé"),
        tf.strings.unicode_decode("hé", "UTF-8"),
    ],
    "numbers": lambda tf: [
        tf.strings.to_number(["1.5", " -2e3"]),
        tf.strings.to_number("7", tf.int64),
        tf.as_string([3, -4]),
        tf.as_string([True]),
        tf.strings.as_string(2.5, precision=2),
    ],
    "moving": lambda tf: [
        tf.expand_dims(tf.constant("a\0"), -1),
        tf.stack([tf.constant("a"), "b"]),
        tf.concat([TEXTS, ["z"]], 0),
        tf.gather(TEXTS, [2, 0]),
        tf.reshape(TEXTS, [3, 1])[1:, 0],
        tf.where([True, False, True], TEXTS, "no"),
        tf.fill([2], "x"),
        tf.shape(tf.constant("a", shape=[2, 1])),
    ],
    "comparing": lambda tf: [tf.constant("b") == np.array(["a", "b"]), tf.not_equal(TEXTS, "")],
    "in_a_function": lambda tf: tf.function(lambda x: tf.strings.length(x) * 2)(tf.constant(TEXTS)),
    "decode_csv": lambda tf: tf.io.decode_csv(['1,,"a,b"', "2,3.5,"], [0, [9.0], "none"]),
    "decode_raw": lambda tf: tf.io.decode_raw([b"\1\0\0\1"], tf.int16, little_endian=False),
}

IMAGES = {
    "convert_image_dtype": lambda tf: [
        tf.image.convert_image_dtype(PIXELS, tf.float32),
        tf.image.convert_image_dtype(FLOATS, tf.uint8),
        tf.image.convert_image_dtype(PIXELS, tf.uint16),
        tf.image.convert_image_dtype(PIXELS.astype(np.int16) * 100, tf.uint8),
    ],
    "resize": lambda tf: [
        tf.image.resize(PIXELS, (4, 4), preserve_aspect_ratio=True),
        tf.image.resize(PIXELS, (3, 13), tf.image.ResizeMethod.NEAREST_NEIGHBOR),
        tf.image.resize(FLOATS, (3, 2), antialias=True),
    ],
    "resize_with_pad": lambda tf: [tf.image.resize_with_pad(PIXELS, *x) for x in [(6, 5), (4, 9)]],
    "crop_or_pad": lambda tf: tf.image.resize_with_crop_or_pad(FLOATS, 8, 3),
    "boxes": lambda tf: [
        tf.image.crop_to_bounding_box(PIXELS, 1, 2, 3, 4),
        tf.image.pad_to_bounding_box(FLOATS, 1, 0, 7, 7),
        tf.image.central_crop(PIXELS, 0.5),
    ],
    "turning": lambda tf: [tf.image.rot90(PIXELS, k) for k in (1, 2, -1)],
    "grey": lambda tf: tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(FLOATS)),
    "hsv": lambda tf: [tf.image.rgb_to_hsv(FLOATS), tf.image.hsv_to_rgb(FLOATS)],
    "brightness": lambda tf: [tf.image.adjust_brightness(x, 0.3) for x in (PIXELS, FLOATS)],
    "contrast": lambda tf: tf.image.adjust_contrast(FLOATS, 2.0),
    "gamma": lambda tf: tf.image.adjust_gamma(FLOATS, 0.5, 2),
    "saturation": lambda tf: tf.image.adjust_saturation(FLOATS, 3.0),
    "hue": lambda tf: tf.image.adjust_hue(FLOATS, -0.2),
    "measures": lambda tf: [
        tf.image.per_image_standardization(FLOATS),
        tf.image.total_variation(tf.constant(FLOATS)),
        tf.image.psnr(FLOATS, FLOATS[::-1], 1.0),
    ],
}

FILES = {
    "decode_png": lambda tf: [
        tf.io.decode_png(_saved(mode, "PNG"), channels)
        for mode, channels in [("RGB", 0), ("L", 3), ("RGBA", 0), ("RGBA", 3), ("P", 0), ("LA", 0)]
    ],
    "decode_image": lambda tf: [
        tf.io.decode_image(_saved("RGB", "BMP"), dtype=tf.float32),
        tf.io.decode_image(_saved("P", "GIF")),
        tf.io.decode_image(_saved("P", "GIF"), expand_animations=False),
        tf.io.decode_jpeg(_saved("RGB", "PNG"), channels=3),
        tf.shape(tf.io.decode_jpeg(_saved("RGB", "JPEG"), 1, ratio=2)),
        tf.io.decode_png(tf.io.encode_png(PIXELS)),
    ],
    "wav": lambda tf: [
        *tf.audio.decode_wav(_wav()),
        tf.audio.decode_wav(_wav(), 1, 53).audio,
        tf.audio.encode_wav(SOUND.T / 2, 8000),
    ],
    "read_file": lambda tf: tf.io.read_file("b.txt"),
}

SIGNALS = {
    "frame": lambda tf: [tf.signal.frame(SOUND, 8, 5, pad) for pad in (False, True)],
    "windows": lambda tf: [tf.signal.hann_window(8), tf.signal.hamming_window(7)],
    "stft": lambda tf: [tf.abs(tf.signal.stft(SOUND, length, 4)) for length in (15, 16)],
    "mel": lambda tf: tf.signal.linear_to_mel_weight_matrix(5, 17, 16000, 80.0, 7600.0),
    "mfccs": lambda tf: tf.signal.mfccs_from_log_mel_spectrograms(SOUND[:, :9]),
}

DATASETS = {
    "lines": lambda tf: list(tf.data.TextLineDataset(["a.txt", "b.txt"]).batch(2)),
    "gzip": lambda tf: list(tf.data.TextLineDataset("c.gz", "GZIP")),
    "csv": lambda tf: list(
        tf.data.experimental.CsvDataset(
            "t.csv", [tf.int32, tf.constant([9.0]), ""], header=True
        ).batch(2)
    ),
    "list_files": lambda tf: [
        os.path.basename(x.numpy()) for x in tf.data.Dataset.list_files("*.txt", shuffle=False)
    ],
    "python_strings": lambda tf: [
        [x.numpy(), x[0].numpy()] for x in tf.data.Dataset.from_tensor_slices(TEXTS).batch(2)
    ],
    "padded_strings": lambda tf: list(
        tf.data.Dataset.from_tensor_slices([*TEXTS[:2], "a"]).map(tf.strings.split).padded_batch(3)
    ),
    "interleave": lambda tf: [
        list(_numbers(tf, 6).interleave(lambda n: _numbers(tf, n), cycle, block).batch(99))
        for cycle, block in [(1, 1), (2, 1), (3, 2), (9, 4)]
    ],
    "window": lambda tf: [
        list(_numbers(tf, 9).window(*settings).flat_map(lambda window: window.batch(9)))
        for settings in [(3,), (4, 1, 1, True), (2, 3, 2), (2, 5), (3, 2, 3, True)]
    ],
    "window_of_pairs": lambda tf: [
        [list(part) for part in window] for window in _numbers(tf, 3).enumerate(5).window(2)
    ],
    "choose": lambda tf: list(
        tf.data.Dataset.choose_from_datasets(
            [_numbers(tf, 3), tf.data.Dataset.counter(10, 2)], _numbers(tf, 2).repeat()
        )
    ),
    "take_while": lambda tf: list(_numbers(tf, 9).take_while(lambda n: n % 4 < 3, name="some")),
    "reduce": lambda tf: _numbers(tf, 5).reduce(np.int64(1), lambda total, n: total + n),
    "output_shapes": lambda tf: list(
        tf.data.Dataset.from_generator(lambda: [([1, 2], "a")], (tf.int64, tf.string), ([None], []))
    ),
    "element_spec": lambda tf: [
        _specs(tf, dataset)
        for dataset in [
            _rows(tf).shuffle(2).batch(2).enumerate(),
            _rows(tf).batch(2, drop_remainder=True).unbatch(),
            _numbers(tf, 4).batch(2).map(lambda n: {"a": tf.one_hot(n, 3), "b": n > 1}),
            tf.data.TextLineDataset("a.txt"),
        ]
    ],
}

PROGRAMS = STRINGS | IMAGES | FILES | SIGNALS | DATASETS


def plain(result):
    """Lists, with each tensor as a dict that JSON can hold."""
    if isinstance(result, list | tuple):
        return [plain(each) for each in result]
    value = result.numpy() if hasattr(result, "numpy") else result
    array = np.array(value, object if isinstance(value, bytes | str) else None)
    values = [x.decode("latin-1") if isinstance(x, bytes) else x for x in array.ravel().tolist()]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}


def assert_same(got, expected):
    if isinstance(expected, list):
        for ours, theirs in zip(got, expected, strict=True):
            assert_same(ours, theirs)
        return
    assert (got["dtype"], got["shape"]) == (expected["dtype"], expected["shape"])
    if got["dtype"].startswith("float"):
        bound = 1e-5 * np.abs(expected["values"]).max(initial=1)
        np.testing.assert_allclose(got["values"], expected["values"], atol=bound, rtol=0)
    else:
        assert got["values"] == expected["values"]


if __name__ == "__main__":
    import tensorflow

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_files()
        results = {name: plain(program(tensorflow)) for name, program in PROGRAMS.items()}
    RECORDED.write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))
