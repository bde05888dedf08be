// The terms in which ops/signatures_generated.h describes each op, and the reading of attributes.
#pragma once

#include <cstdint>

#include "base/enums_generated.h"
#include "base/tensor.h"
#include "ops/node.h"

namespace edgeflow {

// Reads a node's attributes in the order that the file has them. One that is missing or out of
// range reads as the lowest allowed value, and makes `read_exactly_all` false.
class AttributeReader {
 public:
  explicit AttributeReader(const Node& node, Index graph_count = INT32_MAX)
      : node_(node), graph_count_(graph_count) {}

  int version() const { return node_.version; }
  int integer(int lowest, int highest);
  bool flag() { return integer(0, 1) != 0; }
  Type type() { return static_cast<Type>(integer(0, kTypeCount - 1)); }
  // The index of a subgraph in the model.
  int graph() { return integer(0, static_cast<int>(graph_count_ - 1)); }
  template <typename Enum>
  Enum choice(int count) {
    return static_cast<Enum>(integer(0, count - 1));
  }
  template <typename T, int kLength>
  void integers(T (&elements)[kLength], int lowest, int highest) {
    integer(kLength, kLength);
    for (T& element : elements) element = static_cast<T>(integer(lowest, highest));
  }
  // A tuple of any length.
  Span<int32_t> list(int lowest, int highest);
  double real();
  double real(double lowest, double highest);
  const char* text() const { return node_.text; }

  bool read_exactly_all() const;

 private:
  const Node& node_;
  Index graph_count_;
  Index integers_read_ = 0;
  Index floats_read_ = 0;
  bool valid_ = true;
};

// How the loader checks an op's attributes.
template <typename Attributes>
void read_and_drop(AttributeReader& reader) {
  Attributes().read(reader);
}

// The attributes of a node of a loaded model, which are therefore valid.
template <typename Attributes>
Attributes attributes_of(const Node& node) {
  AttributeReader reader(node);
  Attributes attributes;
  attributes.read(reader);
  return attributes;
}

// Some of an op's first 32 operands, as bits.
using OperandSet = uint32_t;
constexpr OperandSet only_operand(Index operand) { return OperandSet{1} << operand; }
constexpr OperandSet operands_from(Index operand) { return ~OperandSet{0} << operand; }
constexpr bool contains(OperandSet set, Index operand) {
  return operand < 32 && (set & only_operand(operand)) != 0;
}

constexpr int8_t kAnyNumber = -1;

struct OpSignature {
  uint16_t opcode;
  // The latest that this runtime knows.
  uint16_t version;
  // A file of an earlier version lacks the operands that came later.
  int8_t fewest_operands;
  int8_t most_operands;
  int8_t results;
  // The operands that may be left out.
  OperandSet optional;
  // The sizes, axes and flags whose elements `prepare` reads.
  OperandSet read_when_planning;
  // The weights, which need not be plain.
  OperandSet any_layout;
  // The operands that result 0 may be put over, if they have its size and no later use.
  OperandSet in_place;
  // Null for an op that has none.
  void (*read_attributes)(AttributeReader& reader);

  bool takes(Index count) const {
    return count >= fewest_operands && (most_operands == kAnyNumber || count <= most_operands);
  }
  bool gives(Index count) const { return results == kAnyNumber || count == results; }
};

}  // namespace edgeflow
