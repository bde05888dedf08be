"""From a Program to standard ONNX: lower, write each primitive, assemble the model."""
