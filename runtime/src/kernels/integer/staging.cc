#include "kernels/integer/staging.h"

#include "simd/integer.h"

namespace edgeflow::EF_ISA {
namespace {

// Writes whole vectors, so each run overwrites what the one before it left past its end.
template <Encoding kEncoding, typename Dot = PairDot>
class Writer {
 public:
  EF_INLINE Writer(uint8_t* to, uint8_t fill)
      : to_(to), fill_(bits_as<I>(Unsigned{} + fill * 0x01010101U)) {}

  EF_INLINE void fill(Index count) {
    for (Index i = 0; i < count; i += kBytes) put(i, fill_);
    to_ += count * size_of(kEncoding);
  }

  EF_INLINE void copy(const uint8_t* from, Index count) {
    Index i = 0;
    for (; i + kBytes <= count; i += kBytes) put(i, load_bytes(from + i));
    if (i < count && count >= kBytes) {
      put(count - kBytes, load_bytes(from + count - kBytes));
    } else if (i < count) {
      put(i, load_first_bytes(from, count));
    }
    to_ += count * size_of(kEncoding);
  }

 private:
  EF_INLINE void put(Index at, I x) {
    if constexpr (kEncoding == Encoding::kWide) {
      I halves[2];
      Dot::widen_bytes(x, halves[0], halves[1]);
      store_bytes(to_ + 2 * at, halves[0]);
      store_bytes(to_ + 2 * at + kBytes, halves[1]);
    } else {
      store_bytes(to_ + at, kEncoding == Encoding::kSigned ? x ^ ~0x7F7F7F7F : x);
    }
  }

  uint8_t* to_;
  I fill_;
};

template <Encoding kEncoding>
void stage(const Window& window, const Staging& staging, uint8_t* to) {
  Writer<kEncoding> writer(to, staging.fill);
  const Index size = window.line_size();
  const Index padded_size = staging.width * window.channels;
  const Index margin = window.x.before * window.channels;
  const Index top = staging.first_line - window.y.before;
  const Index above = clamped(-top, 0, staging.lines);
  const Index inside = clamped(window.y.length - top - above, 0, staging.lines - above);
  const LineRing& image = staging.image;
  writer.fill(above * padded_size);
  for (Index line = top + above, end = line + inside; line < end;) {
    const Index slot = image.slot(line);
    // Without padding at their ends, the lines up to the end of the ring go as one.
    const Index lines = size == padded_size ? lesser(end - line, image.capacity - slot) : 1;
    writer.fill(margin);
    writer.copy(static_cast<const uint8_t*>(image.data) + slot * size, lines * size);
    writer.fill(padded_size - size - margin);
    line += lines;
  }
  writer.fill((staging.lines - above - inside) * padded_size);
  // A window's last quad may reach past the end. What it reads there cancels out, but only if it is
  // in the range of a byte.
  if constexpr (kEncoding == Encoding::kWide) writer.fill(1);
}

}  // namespace

void stage_lines(const Window& window, const Staging& staging, uint8_t* to) {
  if constexpr (PairDot::kDepth == 2) {
    if (staging.encoding == Encoding::kWide) return stage<Encoding::kWide>(window, staging, to);
  }
  if (QuadDot::kShift != 0 && staging.encoding == Encoding::kSigned) {
    return stage<Encoding::kSigned>(window, staging, to);
  }
  stage<Encoding::kUnsigned>(window, staging, to);
}

}  // namespace edgeflow::EF_ISA
