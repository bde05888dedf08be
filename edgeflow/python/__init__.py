"""The paths under `tensorflow.python` by which programs inspect checkpoints."""
