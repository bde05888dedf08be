"""A program that runs a Keras file in Keras itself: `keras_worker.py PACKAGE PATH`.

It is the other end of a `Worker`. A request is the model's inputs, or None to reset its state.
"""

from __future__ import annotations

import importlib
import pickle
import sys

import numpy as np

from edgeflow_converter.importers.worker import replier


def _as_arrays(outputs: object) -> object:
    if isinstance(outputs, dict):
        return {key: _as_arrays(item) for key, item in outputs.items()}
    if isinstance(outputs, list | tuple):
        return [_as_arrays(item) for item in outputs]
    detached = outputs.detach().cpu() if hasattr(outputs, "detach") else outputs  # PyTorch's
    return np.asarray(detached)


def main(package: str, path: str) -> None:
    reply = replier()
    try:
        keras = importlib.import_module(package)
        model = keras.models.load_model(path, compile=False, safe_mode=True)
        initial_weights = [(x, _as_arrays(x)) for x in model.variables if not x.trainable]
    except Exception as error:  # whatever it is, the caller falls back and says why
        reply(False, f"{type(error).__name__}: {error}")
        return
    reply(True, keras.__version__)
    while True:  # until the caller ends this process, or its own end closes the pipe
        inputs = pickle.load(sys.stdin.buffer)
        try:
            if inputs is None:
                for variable, value in initial_weights:
                    variable.assign(value)
                for layer in model._flatten_layers():
                    if getattr(layer, "stateful", False) and hasattr(layer, "reset_states"):
                        layer.reset_states()
                reply(True, None)
            else:
                reply(True, _as_arrays(model(inputs, training=False)))
        except Exception as error:
            reply(False, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
