"""Whisper, composed from its weights and not exported, so that its decoder keeps a cache.

`composing` makes the signatures, `decoding` reads how transformers would decode, and `reader` joins
them with the feature extractor's steps and the reference.
"""

from edgeflow_converter.importers.pretrained.whisper.reader import read_whisper

__all__ = ["read_whisper"]
