// The integer kernels for a Cortex-M with the DSP instructions (M4, M7, M33) or Helium (M55, M85).
//
// Each takes the place of the portable kernel of the same name, and gives the same bytes. None
// needs memory beyond what is planned for the portable ones, so one arena fits every core.
#pragma once

#include "kernels/integer/depthwise.h"
#include "kernels/integer/elementwise.h"
#include "kernels/integer/product.h"
#include "kernels/integer/quantization.h"
#include "kernels/pooling.h"

namespace edgeflow::cortex_m {

// So cortex_m::name is the portable kernel, unless it is declared below.
using namespace portable;  // NOLINT(google-build-using-namespace)

decltype(portable::multiply_integers) multiply_integers;
decltype(portable::depthwise_staged) depthwise_staged;
decltype(portable::combine_bytes) combine_bytes;
decltype(portable::average_bytes) average_bytes;
decltype(portable::max_pool_bytes) max_pool_bytes;
decltype(portable::quantize_bytes) quantize_bytes;

}  // namespace edgeflow::cortex_m
