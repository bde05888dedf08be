// The schema's INT8_PANELS.
#pragma once

#include "base/index.h"

namespace edgeflow {

// Bytes of a whole panel for each four of the depth.
constexpr Index kQuadBytes = 4 * kPanelWidth;

// Of the panel that holds `column`: the last is not padded.
EF_INLINE constexpr Index panel_width(Index column, Index columns) {
  return lesser(columns - column / kPanelWidth * kPanelWidth, kPanelWidth);
}

}  // namespace edgeflow
