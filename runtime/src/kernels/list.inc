// Written by runtime/schema/generate_ops.py from the headers beside it. Do not edit.
// EF_KERNEL(name) for every kernel that computes in floats, or only moves data.

// kernels/activation.h
EF_KERNEL(activate)

// kernels/attention.h
EF_KERNEL(rotate_head)
EF_KERNEL(narrow_float16)
EF_KERNEL(attend_span)
EF_KERNEL(merge_span)

// kernels/depthwise.h
EF_KERNEL(depthwise_lines)

// kernels/elementwise.h
EF_KERNEL(elementwise)
EF_KERNEL(widen_flags)
EF_KERNEL(narrow_flags)

// kernels/gemm.h
EF_KERNEL(multiply)
EF_KERNEL(pack_panels)

// kernels/movement.h
EF_KERNEL(copy_words)
EF_KERNEL(transpose_words)
EF_KERNEL(repeat_words)

// kernels/normalization.h
EF_KERNEL(softmax_row)
EF_KERNEL(attention_weights)
EF_KERNEL(scale_rows)
EF_KERNEL(layer_norm_row)
EF_KERNEL(column_moments)
EF_KERNEL(normalize_columns)

// kernels/planar.h
EF_KERNEL(planar_is_faster)
EF_KERNEL(planar_lines)

// kernels/pooling.h
EF_KERNEL(max_pool_line)
EF_KERNEL(max_pool_bytes)
EF_KERNEL(unpool_line)
EF_KERNEL(average_pool_line)
EF_KERNEL(fold_line)

// kernels/random.h
EF_KERNEL(random_uniform)

// kernels/reduction.h
EF_KERNEL(reduce_rows)
EF_KERNEL(reduce_columns)
EF_KERNEL(add_products)
EF_KERNEL(blend_rows)

// kernels/small_groups.h
EF_KERNEL(suits_small_groups)
EF_KERNEL(multiply_small_groups)

// kernels/widening.h
EF_KERNEL(widen_float16)
EF_KERNEL(widen_panels)
EF_KERNEL(widen_column)
EF_KERNEL(multiply_row)

// kernels/winograd.h
EF_KERNEL(winograd_weights)
EF_KERNEL(winograd_inputs)
EF_KERNEL(winograd_strip)
