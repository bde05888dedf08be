// The ops on quantized tensors and compressed weights.
