"""Records what Keras computes for the tests' layers and programs, in values.npz.

Run it in an environment that has TensorFlow 2.22, Keras 3.16 and tf_keras 2.22, with tests/ on
PYTHONPATH. With words as arguments, only the cases that have one in their name are recorded anew.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras

from support.keras_layers import LAYERS, observe
from support.keras_programs import PROGRAMS, configurable
from support.keras_recorded import read_recorded, write_recorded


def layer(case):
    tf.keras.backend.clear_session(free_memory=False)
    model = case.model(tf.keras)
    config = json.loads(json.dumps(tf.keras.utils.serialize_keras_object(model)))
    return observe(tf, model, list(map(tf.constant, case.inputs())), case.training), config


def main(words):
    path = Path(__file__).with_name("values.npz")
    before = read_recorded(path) if words else {}
    recorded = {}
    for name in *LAYERS, *PROGRAMS:
        if name in before and not any(word in name for word in words):
            recorded[name] = before[name]
            continue
        tf.config.run_functions_eagerly(name in PROGRAMS)  # quicker than tracing, at these sizes
        arrays, config = layer(LAYERS[name]) if name in LAYERS else (PROGRAMS[name](tf), None)
        recorded[name] = [np.asarray(array, np.float32) for array in arrays], config
    for version, keras in ("Keras 3", tf.keras), ("Keras 2", tf_keras):
        objects = configurable(keras)
        recorded[version] = [], [keras.utils.serialize_keras_object(x) for x in objects]
    write_recorded(path, recorded)


if __name__ == "__main__":
    main(sys.argv[1:])
