// The ops on quantized tensors and compressed weights.
EF_OP(120, quantize)
EF_OP(121, dequantize)
