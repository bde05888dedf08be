"""Programs that load data or use an application, alike on TensorFlow and on edgeflow.

PYTHONPATH=tests python tests/support/keras_data_programs.py    # with TensorFlow: records them
"""

import gzip
import json
import os
import re
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

from support.tensorflow_programs import plain

RECORDED = Path(__file__).parents[1] / "keras" / "recorded" / "data.json.gz"
PIXELS = np.random.RandomState(0).randint(0, 256, (5, 7, 10, 3)).astype(np.uint8)
SERIES = np.arange(40.0).reshape(20, 2)
_SPLIT = {"seed": 3, "validation_split": 0.4, "subset": "both"}


def make_files():
    """In the current folder."""
    for place, name in enumerate(["b/2", "b/10", "b/deep/0", "a/x", "a/Y"]):
        path = Path("files", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS[place]).save(f"{path}.PNG")
        Path(f"{path}.txt").write_bytes(f"café {name}\r\n".encode())
        with wave.open(f"{path}.wav", "wb") as writer:
            writer.setparams((1, 2, 8000, 0, "NONE", ""))
            writer.writeframes((PIXELS[place, 0, : 4 + place, 0].astype("<i2") * 99).tobytes())


def _images(tf, **options):
    options = {"image_size": (4, 4), "shuffle": False} | options
    return tf.keras.utils.image_dataset_from_directory("files", **options)


def _described(dataset):
    return [str(dataset.class_names), [str(x.shape.as_list()) for x in dataset.element_spec]]


def _generator(tf, **options):
    return tf.keras.preprocessing.image.ImageDataGenerator(**options)


def _distorted(tf):
    generator = _generator(
        tf, rotation_range=30, width_shift_range=0.2, height_shift_range=2, shear_range=9,
        zoom_range=0.2, horizontal_flip=True, channel_shift_range=9, rescale=1 / 255,
        featurewise_std_normalization=True, featurewise_center=True,
    )  # fmt: skip
    generator.fit(PIXELS)
    flow = generator.flow(PIXELS, np.arange(5), 3, seed=1)
    return [next(flow) for _ in range(3)]


def _flowed(tf):
    generator = _generator(tf, validation_split=0.5, brightness_range=(0.5, 1.5))
    flow = generator.flow_from_directory("files", (3, 4), seed=2, subset="training")
    return [flow[0], flow.classes, str(flow.class_indices), len(flow)]


DATA = {
    "images": lambda tf: [list(_images(tf, batch_size=3)), _described(_images(tf))],
    "split": lambda tf: [
        [[Path(path).as_posix() for path in part.file_paths] for part in parts] + list(parts[1])
        for parts in [_images(tf, shuffle=True, **_SPLIT)]
    ],
    "image_options": lambda tf: [
        list(_images(tf, label_mode="binary", class_names=["b", "a"], crop_to_aspect_ratio=True)),
        list(_images(tf, label_mode="categorical", pad_to_aspect_ratio=True)),
        list(_images(tf, labels=[4, 3, 2, 1, 0], interpolation="nearest", batch_size=None)),
        list(_images(tf, labels=None, data_format="channels_first", color_mode="rgba")),
    ],
    "texts": lambda tf: [
        list(tf.keras.utils.text_dataset_from_directory("files", **_SPLIT)[1]),
        list(tf.keras.utils.text_dataset_from_directory("files", shuffle=False, max_length=7)),
    ],
    "sounds": lambda tf: [
        [list(sounds), _described(sounds)]
        for length in (None, 6)
        for sounds in [
            tf.keras.utils.audio_dataset_from_directory(
                "files", shuffle=False, output_sequence_length=length
            )
        ]
    ],
    "timeseries": lambda tf: [
        list(tf.keras.utils.timeseries_dataset_from_array(SERIES, *arguments))
        for arguments in [(None, 3), (SERIES[5:, 0], 3, 2, 2, 4, False, None, 1, 18)]
    ],
    "split_dataset": lambda tf: [
        list(map(list, tf.keras.utils.split_dataset(*arguments)))
        for arguments in [
            (SERIES, 0.2, 3, True, 5),
            (tf.data.Dataset.from_tensor_slices((SERIES, SERIES[:, 0])).batch(4), 0.7),
        ]
    ],
    "image_files": lambda tf: [
        tf.keras.utils.img_to_array(image)
        for image in [
            tf.keras.utils.load_img("files/a/x.PNG", "grayscale", (3, 4)),
            tf.keras.utils.load_img("files/a/x.PNG", "rgb", (3, 3), "bicubic", True),
            tf.keras.utils.array_to_img(PIXELS[0] / 7 - 3),
        ]
    ],
    "flow": _distorted,
    "flow_from_directory": _flowed,
    "preprocess_input": lambda tf: [
        tf.keras.applications.imagenet_utils.preprocess_input(x, mode=mode)
        for mode in ("caffe", "tf", "torch")
        for x in (PIXELS[0], tf.constant(PIXELS[:1], tf.float32))
    ],
    "one_image": lambda tf: [
        tf.keras.layers.Resizing(3, 3, crop_to_aspect_ratio=True)(np.float32(PIXELS[0])),
        tf.keras.layers.CenterCrop(3, 4)(np.float32(PIXELS[0])),
    ],
}

