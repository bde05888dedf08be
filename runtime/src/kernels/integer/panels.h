// The schema's INT8_PANELS.
#pragma once

#include "base/index.h"

namespace edgeflow {

// The bytes that a whole panel has for each quad, which is four rows of the weights.
constexpr Index kQuadBytes = 4 * kPanelWidth;

// The width of the panel that holds `column`. The last panel is not padded, so it may be narrow.
EF_INLINE constexpr Index panel_width(Index column, Index columns) {
  return lesser(columns - column / kPanelWidth * kPanelWidth, kPanelWidth);
}

}  // namespace edgeflow
