// AVX-VNNI adds nothing for floats.
#pragma once

#include "simd/avx2/floats.h"
