#include "kernels/integer/elementwise.h"

#include "kernels/integer/byte_loops.h"

namespace edgeflow::EF_ISA {
namespace {

// One row of an operand, less its zero point.
class Row {
 public:
  EF_INLINE Row(const ByteRows& rows, Index row)
      : data_(rows.data + row * rows.row_step),
        zero_point_(rows.zero_point),
        repeats_(!rows.step) {}

  EF_INLINE F operator()(Index i, Index lanes) const {
    return to_float((repeats_ ? splat_int(*data_) : load_first_unsigned(data_ + i, lanes)) -
                    zero_point_);
  }

 private:
  const uint8_t* data_;
  int32_t zero_point_;
  bool repeats_;
};

void combine_rows(bool multiplies, const ByteRows a, const ByteRows b, ByteRange range, Index rows,
                  Index columns, uint8_t* out) {
  const Narrower narrow(range);
  const float a_scale = a.scale;
  const float b_scale = b.scale;
  for (Index row = 0; row < rows; ++row, out += columns) {
    const Row x(a, row);
    const Row y(b, row);
    if (multiplies) {
      make_bytes(out, columns, narrow, 0, [&](Index i, Index lanes) EF_LAMBDA {
        return nearest(x(i, lanes) * y(i, lanes) * a_scale);
      });
    } else {
      make_bytes(out, columns, narrow, 0, [&](Index i, Index lanes) EF_LAMBDA {
        return nearest(x(i, lanes) * a_scale + y(i, lanes) * b_scale);
      });
    }
  }
}

}  // namespace

void combine_bytes(bool multiplies, const ByteRows& a, const ByteRows& b, ByteRange range,
                   Index rows, Index columns, uint8_t* out) {
  // A short row that all rows share, such as a scale for each channel, is repeated into a long one.
  constexpr Index kLongRow = 1024;
  ByteRows first = a;
  ByteRows second = b;
  ByteRows& shared = b.row_step == 0 ? second : first;
  ByteRows& other = b.row_step == 0 ? first : second;
  const Index together = kLongRow / columns / 4 * 4;
  if (!tuning::kSpecializes || !together || rows < 4 * together || shared.row_step ||
      !shared.step || other.row_step != columns || !other.step) {
    return combine_rows(multiplies, a, b, range, rows, columns, out);
  }
  uint8_t repeated[tuning::kSpecializes ? kLongRow : 1];
  for (Index i = 0; i < together; ++i) std::memcpy(repeated + i * columns, shared.data, columns);
  shared.data = repeated;
  other.row_step = together * columns;
  combine_rows(multiplies, first, second, range, rows / together, other.row_step, out);
  const Index done = rows / together * other.row_step;
  other.data += done;
  combine_rows(multiplies, first, second, range, 1, rows * columns - done, out + done);
}

void look_up(const uint8_t* from, const uint8_t* table, Index count, uint8_t* out) {
  Index i = 0;
  for (; i + kBytes <= count; i += kBytes) {
    store_bytes(out + i, look_up_bytes(load_bytes(from + i), table));
  }
  for (; i < count; ++i) out[i] = table[from[i]];
}

void average_bytes(const ByteArea& area, const Averaging& averaging, Index count, Index channels,
                   uint8_t* out) {
  const auto taps = static_cast<uint32_t>(area.rows * area.columns);
  const I start = bits_as<I>(Unsigned{} - taps * static_cast<uint32_t>(averaging.zero_point));
  make_bytes(out, channels, Narrower(averaging.range), 0, [&](Index i, Index lanes) {
    I sum = start;
    for (Index row = 0; row < area.rows; ++row) {
      const uint8_t* from = area.corner + row * area.row_step + i;
      for (Index column = 0; column < area.columns; ++column) {
        sum = wrapping_add(sum, load_first_unsigned(from + column * area.column_step, lanes));
      }
    }
    return nearest_step(to_float(sum) * averaging.scale / static_cast<float>(count));
  });
}

}  // namespace edgeflow::EF_ISA
