#include "text/pattern.h"

namespace edgeflow::text {

Index Segments::end_of_match(Index begin) const {
  Index end = begin;
  Index state = 1;
  for (Index at = begin; state && at <= text_.size; ++at) {
    const Index column =
        at < text_.size ? pattern_.classes[count_up_to(pattern_.starts, code_point(text_[at])) - 1]
                        : pattern_.columns - 1;
    const uint16_t entry = pattern_.transitions[state * pattern_.columns + column];
    if (entry % 2) end = at;
    state = entry / 2;
  }
  return end;
}

bool Segments::next(Segment& segment) {
  if (place_ == text_.size) return false;
  Index match_begin = place_;
  while (match_end_ <= match_begin && match_begin < text_.size) {
    match_end_ = end_of_match(match_begin);
    if (match_end_ == match_begin) ++match_begin;
  }
  const bool is_match = match_begin == place_;
  segment = {place_, is_match ? match_end_ : match_begin, is_match};
  place_ = segment.end;
  return true;
}

}  // namespace edgeflow::text
