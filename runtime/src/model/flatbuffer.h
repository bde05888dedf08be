// A FlatBuffer reader that checks every access. A bad one reads as zero or empty, and is
// remembered.
#pragma once

#include <cstdint>
#include <cstring>

#include "base/span.h"

namespace edgeflow {

class FlatBuffer {
 public:
  // `bytes` is aligned to its widest number, and `size` is below 2^31.
  FlatBuffer(const uint8_t* bytes, size_t size) : bytes_(bytes), size_(size) {}

  class Table;
  Table root();
  bool damaged() const { return damaged_; }

 private:
  bool holds(uint64_t place, uint64_t length, size_t alignment) {
    const bool inside = place <= size_ && length <= size_ - place && place % alignment == 0;
    damaged_ |= !inside;
    return inside;
  }

  template <typename T>
  T read(uint64_t place) {
    T value{};
    if (holds(place, sizeof(T), sizeof(T))) std::memcpy(&value, bytes_ + place, sizeof(T));
    return value;
  }

  // Where the offset that is stored at `place` leads.
  uint64_t follow(uint64_t place) { return place + read<uint32_t>(place); }

  const uint8_t* bytes_;
  size_t size_;
  bool damaged_ = false;
};

// Fields are numbered in the order of the schema.
class FlatBuffer::Table {
 public:
  Table(FlatBuffer& buffer, uint64_t place) : buffer_(&buffer), place_(place) {}

  bool has(int field) const { return find(field) != 0; }

  template <typename T>
  T scalar(int field, T otherwise = {}) const {
    const uint64_t place = find(field);
    return place ? buffer_->read<T>(place) : otherwise;
  }

  template <typename T>
  Span<T> vector(int field) const {
    const uint64_t place = find(field);
    return place ? elements<T>(buffer_->follow(place)) : Span<T>{};
  }

  const char* string(int field) const {
    const uint64_t place = find(field);
    return place ? string_at(place) : "";
  }

  // The table must be there.
  Table table(int field) const {
    const uint64_t place = find(field);
    buffer_->damaged_ |= !place;
    return {*buffer_, buffer_->follow(place)};
  }

  // For a vector of tables or of strings.
  Index count(int field) const { return vector<uint32_t>(field).size; }
  Table table(int field, Index i) const { return {*buffer_, buffer_->follow(entry(field, i))}; }
  const char* string(int field, Index i) const { return string_at(entry(field, i)); }

 private:
  uint64_t find(int field) const {
    const uint64_t directory = place_ - static_cast<uint64_t>(buffer_->read<int32_t>(place_));
    const uint64_t slot = 4 + 2 * static_cast<uint64_t>(field);
    if (slot + 2 > buffer_->read<uint16_t>(directory)) return 0;
    const uint16_t offset = buffer_->read<uint16_t>(directory + slot);
    return offset ? place_ + offset : 0;
  }

  template <typename T>
  Span<T> elements(uint64_t place) const {
    const uint32_t length = buffer_->read<uint32_t>(place);
    if (!length || !buffer_->holds(place + 4, uint64_t{length} * sizeof(T), sizeof(T))) return {};
    return {reinterpret_cast<const T*>(buffer_->bytes_ + place + 4), static_cast<Index>(length)};
  }

  uint64_t entry(int field, Index i) const {
    buffer_->damaged_ |= i < 0 || i >= count(field);
    return buffer_->follow(find(field)) + 4 + 4 * static_cast<uint64_t>(i);
  }

  const char* string_at(uint64_t place) const {
    const uint64_t start = buffer_->follow(place);
    const Span<char> text = elements<char>(start);
    buffer_->damaged_ |= buffer_->read<char>(start + 4 + text.size) != 0;
    return text.size && !buffer_->damaged_ ? text.data : "";
  }

  FlatBuffer* buffer_;
  uint64_t place_;
};

inline FlatBuffer::Table FlatBuffer::root() { return {*this, follow(0)}; }

}  // namespace edgeflow
