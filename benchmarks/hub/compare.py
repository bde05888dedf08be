"""Converts published models from their hub addresses, and compares them with their own packages.

    python benchmarks/hub/compare.py [--quantize] [--photos FOLDER] [REPOSITORY ...]

Each model is converted by one `edgeflow convert` command, which also verifies it. Its answers are
then compared with transformers' pipeline, or with sentence-transformers. With --quantize, models
for images become int8 and those for text dynamic. The photos are scikit-learn's two unless a folder
is given. The exit status is 1 if a command fails, or if a float model misses its bound.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

import edgeflow as ef

TASKS = {
    "microsoft/resnet-50": "image-classification",
    "timm/resnet18.a1_in1k": "image-classification",
    "google/vit-base-patch16-224": "image-classification",
    "facebook/dinov2-small": "image-feature-extraction",
    "facebook/detr-resnet-50": "object-detection",
    "sentence-transformers/all-MiniLM-L6-v2": "feature-extraction",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "feature-extraction",
    "sentence-transformers/all-mpnet-base-v2": "feature-extraction",
    "intfloat/e5-small-v2": "feature-extraction",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "text-classification",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "text-classification",
}
SENTENCES = [
    "A warm, funny film that I would gladly see again.",
    "The plot drags, and the ending makes no sense.",
    "  Où est la gare ? Ich möchte nach Zürich fahren. ",
    "明日の天気は晴れです 🙂",
    "",
    "The committee met again on Tuesday to discuss the harbour's budget. " * 60,
]
MOST_SCORE_ERROR = 0.01
MOST_PIXELS = 2
LEAST_COSINE = 0.9999

# What was measured, and whether a float model is within its bound.
Finding = tuple[str, bool]


def compare_scores(ours: list[list[tuple]], theirs: list[list[dict]]) -> Finding:
    """By rank, since a label may name several classes."""
    error = max(
        abs(score - entry["score"])
        for got, expected in zip(ours, theirs, strict=True)
        for (_, score), entry in zip(got, expected, strict=False)
    )
    same = sum(got[0][0] == best["label"] for got, (best, *_) in zip(ours, theirs, strict=True))
    text = f"scores within {error:.1e}, the same best label for {same} of {len(ours)}"
    return text, error <= MOST_SCORE_ERROR and same == len(ours)


def compare_vectors(ours: np.ndarray, theirs: np.ndarray) -> Finding:
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    cosine = ((ours * theirs).sum(1) / lengths).min()
    return f"least cosine {cosine:.7f}", cosine > LEAST_COSINE


def compare_boxes(ours: list[list[tuple]], theirs: list[list[dict]]) -> Finding:
    """transformers cuts its corners to whole pixels, which alone is up to 1 pixel."""
    gaps = []
    for got, expected in zip(ours, theirs, strict=True):
        for entry in expected:
            corners = list(entry["box"].values())
            boxes = [box for label, _, box in got if label == entry["label"]]
            gaps.append(min((np.abs(np.subtract(x, corners)).max() for x in boxes), default=np.inf))
    found, farthest = sum(map(len, ours)), max(gaps, default=np.inf)
    text = f"{found} boxes for {len(gaps)}, within {farthest:.2f} pixels"
    return text, found == len(gaps) and farthest <= MOST_PIXELS


def compare(repository: str, path: Path, photos: list[Image.Image]) -> Finding:
    import sentence_transformers
    import transformers

    task, ours = TASKS[repository], ef.Pipeline(path)
    if task == "feature-extraction":
        model = sentence_transformers.SentenceTransformer(repository, device="cpu")
        return compare_vectors(ours(SENTENCES), model.encode(SENTENCES))
    theirs = transformers.pipeline(task, repository, device="cpu")
    if task == "text-classification":
        return compare_scores(ours(SENTENCES), theirs(SENTENCES, top_k=None, truncation=True))
    answers = [ours(np.asarray(photo)) for photo in photos]
    if task == "image-feature-extraction":
        return compare_vectors(np.stack(answers), np.concatenate(theirs(photos, pool=True)))
    return (compare_boxes if task == "object-detection" else compare_scores)(
        answers, theirs(photos)
    )


def default_photos() -> Path:
    import sklearn.datasets

    return Path(sklearn.datasets.__file__).with_name("images")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repositories", nargs="*", metavar="REPOSITORY", default=list(TASKS))
    parser.add_argument("--quantize", action="store_true")
    parser.add_argument("--photos", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.repositories) - set(TASKS):
        parser.error(f"{min(unknown)} is not one of {', '.join(TASKS)}")
    warnings.simplefilter("ignore")  # the longest sentence is cut on purpose
    folder = arguments.photos or default_photos()
    files = sorted(x for x in folder.iterdir() if x.suffix.lower() in (".jpg", ".jpeg", ".png"))
    photos = [Image.open(file).convert("RGB") for file in files]
    calibration = [word for file in files for word in ("--calibration", str(file))]
    failed = False
    for repository in arguments.repositories:
        reads_text = TASKS[repository] in ("feature-extraction", "text-classification")
        mode = ["--quantize", *(["dynamic"] if reads_text else ["int8", *calibration])]
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.eflow")
            command = [Path(sys.executable).with_name("edgeflow"), "convert", f"hf://{repository}"]
            command += ["-o", str(path), *(mode if arguments.quantize else [])]
            status = subprocess.run(command, check=False).returncode
            text, is_close = compare(repository, path, photos) if path.exists() else ("", False)
        print(f"{repository}: exit status {status}; {text}\n", flush=True)
        failed |= status != 0 or not (is_close or arguments.quantize)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
