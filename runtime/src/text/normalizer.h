// Unicode's normal forms, as its annex 15 defines them.
#pragma once

#include "text/tables.h"

namespace edgeflow::text {

class Normalizer {
 public:
  explicit Normalizer(Heap& heap) : marks_(heap) {}

  // `normal` is empty to begin with.
  Status normalize(const NormalForm& form, Characters text, List<Character>& normal);

 private:
  struct Mark {
    int combining_class;
    Index place;
    Character character;
  };

  Status order_marks(const NormalForm& form, List<Character>& text);

  List<Mark> marks_;
};

}  // namespace edgeflow::text
