"""Samples for pipelines that every binding and processor must answer with Python's bytes.

Each line of the file `cases` is MODEL MEDIUM INPUT WIDTH_OR_RATE CHANNELS. An input file holds
pixels, UTF-8 or float32 samples. For each case, a program writes these lines, in which a float is
its bits as an int32:

    label NAME                                     for each of the model's labels
    prediction LABEL SCORE LEFT TOP RIGHT BOTTOM   for each prediction
    values VALUE...
    shape SIZE...
    text TEXT
    tokens READ DROPPED UNFINISHED_WINDOWS
"""

import functools
from dataclasses import replace

import numpy as np

from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir.task import Answer, Task
from edgeflow_converter.pipelines.classification import Classification
from edgeflow_converter.pipelines.images import ImageSteps
from edgeflow_converter.pipelines.pooling import Embedding
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_runtime import Pipeline
from support import small_models
from support.device_models import converted
from support.onnx_models import noise, parsed
from support.pipeline_models import colour_model, detector_model, sound_model, word_model
from support.speech_models import GOLDEN_WHISPER, RATE, chirps, ctc_model, spoken
from support.trained_tokenizers import byte_level

SENTENCE = "The same bits on every device."


def photo(height=480, width=640, channels=3):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)


def with_task(network, task, **options):
    return converted(replace(load_source(network), task=task), **options)


@functools.cache
def classifier(fit="crop", quantize=None):
    steps = ImageSteps(fit=fit, mean=(0.5, 0.4, 0.3), std=(0.2, 0.3, 0.4), filter="bicubic")
    labels = ["cat", "sea lion", "café", "猫", "🐈"]
    return with_task(small_models.cnn(), Task(steps, Classification(), labels), quantize=quantize)


@functools.cache
def encoder():
    tokenizer = byte_level(size=300)
    network = parsed(
        """(int64[batch, length] input_ids) => (float[batch, length, 24] hidden) {
            embedded = Gather (table, input_ids)
            mixed = MatMul (embedded, weights)
            hidden = Tanh (mixed)
        }""",
        table=noise(tokenizer.get_vocab_size(), 16),
        weights=noise(16, 24, seed=1),
    )
    steps = TextSteps(tokenizer.to_str(), max_length=40)
    return with_task(network, Task(steps, Embedding(normalize=True)))


@functools.cache
def cases():
    """Each is a model, a sample and its sample rate. Images come first."""
    return [
        (classifier(), photo(), None),
        (classifier("letterbox", "dynamic"), photo(37, 21, 4), None),
        (classifier("stretch"), photo(3, 5, 1), None),
        (colour_model(labels=None), photo(2, 2), None),
        (detector_model(), photo(2, 9) // 50, None),
        (encoder(), SENTENCE, None),
        (encoder(), "\ufeffé\0 数 🚉 " * 20, None),
        (word_model(Answer.CLASSES), "", None),
        (sound_model(), noise(50, 3) / 4, 44100),
        (sound_model(), np.zeros((0, 1), np.float32), 8000),
        (GOLDEN_WHISPER.read_bytes(), chirps(1.6, 11025)[:, None], 11025),
        (ctc_model(), spoken("|aa_abé|b")[:, None], RATE),
    ]


def prepare(folder, count=None):
    """Writes the first `count` cases, or all."""
    lines = []
    for i, (model, sample, rate) in enumerate(cases()[:count]):
        (folder / f"{i}.eflow").write_bytes(model)
        if isinstance(sample, str):
            (folder / f"{i}.input").write_bytes(sample.encode())
            lines.append(f"{i}.eflow text {i}.input 0 0\n")
        else:
            (folder / f"{i}.input").write_bytes(sample.tobytes())
            medium, size = ("audio", rate) if rate else ("image", sample.shape[1])
            lines.append(f"{i}.eflow {medium} {i}.input {size} {sample.shape[-1]}\n")
    (folder / "cases").write_text("".join(lines))


def _answer_lines(model, sample, rate):
    def bits(values):
        return np.float32(values).ravel().view(np.int32).tolist()

    pipeline = Pipeline(model)
    (result,) = pipeline._results(sample, rate)
    yield from (["label", label] for label in pipeline.model.labels)
    for label, score, *box in result.predictions:
        yield ["prediction", label, *bits([score, *(box[0] if box else [0] * 4)])]
    yield ["values", *bits(result.values)]
    yield ["shape", *(result.values.shape if result.values.size else ())]
    yield ["text", result.text]
    yield ["tokens", result.read_tokens, result.dropped_tokens, result.unfinished_windows]


def check_answers(written, count=None):
    lines = (line for case in cases()[:count] for line in _answer_lines(*case))
    assert written.splitlines() == [" ".join(map(str, words)) for words in lines]


def prepare_examples(folder):
    """The paths of the classifier, of the photo's bare pixels, and of the encoder."""
    files = {"classifier": classifier(), "photo.rgb": photo().tobytes(), "encoder": encoder()}
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return [folder / name for name in files]


def check_examples(printed_label, printed_embedding):
    """Each language prints enough digits to tell any two float32 apart."""
    label, score = printed_label.strip().rsplit(" ", 1)
    assert (label, float(np.float32(score))) == Pipeline(classifier())(photo())[0]
    embedding = np.array(printed_embedding.split(), np.float32)
    assert embedding.tobytes() == Pipeline(encoder())(SENTENCE).tobytes()
