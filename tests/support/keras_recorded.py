"""The file of what Keras computed: for each case some arrays, and the config of its model."""

import json
import math

import numpy as np


def write_recorded(path, recorded):
    """As one vector and one text, which compress far better than a thousand small members."""
    index = {
        name: ([x.shape for x in arrays], config) for name, (arrays, config) in recorded.items()
    }
    values = np.concatenate([x.ravel() for arrays, _ in recorded.values() for x in arrays])
    np.savez_compressed(path, index=np.bytes_(json.dumps(index)), values=values)


def read_recorded(path):
    with np.load(path) as file:
        index, values = json.loads(file["index"].item()), file["values"]
    recorded = {}
    for name, (shapes, config) in index.items():
        *parts, values = np.split(values, np.cumsum([math.prod(shape) for shape in shapes]))
        recorded[name] = list(map(np.reshape, parts, shapes)), config
    return recorded
