// 32-bit Arm with VFPv4. It is the portable path, where a fused multiply-add is now one
// instruction.
#pragma once

#include "simd/portable/floats.h"
