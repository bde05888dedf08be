// The steps that change a piece of text without cutting it. Each appends to `rewritten`.
#pragma once

#include "text/tables.h"

namespace edgeflow::text {

Status replace(const Step& step, Characters piece, List<Character>& rewritten);
// `piece` is not empty.
Status prepend(const Step& step, Characters piece, List<Character>& rewritten);
// Puts the step's text on both sides of each match.
Status surround(const Step& step, Characters piece, List<Character>& rewritten);
Status map_characters(const CharacterMap& map, Characters piece, List<Character>& rewritten);
// The step's pattern finds grapheme clusters. A short one whose start is in the map is replaced
// as a whole, and any other character by character. `piece` is not empty.
Status map_clusters(const Step& step, Characters piece, List<Character>& rewritten);

}  // namespace edgeflow::text
