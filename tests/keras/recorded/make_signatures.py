"""Records the arguments and defaults of Keras's public names, in signatures.json.xz.

Run it in an environment that has Keras 3.16, with tests/ on PYTHONPATH.
"""

import json
import lzma
from pathlib import Path

import keras
from support.keras_signatures import signatures

if __name__ == "__main__":
    text = json.dumps(signatures(keras), sort_keys=True)
    Path(__file__).with_name("signatures.json.xz").write_bytes(lzma.compress(text.encode()))
