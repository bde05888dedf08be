// VNNI adds nothing for floats.
#pragma once

#include "simd/avx512/floats.h"
