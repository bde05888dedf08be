"""Lowers some of make.py's models and records TensorFlow's answers: record.py FOLDER

With these, the importer's side is tested where TensorFlow is not installed.
"""

import sys
from pathlib import Path

import numpy as np

from edgeflow_converter.importers.saved_model.worker import _SavedModel

SHAPES = {"recurrent": (5, 7, 3), "tensor_array": (4, 2), "mapped": (4, 3), "operations": (5, 3)}

for name, shape in SHAPES.items():
    model = _SavedModel(str(Path(sys.argv[1], name)))
    content, signatures = model.lower()
    path = Path(__file__).with_name("recorded") / name
    path.with_suffix(".tflite").write_bytes(content)
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    (port,) = signatures["serving_default"].inputs
    np.savez_compressed(path, input=x, **model.run("serving_default", {port: x}))
