"""Digests of a stored model's results, on inputs that are the same with any version of NumPy."""

import hashlib

import numpy as np


def made_up(shape, dtype):
    """Any bytes, or floats from -2 to 2 in steps of 1/64."""
    noise = hashlib.shake_128(b"edgeflow").digest(int(np.prod(shape)))
    values = np.frombuffer(noise, np.uint8).reshape(shape)
    return values if dtype == np.uint8 else ((values - 128.0) / 64).astype(dtype)


def canonical_bytes(array):
    """NaN payloads are the one thing that may differ."""
    return (
        np.where(np.isnan(array), np.nan, array) if array.dtype.kind == "f" else array
    ).tobytes()


def digests(interpreter, stored):
    """For each signature. An input is `stored` as "SIGNATURE in NUMBER", or else is made up."""
    found = {}
    for name, signature in interpreter.signatures.items():
        feeds = {}
        for i, spec in enumerate(signature.inputs):
            key = f"{name} in {i}"
            feeds[spec.name] = stored[key] if key in stored else made_up(spec.shape, spec.dtype)
        digest = hashlib.sha256()
        for result in interpreter.run(feeds, name).values():
            digest.update(f"{result.dtype}{result.shape}".encode() + canonical_bytes(result))
        found[name] = digest.hexdigest()[:16]
    return found
