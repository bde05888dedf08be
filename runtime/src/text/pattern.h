// Finding a pattern's matches.
#pragma once

#include "text/tables.h"

namespace edgeflow::text {

// Cuts a text into the matches, and the gaps between them. No segment is empty.
class Segments {
 public:
  struct Segment {
    Index begin = 0;
    Index end = 0;
    bool is_match = false;
  };

  Segments(const Pattern& pattern, Characters text) : pattern_(pattern), text_(text) {}

  // False at the end of the text.
  bool next(Segment& segment);

 private:
  // `begin` itself where no match starts there.
  Index end_of_match(Index begin) const;

  const Pattern& pattern_;
  Characters text_;
  Index place_ = 0;
  // The end of the match at `place_`, where the search for a gap's end has found it already.
  Index match_end_ = 0;
};

}  // namespace edgeflow::text
