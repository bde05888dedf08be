"""Build the reference models as their own frameworks export them.

    python benchmarks/zoo/build.py [NAME ...]      # no name: all of them

Each lands in $EDGEFLOW_ZOO/NAME (default ~/.cache/edgeflow-zoo) as model.onnx and/or
model.tflite, with inputs.npz and expected.npz, both in the model's own argument order.
MLPERF_TINY may name a folder of MLCommons' MLPerf Tiny models, as NAME.tflite, to add.
"""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

ZOO = Path(os.environ.get("EDGEFLOW_ZOO", "~/.cache/edgeflow-zoo")).expanduser()
Array = np.ndarray
TEXT = "A small model on a phone answers sooner than a large one across the network. " * 12


def photos(count: int, size: int) -> Array:
    """Seeded crops of scikit-learn's two sample photographs, NHWC in [-1, 1]."""
    from sklearn.datasets import load_sample_images

    images, rng = load_sample_images().images, np.random.default_rng(0)
    crops = []
    for i in range(count):
        image = images[i % 2]
        top, left = (rng.integers(0, n - size) for n in image.shape[:2])
        crops.append(image[top : top + size, left : left + size])
    return np.stack(crops).astype(np.float32) / 127.5 - 1


def save_case(out: Path, inputs: dict[str, Array], outputs: list[Any]) -> None:
    np.savez(out / "inputs.npz", **inputs)
    np.savez(out / "expected.npz", *[np.asarray(y) for y in outputs])


def litert_outputs(path: Path, arrays: list[Array]) -> list[Array]:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(path))
    model.allocate_tensors()
    for detail, array in zip(model.get_input_details(), arrays, strict=True):
        model.set_tensor(detail["index"], array)
    model.invoke()
    return [model.get_tensor(d["index"]) for d in model.get_output_details()]


def onnxruntime_outputs(path: Path, inputs: dict[str, Array]) -> list[Array]:
    import onnxruntime

    return onnxruntime.InferenceSession(str(path)).run(None, inputs)


def keras_application(architecture: str, out: Path, int8: bool = False, **options: Any) -> None:
    """Seeded weights, with batch-norm statistics fitted to photographs so no layer is dead."""
    import tensorflow as tf
    import tf2onnx

    import keras

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, architecture)(
        weights=None, input_shape=(224, 224, 3), classifier_activation=None, **options
    )
    images = photos(16, 224)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(layer.beta + 1)  # centred on zero, a random net amplifies rounding
    model(images, training=True)
    spec = [tf.TensorSpec((1, 224, 224, 3), tf.float32, name="image")]
    forward = tf.function(lambda image: model(image, training=False), input_signature=spec)

    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    frozen = convert_variables_to_constants_v2(forward.get_concrete_function())
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    if int8:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([x[None]] for x in images)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    (out / "model.tflite").write_bytes(converter.convert())
    if int8:
        expected = litert_outputs(out / "model.tflite", [images[:1]])
    else:
        tf2onnx.convert.from_function(forward, spec, opset=17, output_path=str(out / "model.onnx"))
        expected = [forward(images[:1])]
    save_case(out, {"image": images[:1]}, expected)


def mlperf_tiny(source: Path, out: Path) -> None:
    from ai_edge_litert.interpreter import Interpreter

    shutil.copyfile(source, out / "model.tflite")
    (detail,) = Interpreter(str(out / "model.tflite")).get_input_details()
    rng, cases = np.random.default_rng(0), []
    for spread in np.geomspace(1, 64, 100):
        noise = rng.normal(detail["quantization"][1], spread, detail["shape"])
        x = noise.round().clip(-128, 127).astype(detail["dtype"])
        cases.append(({detail["name"]: x}, litert_outputs(out / "model.tflite", [x])))
    # The least confident answer: a saturated softmax would hide a wrong result.
    save_case(out, *min(cases, key=lambda case: case[1][0].max()))


def export_torch(
    module: Any, inputs: dict[str, Array], out: Path, dynamic_shapes: Any = None, **fixed: Any
) -> None:
    """torch.onnx.export's default path, which writes weights beside the model file."""
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, *arrays: Any) -> Any:
            return self.module(**dict(zip(inputs, arrays, strict=True)), **fixed)[0]

    model, tensors = FirstOutput().eval(), tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(
        model,
        tensors,
        out / "model.onnx",
        input_names=list(inputs),
        verbose=False,
        dynamic_shapes=dynamic_shapes and (dynamic_shapes,),
    )
    with torch.no_grad():
        save_case(out, inputs, [model(*tensors)])


