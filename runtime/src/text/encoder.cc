#include "text/encoder.h"

namespace edgeflow::text {

Index Encoder::room() const {
  return tables_.longest_context - tables_.tokens_before.size - tables_.tokens_after.size;
}

Status Encoder::create(Span<uint8_t> tables) {
  if (!tables.size) return fail(EF_BAD_MODEL, "the file is damaged: it has no text tables");
  EF_TRY(load_tables(tables, heap_, tables_));
  if (room() <= 0) return fail(EF_BAD_MODEL, "the file is damaged: it leaves a text no room");
  return tokenizer_.create();
}

Status Encoder::encode(Bytes utf8, Tokens& ids, Index& dropped_tokens) {
  characters_.clear();
  EF_TRY(characters_.extend(tables_.prefix));
  EF_TRY(append_characters(utf8, 0, characters_));
  Tokens own;
  EF_TRY(tokenizer_.encode(characters_, /*framed=*/false, own));
  dropped_tokens = greater(own.size - room(), Index{0});
  const Index begin = tables_.truncates_left ? dropped_tokens : 0;

  ids_.clear();
  EF_TRY(ids_.extend(tables_.tokens_before));
  EF_TRY(ids_.extend(slice(own, begin, begin + own.size - dropped_tokens)));
  EF_TRY(ids_.extend(tables_.tokens_after));
  EF_REQUIRE(ids_.size() || tables_.may_be_empty,
             "the text gives no tokens, and this model needs at least one");
  ids = ids_.span();
  return {};
}

}  // namespace edgeflow::text
