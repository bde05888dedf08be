"""Language models as the Hugging Face Hub holds them: config.json, safetensors and a tokenizer.

`architecture` reads the config with the help of `families`, `loading` finds each layer's tensors in
the `checkpoint`, and `composing` makes a graph of the `decoder` that results.
"""

from edgeflow_converter.importers.language.loading import import_language_model, load_decoder

__all__ = ["import_language_model", "load_decoder"]
