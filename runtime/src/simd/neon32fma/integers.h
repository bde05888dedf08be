// VFPv4 adds nothing for integers.
#pragma once

#include "simd/neon32/integers.h"
