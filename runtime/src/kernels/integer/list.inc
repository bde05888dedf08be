// EF_KERNEL(name) for every kernel that computes in integers.

// kernels/integer/blocks.h
EF_KERNEL(make_groups)
EF_KERNEL(round_to_groups)
EF_KERNEL(unpacked_bytes)
EF_KERNEL(multiply_blocks)

// kernels/integer/depthwise.h
EF_KERNEL(direct_depthwise)
EF_KERNEL(depthwise_staged)

// kernels/integer/elementwise.h
EF_KERNEL(combine_bytes)
EF_KERNEL(look_up)
EF_KERNEL(average_bytes)

// kernels/integer/pixels.h
EF_KERNEL(filter_columns)
EF_KERNEL(filter_rows)

// kernels/integer/product.h
EF_KERNEL(analyze_weights)
EF_KERNEL(product_scratch_bytes)
EF_KERNEL(multiply_integers)

// kernels/integer/quantization.h
EF_KERNEL(find_extremes)
EF_KERNEL(quantize_bytes)
EF_KERNEL(quantize_blocks)
EF_KERNEL(dequantize_bytes)

// kernels/integer/shorts.h
EF_KERNEL(largest_size)
EF_KERNEL(round_row)
EF_KERNEL(round_panels)
EF_KERNEL(multiply_shorts)

// kernels/integer/staging.h
EF_KERNEL(stage_lines)

// kernels/integer/winograd.h
EF_KERNEL(winograd_is_faster)
EF_KERNEL(winograd_is_exact)
EF_KERNEL(winograd_integers)
