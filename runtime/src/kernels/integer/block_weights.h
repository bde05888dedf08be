// How the product in blocks.h reads its weights, a group at a time, and multiplies them.
#pragma once

#include <type_traits>

#include "kernels/integer/block_parameters.h"
#include "kernels/integer/blocks.h"

namespace edgeflow::EF_ISA {

constexpr int kGroupQuads = kGroupSize / 4;
// Flipping these bits turns signed bytes into unsigned ones that are 128 more, and back.
constexpr auto kByteSigns = static_cast<int32_t>(0x80808080);

// The ways to multiply a vector of weights by four signed activations. A partial sum begins as
// `start`, is added to once for each quad of a group, and ends as `total`. One of those two adds
// the group's correction.

// For unsigned weights of four bits, which every processor can multiply exactly.
struct NibbleDot {
  static constexpr int kBits = 4;
  static constexpr bool kSigned = false;
  static EF_INLINE I start(int32_t /*correction*/) { return I{}; }
  static EF_INLINE I add(I partial, I weights, RepeatedWord x) {
    return add_nibbles(partial, weights, x);
  }
  static EF_INLINE I total(I partial, int32_t correction) {
    return nibble_total(partial) + correction;
  }
};

// For whole bytes, where QuadDot is exact. They are unsigned, unless it is signed on both sides.
template <typename Quads>
struct ByteDot {
  static constexpr int kBits = 8;
  static constexpr bool kSigned = Quads::kShift != 0;
  static EF_INLINE I start(int32_t correction) { return splat_int(correction); }
  static EF_INLINE I add(I partial, I weights, RepeatedWord x) {
    if constexpr (kSigned)
      return Quads::add(partial, x, weights);
    else
      return Quads::add(partial, weights, x);
  }
  static EF_INLINE I total(I partial, int32_t /*correction*/) { return partial; }
};

// Gives use(dot) with the fastest way that this processor has.
template <typename Use>
EF_INLINE auto with_best_dot(const Use& use) {
  using Best =
      std::conditional_t<QuadDot::kDepth == 4 && !QuadDot::kSaturates, ByteDot<QuadDot>, NibbleDot>;
  if constexpr (!QuadDot::kAlwaysAvailable) {
    if (!QuadDot::available()) return use(NibbleDot{});
  }
  return use(Best{});
}

// A weight with more bits than the dot takes is multiplied in two planes: its low nibble, and then
// its high one.
template <typename Dot>
constexpr int planes_for(int bits) {
  return bits > Dot::kBits ? 2 : 1;
}

// Each plane has sums of its own, so a tile of several rows is half as wide with two.
constexpr int tile_vectors(int planes) { return divide_up(tuning::kBlockVectors, planes); }

// Both kinds of strip below are kVectors vectors of columns, and a place in their depth.

// The weights where the file has them.
template <typename Dot, int kBits, int kVectorCount>
class PackedStrip {
 public:
  static constexpr int kVectors = kVectorCount;
  static constexpr int kPlanes = planes_for<Dot>(kBits);

  // Vectors beyond the last column repeat the one before them.
  EF_INLINE PackedStrip(const CompressedWeights& weights, Index column) : weights_(weights) {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      columns_[v] = Columns(weights, column);
      data_[v] = columns_[v].data();
      steps_[v] = kBits == 4 ? kQuadBytes : 4 * panel_width(column, weights.columns);
      if (column + kWidth < weights.columns) column += kWidth;
    }
  }

  EF_INLINE I quad(int vector, int plane, int quad) const {
    constexpr int32_t kLowNibbles = 0x0F0F0F0F;
    if constexpr (kBits == 4) return line(vector, quad / 2) >> (quad % 2 * 4) & kLowNibbles;
    if constexpr (Dot::kSigned) return line(vector, quad);
    const I bytes = line(vector, quad) ^ kByteSigns;
    return kPlanes == 1 ? bytes : bytes >> (4 * plane) & kLowNibbles;
  }
  EF_INLINE F scale(int vector) const { return columns_[vector].scale(weights_, block_); }
  EF_INLINE F zero_point(int vector) const {
    return columns_[vector].zero_point(weights_, block_) - (kBits == 4 ? 8.0F : 0.0F);
  }

  // Called for each group, this keeps the weights arriving from memory.
  EF_INLINE void fetch_ahead() const {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (!prefetches_vector(v)) continue;
      EF_UNROLL for (int i = 0; i < kLines; ++i) {
        prefetch<kFirstLevel>(data_[v], kBytesAhead + i * kQuadBytes);
      }
    }
  }
  EF_INLINE void next_group() {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) data_[v] += kLines * step(v);
    used_ += kGroupSize;
    if (used_ < weights_.block) return;
    used_ = 0;
    ++block_;
  }

 private:
  // More than the memory delivers during the latency of one access.
  static constexpr Index kBytesAhead = 8192;
  // The lines of a panel that hold one group.
  static constexpr int kLines = kGroupQuads * kBits / 8;

  EF_INLINE Index step(int vector) const { return kBits == 4 ? kQuadBytes : steps_[vector]; }
  EF_INLINE I line(int vector, int i) const { return load_bytes(data_[vector] + i * step(vector)); }

  const CompressedWeights& weights_;
  Columns columns_[kVectors];
  const uint8_t* data_[kVectors];
  Index steps_[kVectors];
  Index block_ = 0;
  // The rows of that block which lie before the present group.
  Index used_ = 0;
};

// A copy that is ready to be multiplied, for many rows to share.
template <int kPlaneCount>
class UnpackedStrip {
 public:
  static constexpr int kPlanes = kPlaneCount;
  static constexpr int kRows = tuning::kBlockRows;
  static constexpr int kVectors = tile_vectors(kPlanes);

  struct GroupWeights {
    I quads[kPlanes][kGroupQuads][kVectors];
    F scales[kVectors];
    F zero_points[kVectors];
  };

  EF_INLINE explicit UnpackedStrip(const GroupWeights* groups) : group_(groups) {}

  template <typename Packed>
  static void unpack(const CompressedWeights& weights, Index column, GroupWeights* to) {
    Packed packed(weights, column);
    for (const GroupWeights* end = to + weights.depth / kGroupSize; to < end; ++to) {
      packed.fetch_ahead();
      EF_UNROLL for (int v = 0; v < kVectors; ++v) {
        EF_UNROLL for (int quad = 0; quad < kGroupQuads; ++quad) {
          EF_UNROLL for (int plane = 0; plane < kPlanes; ++plane) {
            to->quads[plane][quad][v] = packed.quad(v, plane, quad);
          }
        }
        to->scales[v] = packed.scale(v);
        if (weights.zero_points) to->zero_points[v] = packed.zero_point(v);
      }
      packed.next_group();
    }
  }

  EF_INLINE I quad(int vector, int plane, int quad) const {
    return group_->quads[plane][quad][vector];
  }
  EF_INLINE F scale(int vector) const { return group_->scales[vector]; }
  EF_INLINE F zero_point(int vector) const { return group_->zero_points[vector]; }
  EF_INLINE void next_group() { ++group_; }

 private:
  const GroupWeights* group_;
};

}  // namespace edgeflow::EF_ISA
