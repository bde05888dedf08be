// VFPv4 adds nothing for integers.
#pragma once

#include "simd/portable/integers.h"
