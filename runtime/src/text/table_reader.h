// Reading the fields of the text tables, with the checks that several tables share.
#pragma once

#include "model/flatbuffer.h"
#include "text/tables.h"

namespace edgeflow::text {

using Table = FlatBuffer::Table;

constexpr Index kLongestInsertion = 64;

inline Status malformed(const char* what) {
  return fail(EF_BAD_MODEL, "the file is damaged: {} in its text tables is not valid", what);
}

#define EF_VALID(condition, what)             \
  do {                                        \
    if (!(condition)) return malformed(what); \
  } while (false)

inline bool read_flag(const Table& table, int field) { return table.scalar<uint8_t>(field) != 0; }

template <typename Enum>
Status read_enum(const Table& table, int field, Enum last, Enum& value) {
  value = static_cast<Enum>(table.scalar<uint8_t>(field));
  EF_VALID(value <= last, "a choice");
  return {};
}

class TableReader {
 public:
  // The vocabulary must have been read before any token is.
  TableReader(Span<uint8_t> bytes, const VocabularyTable& vocabulary)
      : vocabulary_(vocabulary), allowance_(int64_t{16} * bytes.size) {}

  // Offsets may share their targets, so a small file could otherwise take very long to check.
  template <typename T>
  Status read_vector(const Table& table, int field, Span<T>& values) {
    values = table.vector<T>(field);
    allowance_ -= values.size + 1;
    EF_VALID(allowance_ >= 0, "a list's length");
    return {};
  }

  Status read_characters(const Table& table, int field, Characters& characters) {
    EF_TRY(read_vector(table, field, characters));
    for (const Character each : characters) EF_VALID(each < kEndOfUnicode, "a character");
    return {};
  }

  Status read_rising(const Table& table, int field, Span<uint32_t>& values) {
    EF_TRY(read_vector(table, field, values));
    for (Index i = 1; i < values.size; ++i) EF_VALID(values[i - 1] < values[i], "a list's order");
    return {};
  }

  bool is_token(Token token) const { return token >= 0 && token < vocabulary_.lengths.size; }

  Status read_tokens(const Table& table, int field, Tokens& tokens) {
    EF_TRY(read_vector(table, field, tokens));
    for (const Token token : tokens) EF_VALID(is_token(token), "a token");
    return {};
  }

 private:
  const VocabularyTable& vocabulary_;
  int64_t allowance_;
};

}  // namespace edgeflow::text
