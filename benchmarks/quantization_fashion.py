"""What int8 costs small image classifiers on Fashion-MNIST, and what wins it back.

    python benchmarks/quantization_fashion.py [CASE ...] [--keep FOLDER]

The data is Debian's dataset-fashion-mnist. Accuracy is on all 10,000 test images, and calibration
on the first 200 training images. --keep stores the trained models, for the next run.
"""

import argparse
import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.keras import Model, layers

DATA = Path("/usr/share/datasets/fashion-mnist")
TRAINED_ON, EPOCHS, CALIBRATED_ON = 30_000, 2, 200
Hidden = Callable[[], list[layers.Layer]]


def fashion(part: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((DATA / name).read_bytes()), np.uint8, offset=header)

    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)[:TRAINED_ON]
    labels = read(f"{part}-labels-idx1-ubyte.gz", 8)[:TRAINED_ON]
    return images / np.float32(255), labels.astype(np.int64)


def cnn() -> list[layers.Layer]:
    return [
        layers.Conv2D(16, 3, activation="relu", name="first"),
        layers.MaxPooling2D(),
        layers.Conv2D(32, 3, activation="relu", name="second"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(64, "relu"),
    ]


def separable() -> list[layers.Layer]:
    def normalized(layer: layers.Layer) -> list[layers.Layer]:
        return [layer, layers.BatchNormalization(momentum=0.9), layers.ReLU(6.0)]

    found = normalized(layers.Conv2D(16, 3, 2, "same", use_bias=False))
    for filters, stride in (32, 1), (64, 2), (128, 1), (256, 2), (256, 1):
        found += normalized(layers.DepthwiseConv2D(3, stride, "same", use_bias=False))
        found += normalized(layers.Conv2D(filters, 1, use_bias=False))
    return [*found, layers.GlobalAveragePooling2D()]


def fit(model: Model, images: np.ndarray, labels: np.ndarray, epochs: int = EPOCHS) -> Model:
    loss = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer="adam", loss=loss)
    model.fit(images, labels, batch_size=64, epochs=epochs, verbose=0)
    return model


class Study:
    """`hot_pixel` is added to a corner of each image, whose other pixels lie from 0 to 1."""

    def __init__(self, folder: Path, hot_pixel: float = 0) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.train, self.test = fashion("train"), fashion("t10k")
        for images, _ in self.train, self.test:
            images[:, 0, 0] += hot_pixel

    def trained(self, hidden: Hidden) -> Model:
        path = self.folder / f"{hidden.__name__}.keras"
        if not path.exists():
            ef.keras.utils.set_random_seed(0)
            model = ef.keras.Sequential([ef.keras.Input((28, 28, 1)), *hidden(), layers.Dense(10)])
            fit(model, *self.train).save(path)
        return ef.keras.models.load_model(path, compile=False)

    def measured(self, title: str, model: Model, **options: Any) -> tuple[float, Any]:
        """Prints and gives the accuracy in percent, and the conversion."""
        result = ef.convert(model, self.folder / "model.eflow", **options)
        interpreter, (images, labels) = ef.Interpreter(result.path.read_bytes(), 1), self.test
        scores = np.concatenate([interpreter(batch) for batch in np.split(images, 100)])
        accuracy = 100 * float(np.mean(scores.argmax(-1) == labels))
        print(f"{title:44} {accuracy:6.2f}%  {result.size:7} bytes", flush=True)
        return accuracy, result

    def int8(self, title: str, model: Model, **options: Any) -> tuple[float, Any]:
        calibration = self.train[0][:CALIBRATED_ON]
        return self.measured(title, model, quantize="int8", calibration=calibration, **options)

    def plain(self, hidden: Hidden) -> None:
        model, name = self.trained(hidden), hidden.__name__
        before, large = self.measured(f"{name}: float", model)
        after, small = self.int8(f"{name}: int8", model)
        print(f"  loses {before - after:.2f} points, at {small.size / large.size:.3f}x the size")
        print(f"  left in float: {', '.join(small.float_layers) or 'nothing'}")

    def with_outlier(self) -> Model:
        """The CNN's very function, with one channel between its convolutions 300 times as large."""
        model = self.trained(cnn)
        first, second = model.get_layer("first"), model.get_layer("second")
        factors = np.ones(16, np.float32)
        factors[np.asarray(first(self.train[0][:CALIBRATED_ON])).max((0, 1, 2)).argmax()] = 300
        first.set_weights([weights * factors for weights in first.get_weights()])
        second.kernel.assign(second.kernel / factors[:, None])
        return model

    def outlier(self) -> None:
        model = self.with_outlier()
        self.measured("a channel times 300: float", model)
        self.int8("a channel times 300: int8", model)
        _, result = self.int8("a channel times 300: int8, not equalized", model, equalize=False)
        report = ef.verify(model, result.path, self.test[0][:256])
        print(f"  verify {report.status}, and blames {report.culprit}")

    def fine_tuning(self) -> None:
        model = self.trained(cnn)
        before, _ = self.measured("a hot pixel: float", model)
        hurt, _ = self.int8("a hot pixel: int8", model)
        aware = ef.quantization.quantize_model(model, self.train[0][:CALIBRATED_ON])
        after, _ = self.measured(
            "a hot pixel: an epoch more, aware of int8", fit(aware, *self.train, 1), quantize="int8"
        )
        control = fit(self.trained(cnn), *self.train, 1)
        longer, _ = self.measured("a hot pixel: an epoch more in float", control)
        self.int8("a hot pixel: an epoch more in float, int8", control)
        print(f"  recovers {(after - hurt) / (max(before, longer) - hurt):.0%} of the loss")


CASES = {
    "cnn": lambda folder: Study(folder).plain(cnn),
    "separable": lambda folder: Study(folder).plain(separable),
    "outlier": lambda folder: Study(folder).outlier(),
    "fine-tuning": lambda folder: Study(folder / "hot", hot_pixel=200).fine_tuning(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--keep", metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for case in arguments.cases or CASES:
            CASES[case](Path(arguments.keep or folder))


if __name__ == "__main__":
    main()
