// 32-bit Arm's NEON beside VFPv4, where a fused multiply-add is one instruction.
#pragma once

#include "simd/neon32/floats.h"
