"""scikit-learn's exports beside ONNX Runtime, on one thread: python benchmarks/classical.py"""

import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn import datasets, ensemble, linear_model, svm

import edgeflow as ef
from edgeflow_converter.importers.onnx.engine import onnxruntime_session

MODELS = {
    "logistic regression": linear_model.LogisticRegression(max_iter=300),
    "forest of 100 trees": ensemble.RandomForestClassifier(100, random_state=0),
    "boosting, 300 trees": ensemble.GradientBoostingClassifier(n_estimators=30, max_features=8),
    "radial SVM": svm.SVC(probability=True, random_state=0),
}


def microseconds(run: Callable[[], object]) -> float:
    return 1e6 * min(timeit.repeat(run, number=5, repeat=8)) / 5


def main() -> None:
    images, digits = datasets.load_digits(return_X_y=True)
    images = (images / 16).astype(np.float32)
    for name, model in MODELS.items():
        # Without the ZipMap, whose Python dicts would slow ONNX Runtime down.
        source = to_onnx(model.fit(images, digits), images[:1], options={"zipmap": False})
        with tempfile.TemporaryDirectory() as folder:
            path = ef.convert(source, Path(folder, "model.eflow")).path
            ours = ef.Interpreter(path.read_bytes(), threads=1)
        theirs = onnxruntime_session(source, optimize=True, threads=1)
        for batch in 1, 256:
            feeds = {"X": images[:batch]}
            own = microseconds(partial(ours.run, feeds))
            peer = microseconds(partial(theirs.run, None, feeds))
            print(
                f"{name:20} batch {batch:3}: {own:8.0f} µs, {peer / own:.2f}x ONNX Runtime's speed"
            )


if __name__ == "__main__":
    main()
