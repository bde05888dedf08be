"""Photos in a folder: fine-tune MobileNetV2, and make a verified int8 pipeline of it.

    python examples/transfer_learning.py [FOLDER] [--small]

The folder has a subfolder of photos for each class. Without one, the program draws shapes.
`--small` downloads nothing, so it trains a narrow network from random weights.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import edgeflow as ef
from edgeflow.keras import applications, layers, utils


def draw_shapes(folder: Path) -> Path:
    random = np.random.default_rng(0)
    for shape, colour in ("ellipse", "orange"), ("rectangle", "navy"), ("line", "white"):
        (folder / shape).mkdir(parents=True, exist_ok=True)
        for number in range(60):
            image = Image.fromarray(random.integers(60, 160, (96, 96, 3), np.uint8))
            corners = [*random.integers(0, 30, 2).tolist(), *random.integers(66, 96, 2).tolist()]
            getattr(ImageDraw.Draw(image), shape)(corners, fill=colour, width=12)
            image.save(folder / shape / f"{number}.png")
    return folder


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("folder", nargs="?", type=Path)
parser.add_argument("--small", action="store_true")
args = parser.parse_args()
utils.set_random_seed(0)
side = 32 if args.small else 160
training, test = utils.image_dataset_from_directory(
    args.folder or draw_shapes(Path("shapes")),
    image_size=side,
    batch_size=16,
    validation_split=0.2,
    subset="both",
    seed=0,
)

backbone = applications.MobileNetV2(
    (side, side, 3),
    alpha=0.35 if args.small else 1.0,
    include_top=False,
    weights=None if args.small else "imagenet",
)
if args.small:
    backbone = ef.keras.Model(backbone.input, backbone.get_layer("block_2_add").output)
    for layer in backbone.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.5  # its statistics have only a few steps in which to settle

image = ef.keras.Input((side, side, 3), name="image")
x = applications.mobilenet_v2.preprocess_input(layers.RandomFlip("horizontal")(image))
x = layers.GlobalAveragePooling2D()(backbone(x))
model = ef.keras.Model(image, layers.Dense(len(training.class_names), name="logits")(x))


def train(rate: float) -> None:
    loss = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(ef.keras.optimizers.Adam(rate), loss, metrics=["accuracy"])
    model.fit(training, epochs=5)


if args.small:
    train(1e-2)
else:
    # First the new classifier alone, then the last blocks too, gently and with frozen statistics.
    backbone.trainable = False
    train(1e-3)
    backbone.trainable = True
    for place, layer in enumerate(backbone.layers):
        layer.trainable = place >= 100 and not isinstance(layer, layers.BatchNormalization)
    train(1e-5)

ef.convert(
    model,
    "photos.eflow",
    task="image-classification",
    labels=training.class_names,
    preprocess={"scale": 1.0},
    quantize="int8",
    calibration=[utils.load_img(path) for path in training.file_paths[:100]],
)
pipeline, photos = ef.Pipeline("photos.eflow"), [utils.load_img(path) for path in test.file_paths]
labels = [test.class_names[label] for _, label in test.unbatch().as_numpy_iterator()]
guesses = [pipeline(np.asarray(photo))[0][0] for photo in photos]
print(f"test accuracy: {np.mean(np.array(guesses) == labels):.4f}")
print(report := ef.verify(model, "photos.eflow", photos[:32]))
sys.exit(not report.passed)
