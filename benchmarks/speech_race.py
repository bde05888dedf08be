"""Time Whisper in 8 bits, from samples to text, in edgeflow, CTranslate2 and ONNX Runtime.

    python benchmarks/speech_race.py FOLDER SPEECH.wav ... [--model openai/whisper-tiny]
                                     [--threads 1] [--rounds 5]

FOLDER keeps the converted models, and without a recording they are only made. The recordings are
at 16 kHz and of at most 30 s. Every engine takes the best token, is told that the language is
English, and keeps its keys and values between tokens. The peers' features come from transformers'
extractor. ONNX Runtime's graphs use its fused attention, and its own dynamic quantization. The
engines take turns, and each is given the least of its times.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import ctranslate2
import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from scipy.io import wavfile
from transformers import GenerationConfig, WhisperForConditionalGeneration, WhisperProcessor

import edgeflow

RATE = 16000
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
MOST_TOKENS = 448
PARTS = ("keys", "values")


class OnnxGraph:
    """Written node by node, since no exporter makes ONNX Runtime's own attention operator."""

    def __init__(self, model: WhisperForConditionalGeneration) -> None:
        self.tensors = {name: x.numpy() for name, x in model.state_dict().items()}
        self.heads = model.config.decoder_attention_heads
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, op: str, *inputs: str, outputs: tuple[str, ...] = (), **options: object) -> str:
        outputs = outputs or (f"value{len(self.nodes)}",)
        self.nodes.append(helper.make_node(op, inputs, outputs, **options))
        return outputs[0]

    def constant(self, array: object) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def weights(self, name: str) -> list[str]:
        return [self.constant(self.tensors[f"{name}.{part}"]) for part in ("weight", "bias")]

    def dense(self, x: str, name: str) -> str:
        y = self.node("MatMul", x, self.constant(self.tensors[f"{name}.weight"].T))
        bias = self.tensors.get(f"{name}.bias")
        return y if bias is None else self.node("Add", y, self.constant(bias))

    def norm(self, x: str, name: str) -> str:
        return self.node("LayerNormalization", x, *self.weights(name))

    def attend(self, x: str, name: str, *held: str, presents: tuple[str, ...] = ()) -> str:
        """`held` are the pasts if there are `presents`, and else the keys and values themselves."""
        normed = self.norm(x, f"{name}_layer_norm")
        crosses = held and not presents
        inputs = [self.dense(normed, f"{name}.{part}_proj") for part in ("q" if crosses else "qkv")]
        mixture = self.node(
            "MultiHeadAttention",
            *inputs,
            *([""] * 3 if presents else []),
            *held,
            outputs=(name, *presents),
            domain="com.microsoft",
            num_heads=self.heads,
            unidirectional=int(bool(presents)),
        )
        return self.node("Add", x, self.dense(mixture, f"{name}.out_proj"))

    def gelu(self, x: str) -> str:
        return self.node("Gelu", x, domain="com.microsoft")

    def feed_forward(self, x: str, name: str) -> str:
        inner = self.gelu(self.dense(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self.node("Add", x, self.dense(inner, f"{name}.fc2"))

    def save(self, path: Path, inputs: dict[str, int], outputs: list[str]) -> None:
        graph = helper.make_graph(
            self.nodes,
            path.stem,
            [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        quantize_dynamic(
            helper.make_model(graph, opset_imports=opsets, ir_version=9),
            path,
            # Its integer convolution is slower than its float one.
            op_types_to_quantize=["MatMul"],
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )


def write_encoder(model: WhisperForConditionalGeneration, path: Path) -> None:
    graph, x, config = OnnxGraph(model), "features", model.config
    for stride in 1, 2:
        weights = graph.weights(f"model.encoder.conv{stride}")
        x = graph.gelu(graph.node("Conv", x, *weights, strides=[stride], pads=[1, 1]))
    positions = graph.constant(graph.tensors["model.encoder.embed_positions.weight"])
    x = graph.node("Add", graph.node("Transpose", x, perm=[0, 2, 1]), positions)
    for index in range(config.encoder_layers):
        name = f"model.encoder.layers.{index}"
        x = graph.feed_forward(graph.attend(x, f"{name}.self_attn"), name)
    x, outputs = graph.norm(x, "model.encoder.layer_norm"), []
    for index in range(config.decoder_layers):
        for part in PARTS:
            y = graph.dense(x, f"model.decoder.layers.{index}.encoder_attn.{part[0]}_proj")
            y = graph.node("Reshape", y, graph.constant([0, 0, graph.heads, -1]))
            name = f"cross.{index}.{part}"
            outputs.append(graph.node("Transpose", y, outputs=(name,), perm=[0, 2, 1, 3]))
    graph.save(path, {"features": TensorProto.FLOAT}, outputs)


def write_decoder(model: WhisperForConditionalGeneration, path: Path) -> None:
    graph, inputs = OnnxGraph(model), dict.fromkeys(["tokens", "positions"], TensorProto.INT64)
    embedded = [
        graph.node("Gather", graph.constant(graph.tensors[f"model.decoder.embed_{x}.weight"]), x)
        for x in inputs
    ]
    x, outputs = graph.node("Add", *embedded), []
    for index in range(model.config.decoder_layers):
        name = f"model.decoder.layers.{index}"
        pasts, presents, cross = (
            tuple(f"{kind}.{index}.{part}" for part in PARTS)
            for kind in ("past", "present", "cross")
        )
        x = graph.attend(x, f"{name}.self_attn", *pasts, presents=presents)
        x = graph.feed_forward(graph.attend(x, f"{name}.encoder_attn", *cross), name)
        inputs |= dict.fromkeys([*pasts, *cross], TensorProto.FLOAT)
        outputs += presents
    last = graph.node("Gather", x, graph.constant([-1]), axis=1)
    scores = graph.dense(graph.norm(last, "model.decoder.layer_norm"), "proj_out")
    graph.save(path, inputs, [scores, *outputs])


def prepare(repository: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "model.eflow").exists():
        edgeflow.convert(f"hf://{repository}", folder / "model.eflow", quantize="dynamic")
    if not (folder / "ctranslate2").exists():
        converter = ctranslate2.converters.TransformersConverter(repository)
        converter.convert(str(folder / "ctranslate2"), quantization="int8")
    if not (folder / "decoder.onnx").exists():
        model = WhisperForConditionalGeneration.from_pretrained(repository, dtype=torch.float32)
        write_encoder(model, folder / "encoder.onnx")
        write_decoder(model, folder / "decoder.onnx")


def engines(repository: str, folder: Path, threads: int) -> dict[str, Callable[[np.ndarray], str]]:
    torch.set_num_threads(1)  # its idle threads would spin while a peer runs
    processor = WhisperProcessor.from_pretrained(repository)
    settings = GenerationConfig.from_pretrained(repository)
    prompt = processor.tokenizer.convert_tokens_to_ids(PROMPT)
    pipeline = edgeflow.Pipeline(folder / "model.eflow", threads=threads)
    whisper = ctranslate2.models.Whisper(
        str(folder / "ctranslate2"), compute_type="int8", intra_threads=threads
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Else one session's workers would spin while the other session runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    encoder, decoder = (
        onnxruntime.InferenceSession(folder / f"{name}.onnx", options)
        for name in ("encoder", "decoder")
    )

    def features(samples: np.ndarray) -> np.ndarray:
        return processor(samples, sampling_rate=RATE, return_tensors="np").input_features

    def with_ctranslate2(samples: np.ndarray) -> str:
        given = ctranslate2.StorageView.from_array(features(samples))
        (result,) = whisper.generate(given, [prompt], beam_size=1, max_length=MOST_TOKENS)
        return processor.decode(result.sequences_ids[0], skip_special_tokens=True).strip()

    def with_onnxruntime(samples: np.ndarray) -> str:
        cross = encoder.run(None, {"features": features(samples)})
        feeds = {port.name: x for port, x in zip(encoder.get_outputs(), cross, strict=True)}
        past_names = [name.replace("cross", "past") for name in feeds]
        pasts, tokens, read = [x[:, :, :0] for x in cross], list(prompt), 0
        while tokens[-1] != settings.eos_token_id and len(tokens) < MOST_TOKENS:
            feeds |= dict(zip(past_names, pasts, strict=True))
            feeds |= {
                "tokens": np.array([tokens[read:]]),
                "positions": np.arange(read, len(tokens)),
            }
            scores, *pasts = decoder.run(None, feeds)
            scores[..., settings.suppress_tokens] = -np.inf
            if not read:
                scores[..., settings.begin_suppress_tokens] = -np.inf
            read = len(tokens)
            tokens.append(int(scores.argmax()))
        return processor.decode(tokens, skip_special_tokens=True).strip()

    return {
        "edgeflow": lambda samples: pipeline(samples, sample_rate=RATE, language="en"),
        "CTranslate2": with_ctranslate2,
        "ONNX Runtime": with_onnxruntime,
    }


def race(entrants: dict[str, Callable[[np.ndarray], str]], path: Path, rounds: int) -> None:
    rate, integers = wavfile.read(path)
    if rate != RATE or integers.dtype != np.int16 or integers.shape > (30 * RATE,):
        raise SystemExit(f"{path} is not at most 30 s of 16-bit sound at 16 kHz")
    samples = integers.astype(np.float32) / 32768
    least, texts = dict.fromkeys(entrants, np.inf), {}
    for _ in range(rounds):
        for name, transcribe in entrants.items():
            start = time.perf_counter()
            texts[name] = transcribe(samples)
            least[name] = min(least[name], time.perf_counter() - start)
    fastest_peer = min(seconds for name, seconds in least.items() if name != "edgeflow")
    ratio = fastest_peer / least["edgeflow"]
    print(f"{path.name}, {len(samples) / RATE:.1f} s: {ratio:.2f}x the faster peer")
    for name, seconds in least.items():
        print(f"  {name:<13}{seconds * 1000:7.0f} ms  {texts[name]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("recordings", type=Path, nargs="*")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    folder = arguments.folder / arguments.model.replace("/", "--")
    prepare(arguments.model, folder)
    entrants = engines(arguments.model, folder, arguments.threads)
    for path in arguments.recordings:
        race(entrants, path, arguments.rounds)


if __name__ == "__main__":
    main()
