// The inner loops for Helium, whose vectors have 16 bytes. dsp.h says what each part does.
//
// Helium's float instructions take a denormal as 0, whatever the processor's mode. That changes no
// byte here, because each float that they compute is rounded to a whole number, and is one term or
// the sum of two. A term is a number below 2^32 in size, times a scale of at most 2^14. The number
// is whole, or is a whole number plus a bias, and a denormal bias is lost in any such sum but 0.
//
//  - So flushing changes a term only if the number, the scale or the term is denormal. Then the
//  term
//    is below 2^-94 in size, with flushing and without. Alone, it rounds to 0 both ways.
//  - Added to a term of at least 1/4 in size, it is far below half of that one's last bit, so the
//    float sum is that term both ways.
//  - Added to a smaller term, it gives a sum below 1/2 in size, which rounds to 0 both ways.
//
// Whatever divides, or gives floats as its result, uses the scalar instructions. They keep
// denormals.
#pragma once

#include <arm_mve.h>

#include "kernels/cortex_m/scalars.h"

namespace edgeflow::cortex_m {

constexpr int kLanes = 4;
using Ints = int32x4_t;
using Floats = float32x4_t;

EF_INLINE Floats to_float(Ints x) { return vcvtq_f32_s32(x); }
EF_INLINE Ints nearest(Floats x) { return vcvtnq_s32_f32(x); }
EF_INLINE Ints wrapping_add(Ints a, Ints b) { return vaddq_s32(a, b); }
EF_INLINE Ints clamp_ints(Ints x, int32_t low, int32_t high) {
  return vminq_s32(vmaxq_s32(x, vdupq_n_s32(low)), vdupq_n_s32(high));
}

class Rounder {
 public:
  EF_INLINE explicit Rounder(ByteRange range)
      : zero_point_(range.zero_point), low_(range.low), high_(range.high) {}

  EF_INLINE Ints operator()(Floats x) const {
    return clamp_ints(vqaddq_n_s32(nearest(x), zero_point_), low_, high_);
  }

 private:
  int32_t zero_point_;
  int32_t low_;
  int32_t high_;
};

struct WholeVector {
  static EF_INLINE Ints load(const uint8_t* from) {
    return vreinterpretq_s32_u32(vldrbq_u32(from));
  }
  static EF_INLINE Ints load(const int32_t* from) { return vldrwq_s32(from); }
  static EF_INLINE Floats load(const float* from) { return vldrwq_f32(from); }
  static EF_INLINE void store(uint8_t* to, Ints rounded) {
    vstrbq_u32(to, vreinterpretq_u32_s32(rounded));
  }
};

class PartialVector {
 public:
  EF_INLINE explicit PartialVector(Index count) : mask_(vctp32q(count)) {}

  EF_INLINE Ints load(const uint8_t* from) const {
    return vreinterpretq_s32_u32(vldrbq_z_u32(from, mask_));
  }
  EF_INLINE Ints load(const int32_t* from) const { return vldrwq_z_s32(from, mask_); }
  EF_INLINE Floats load(const float* from) const { return vldrwq_z_f32(from, mask_); }
  EF_INLINE void store(uint8_t* to, Ints rounded) const {
    vstrbq_p_u32(to, vreinterpretq_u32_s32(rounded), mask_);
  }

 private:
  mve_pred16_t mask_;
};

using PackedBytes = uint8x16_t;

EF_INLINE PackedBytes load_packed(const uint8_t* from, Index count) {
  return vldrbq_z_u8(from, vctp8q(count));
}
EF_INLINE void store_packed(uint8_t* to, PackedBytes bytes, Index count) {
  vstrbq_p_u8(to, bytes, vctp8q(count));
}
EF_INLINE PackedBytes repeat_byte(uint8_t byte) { return vdupq_n_u8(byte); }
EF_INLINE PackedBytes larger_bytes(PackedBytes a, PackedBytes b) { return vmaxq_u8(a, b); }

constexpr int kTileRows = 4;

// VMLADAVA multiplies two vectors of bytes, and adds all 16 products to a register. So a column's
// next four quads are gathered from the panel into one vector, and the rows are first copied to the
// product's scratch, as [four quads][row][quad].
//
// Both vectors must be unsigned, so the weights have 128 added. Each sum starts from -128 times the
// sum of its row, which takes that out again.
template <int kRows>
class Rows {
 public:
  EF_INLINE Rows(const IntegerProduct& product, Index row)
      : copies_(reinterpret_cast<uint32_t*>(product.scratch)), quads_(product.quads) {
    EF_UNROLL for (int r = 0; r < kRows; ++r) {
      const uint8_t* from = product.left + product.row_offsets[row + r];
      starts_[r] = -128U * copy_row(from, product.quad_offsets, copies_ + 4 * r);
    }
  }

  [[gnu::noinline]] void multiply(const Panel panel, int32_t (&sums)[kRows][kPanelWidth]) const {
    const uint32x4_t quad_offsets = vmulq_n_u32(vidupq_n_u32(0, 1), panel.quad_step);
    const uint8x16_t top_bits = vdupq_n_u8(0x80);
    for (Index column = 0; column < panel.columns; ++column) {
      uint32_t totals[kRows];
      EF_UNROLL for (int r = 0; r < kRows; ++r) totals[r] = starts_[r];
      add_column(panel.weights + 4 * column, quad_offsets, 4 * panel.quad_step, top_bits, totals);
      EF_UNROLL for (int r = 0; r < kRows; ++r) sums[r][column] = static_cast<int32_t>(totals[r]);
    }
  }