def tokens(repo: str, length: int) -> dict[str, Array]:
    from transformers import AutoTokenizer

    encode = AutoTokenizer.from_pretrained(repo)
    encoded = encode(TEXT, truncation=True, max_length=length, return_tensors="np")
    return {name: ids.astype(np.int64) for name, ids in encoded.items()}


def planes(count: int, size: int) -> Array:
    """The photographs as PyTorch takes them, channels first."""
    return np.ascontiguousarray(photos(count, size).transpose(0, 3, 1, 2))


def sweep(seconds: int) -> Array:
    """A rising tone, sampled at 16 kHz."""
    time = np.arange(16000 * seconds) / 16000
    return np.sin(2 * np.pi * (200 + 300 * time) * time)


def seeded_network(kind: str, argument: str, sample: Callable[[], Array], out: Path) -> None:
    import networks
    import torch

    x = sample().astype(np.float32)
    export_torch(networks.seeded(getattr(networks, kind), torch.from_numpy(x)), {argument: x}, out)


def image_model(repo: str, out: Path, kind: str = "AutoModelForImageClassification") -> None:
    import transformers

    pixels = planes(1, 224)
    export_torch(getattr(transformers, kind).from_pretrained(repo), {"pixel_values": pixels}, out)


def resnet50_qdq(out: Path) -> None:
    """ONNX Runtime's static quantization; 7-bit weights keep its own AVX2 kernels exact."""
    from onnxruntime import quantization as q

    build(MODELS, ["resnet50"])
    images = planes(8, 224)
    batches = ({"pixel_values": image[None]} for image in images)

    class Reader(q.CalibrationDataReader):
        def get_next(self) -> dict[str, Array] | None:
            return next(batches, None)

    q.quantize_static(
        ZOO / "resnet50" / "model.onnx",
        out / "model.onnx",
        Reader(),
        per_channel=True,
        reduce_range=True,
        activation_type=q.QuantType.QUInt8,
    )
    inputs = {"pixel_values": images[:1]}
    save_case(out, inputs, onnxruntime_outputs(out / "model.onnx", inputs))


def minilm(file: str, out: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), out / "model.onnx")
    encoded = tokens("sentence-transformers/all-MiniLM-L6-v2", 128)
    inputs = {k: encoded[k] for k in ("input_ids", "attention_mask", "token_type_ids")}
    save_case(out, inputs, onnxruntime_outputs(out / "model.onnx", inputs))


def whisper_encoder(out: Path) -> None:
    from transformers import WhisperFeatureExtractor, WhisperModel

    extract = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    mel = extract(sweep(5), sampling_rate=16000, return_tensors="np").input_features
    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    export_torch(encoder, {"input_features": mel}, out)


def distilgpt2(out: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    repo = "distilbert/distilgpt2"
    inputs = {"input_ids": tokens(repo, 32)["input_ids"]}
    length = torch.export.Dim("length", min=2, max=1024)
    model = AutoModelForCausalLM.from_pretrained(repo)
    export_torch(model, inputs, out, dynamic_shapes=({1: length},), use_cache=False)


MODELS = {
    "mobilenet_v2": partial(keras_application, "MobileNetV2"),
    "mobilenet_v2_int8": partial(keras_application, "MobileNetV2", int8=True),
    "mobilenet_v3_small": partial(
        keras_application, "MobileNetV3Small", include_preprocessing=False
    ),
    "resnet50": partial(image_model, "microsoft/resnet-50"),
    "resnet50_int8": resnet50_qdq,
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm_int8": partial(minilm, "onnx/model_quantized.onnx"),
    "whisper_encoder": whisper_encoder,
    "distilgpt2": distilgpt2,
    "detector": partial(seeded_network, "Detector", "image", lambda: planes(1, 320)),
    "segmenter": partial(seeded_network, "Segmenter", "image", lambda: planes(1, 192)),
    "sounds": partial(seeded_network, "SoundClassifier", "samples", lambda: sweep(1)[None, None]),
}
if tiny := os.environ.get("MLPERF_TINY"):
    MODELS |= {
        path.stem: partial(mlperf_tiny, path) for path in sorted(Path(tiny).glob("*.tflite"))
    }


def build(models: dict[str, Callable[[Path], None]], names: list[str]) -> None:
    for name in names or models:
        out = ZOO / name
        if not (out / "expected.npz").exists():
            out.mkdir(parents=True, exist_ok=True)
            models[name](out)
        print(f"built {name}: {out}", flush=True)


if __name__ == "__main__":
    build(MODELS, sys.argv[1:])