APPLICATIONS = {
    "MobileNet": {"alpha": 0.25},
    "MobileNetV2": {"alpha": 0.35},
    "MobileNetV3Small": {},
    "MobileNetV3Large": {"alpha": 0.75},
    "EfficientNetB0": {},
    "EfficientNetB2": {},
    "ResNet50": {},
    "VGG16": {},
    "VGG19": {"include_top": False, "pooling": "max"},
    "Xception": {"input_shape": (76, 79, 3)},
    "InceptionV3": {"input_shape": (76, 79, 3)},
}


def image_for(model):
    return np.random.RandomState(1).uniform(0, 9, (1, *model.input_shape[1:])).astype(np.float32)


def application(tf, name, weights=None):
    tf.keras.backend.clear_session()
    options = {"input_shape": (33, 36, 3), "classes": 7, "classifier_activation": None}
    return getattr(tf.keras.applications, name)(weights=weights, **options | APPLICATIONS[name])


def made_up_weights(shapes):
    """For pairs of a name and a shape. They depend on their order, and keep activations near 1."""
    random = np.random.default_rng(0)
    for name, shape in shapes:
        noise = random.random(tuple(shape), np.float32) * 2 - 1
        if len(shape) > 1:
            is_depthwise = shape[-1] == 1
            yield noise * float(4 / np.prod(shape[:2] if is_depthwise else shape[:-1])) ** 0.5
        else:
            yield np.asarray(noise / 9 + ("gamma" in name or "variance" in name))


def layer_summaries(tf, model):
    """Each layer's first value, last value and root mean square. The last layer alone would not
    do, since the image fades away in a deep network with made-up weights.
    """
    probe = tf.keras.Model(model.input, [layer.output for layer in model.layers[1:]])
    outputs = (np.ravel(y.numpy()) for y in probe(image_for(model)))
    return np.array([[y[0], y[-1], np.sqrt(np.mean(y * y))] for y in outputs])


def layer_names(model):
    return " ".join(re.sub(r"^input_layer.*", "input", layer.name) for layer in model.layers)


if __name__ == "__main__":
    import h5py
    import tensorflow
    from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_files()
        results = {name: plain(program(tensorflow)) for name, program in DATA.items()}
        for name in APPLICATIONS:
            model = application(tensorflow, name)
            model.set_weights(list(made_up_weights((x.name, x.shape) for x in model.weights)))
            with h5py.File("weights.h5", "w") as file:
                save_weights_to_hdf5_group(file, model)
                stored = {
                    layer: {x: file[layer][x].shape for x in file[layer].attrs["weight_names"]}
                    for layer in file.attrs["layer_names"]
                }
            # Normalization takes up its statistics on loading, and not in `set_weights`.
            model.load_weights("weights.h5")
            results[name] = {
                "layers": layer_names(model),
                "file": stored,
                "outputs": model(image_for(model)).numpy().tolist(),
                "summaries": layer_summaries(tensorflow, model).tolist(),
            }
        os.chdir(RECORDED.parent)
    RECORDED.write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))