 private:
  // Gives the sum of the row's bytes.
  [[gnu::noinline]] uint32_t copy_row(const uint8_t* from, const int32_t* offsets,
                                      uint32_t* to) const {
    uint32_t total = 0;
    Index left = quads_;
    for (; left >= 4; left -= 4, offsets += 4, to += 4 * kRows) {
      // Four quads that lie side by side are one vector.
      if (offsets[1] == offsets[0] + 4 && offsets[2] == offsets[0] + 8 &&
          offsets[3] == offsets[0] + 12) {
        vstrbq_u8(reinterpret_cast<uint8_t*>(to), vldrbq_u8(from + offsets[0]));
      } else {
        EF_UNROLL for (int q = 0; q < 4; ++q) to[q] = load_word(from + offsets[q]);
      }
      total = vaddvaq_u8(total, vldrbq_u8(reinterpret_cast<uint8_t*>(to)));
    }
    for (Index q = 0; q < left; ++q) {
      to[q] = load_word(from + offsets[q]);
      total = __usada8(to[q], 0, total);
    }
    return total;
  }

  // In a loop from DLSTP to LETP, the last turn leaves out the quads that are past the end. GCC
  // does not make such loops itself. "Te" asks for an even register, which VMLADAVA needs.
  EF_INLINE void add_column(const int8_t* column, uint32x4_t quad_offsets, Index step,
                            uint8x16_t top_bits, uint32_t (&totals)[kRows]) const {
    const uint32_t* copies = copies_;
    uint8x16_t weights, x;
    if constexpr (kRows == 1) {
      asm("   dlstp.32 lr, %[quads]\n"
          "1: vldrw.u32 %q[weights], [%[column], %q[quad_offsets]]\n"
          "   veor %q[weights], %q[weights], %q[top_bits]\n"
          "   vldrb.u8 %q[x], [%[copies]], #16\n"
          "   vmladava.u8 %[total], %q[x], %q[weights]\n"
          "   add %[column], %[step]\n"
          "   letp lr, 1b\n"
          : [total] "+Te"(totals[0]), [column] "+r"(column), [copies] "+r"(copies),
            [weights] "=&w"(weights), [x] "=&w"(x)
          : [quads] "r"(quads_), [step] "r"(step), [quad_offsets] "w"(quad_offsets),
            [top_bits] "w"(top_bits)
          : "lr", "memory");
    } else {
      // Loads and arithmetic alternate, because the core overlaps the two.
      asm("   dlstp.32 lr, %[quads]\n"
          "1: vldrw.u32 %q[weights], [%[column], %q[quad_offsets]]\n"
          "   veor %q[weights], %q[weights], %q[top_bits]\n"
          "   vldrb.u8 %q[x], [%[copies]], #16\n"
          "   vmladava.u8 %[total0], %q[x], %q[weights]\n"
          "   vldrb.u8 %q[x], [%[copies]], #16\n"
          "   vmladava.u8 %[total1], %q[x], %q[weights]\n"
          "   vldrb.u8 %q[x], [%[copies]], #16\n"
          "   vmladava.u8 %[total2], %q[x], %q[weights]\n"
          "   vldrb.u8 %q[x], [%[copies]], #16\n"
          "   vmladava.u8 %[total3], %q[x], %q[weights]\n"
          "   add %[column], %[step]\n"
          "   letp lr, 1b\n"
          : [total0] "+Te"(totals[0]), [total1] "+Te"(totals[1]), [total2] "+Te"(totals[2]),
            [total3] "+Te"(totals[3]), [column] "+r"(column), [copies] "+r"(copies),
            [weights] "=&w"(weights), [x] "=&w"(x)
          : [quads] "r"(quads_), [step] "r"(step), [quad_offsets] "w"(quad_offsets),
            [top_bits] "w"(top_bits)
          : "lr", "memory");
    }
  }

  uint32_t* copies_;
  Index quads_;
  uint32_t starts_[kRows];
};

// Each lane is a channel, and a tap's weights serve several windows.
class TapTable {
 public:
  static constexpr int kWindows = kWindowsAtOnce;

  EF_INLINE TapTable(const IntegerDepthwise& depthwise, Index channel)
      : taps_(depthwise.window.taps()) {
    const int8_t* zero_points = depthwise.weight_zero_points;
    const Ints shifts = zero_points ? vldrbq_s32(zero_points + channel) : Ints{};
    Ints totals = {};
    each_tap(depthwise, channel, [&](Index tap, Index offset, const int8_t* weights) EF_LAMBDA {
      offsets_[tap] = offset;
      weights_[tap] = vldrbq_s32(weights) - shifts;
      totals += weights_[tap];
    });
    starts_ = vmulq_n_s32(totals, -depthwise.zero_point);
  }

  EF_INLINE void sum(const uint8_t* corner, Index step, Ints (&sums)[kWindows][1]) const {
    EF_UNROLL for (auto& window : sums) window[0] = starts_;
    for (Index tap = 0; tap < taps_; ++tap) {
      const uint8_t* from = corner + offsets_[tap];
      EF_UNROLL for (int i = 0; i < kWindows; ++i) {
        sums[i][0] += WholeVector::load(from + i * step) * weights_[tap];
      }
    }
  }

 private:
  Ints weights_[kMostTabledTaps];
  Ints starts_;
  Index offsets_[kMostTabledTaps];
  Index taps_;
};

}  // namespace edgeflow::cortex_m
