// The inner loop of a product's tile for the Cortex-A53 and A55, which issue instructions in order.
//
// Such a core waits whenever the next instruction is not ready, so the order decides the speed. In
// both loops every sum gets the same multiply-adds in the same order as in the plain one, and any
// core can run either.
//
// A tile is up to six rows by four vectors. A step along the depth multiplies one 32-bit word of
// each row by four vectors of weights, and a round of the loop is two steps. So one register holds
// a round's words of two rows: the upper row's in lanes 0 and 1, and the lower's in lanes 2 and 3.
#pragma once

#include "kernels/integer/unrolled.h"
#include "platform/cores.h"
#include "simd/neon/ordered.h"

namespace edgeflow::EF_ISA {

// Smaller tiles occur only at the edges of a product, and keep the compiler's loop.
constexpr bool has_in_order_loop(int rows, int vectors) { return rows >= 5 && vectors == 4; }

// The one of two functions that suits this thread's core, or null for another kind of core.
template <typename Function>
Function* for_recent_core(Function* cortex_a53, Function* cortex_a55) {
  const CoreKind core = recent_core_kind();
  if (core == CoreKind::kOther) return nullptr;
  return core == CoreKind::kCortexA53 ? cortex_a53 : cortex_a55;
}

template <int kRows>
struct TileOperands {
  const char* rows[kRows];
  const char* weights;
  // The bytes from one step's weights to the next's.
  Index weight_step;

  // An odd last row is paired with itself.
  EF_INLINE const char* upper(int pair) const { return rows[2 * pair]; }
  EF_INLINE const char* lower(int pair) const { return rows[lesser(2 * pair + 1, kRows - 1)]; }
};

template <int kRows, int kStep, int kRow, int kVector, typename Sum>
EF_INLINE void add_one_product(const I (&left)[3], const I (&weights)[4], Sum (&sums)[kRows * 4]) {
  if constexpr (kRow < kRows) {
    constexpr int kLane = kRow % 2 * 2 + kStep;
    ordered::add_times_lane<kLane>(sums[kRow * 4 + kVector], weights[kVector], left[kRow / 2]);
  }
}

// A Cortex-A53 cannot load a vector while it multiplies. So a step's loads are all together, the
// earliest needed first, with the integer arithmetic beside them; then it multiplies without a gap.
template <int kRows>
EF_INLINE void run_cortex_a53_loop(const TileOperands<kRows>& tile, Index rounds,
                                   F (&sums)[kRows * 4]) {
  constexpr Index kRoundBytes = 8;
  // Each step's weights have a pointer, which moves on during the other's loads.
  const char* first = tile.weights;
  const char* second = tile.weights;
  ordered::advance(second, -tile.weight_step);
  const Index round_step = 2 * tile.weight_step;
  const char* lower[3] = {tile.lower(0), tile.lower(1), tile.lower(2)};
  I left[3];
  I weights[4];
  const auto multiply = [&](auto which) EF_LAMBDA {
    unrolled<kRows * 4>([&](auto i) EF_LAMBDA {
      constexpr int kSum = decltype(i)::value;
      add_one_product<kRows, decltype(which)::value, kSum / 4, kSum % 4>(left, weights, sums);
    });
  };
  Index offset = 0;
  // All of a round but the multiplications of its second step.
  const auto begin_round = [&]() EF_LAMBDA {
    left[0] = ordered::load_low_half(tile.upper(0), offset);
    ordered::advance(second, round_step);
    left[1] = ordered::load_low_half(tile.upper(1), offset);
    left[2] = ordered::load_low_half(tile.upper(2), offset);
    ordered::advance(offset, kRoundBytes);
    weights[0] = ordered::load(first);
    EF_UNROLL for (int pair = 0; pair < 2; ++pair) {
      ordered::load_high_half(left[pair], lower[pair]);
      ordered::advance(lower[pair], kRoundBytes);
      weights[pair + 1] = ordered::load(first, (pair + 1) * kBytes);
    }
    weights[3] = ordered::load(first, 3 * kBytes);
    ordered::load_high_half(left[2], lower[2]);
    multiply(std::integral_constant<int, 0>{});
    weights[0] = ordered::load(second);
    ordered::count_down(rounds);
    weights[1] = ordered::load(second, kBytes);
    ordered::advance(first, round_step);
    weights[2] = ordered::load(second, 2 * kBytes);
    ordered::advance(lower[2], kRoundBytes);
    weights[3] = ordered::load(second, 3 * kBytes);
  };
  // The loop's branch goes where the core is waiting for the weights anyway.
  ordered::fence();
  begin_round();
  while (rounds != 0) {
    multiply(std::integral_constant<int, 1>{});
    begin_round();
  }
  multiply(std::integral_constant<int, 1>{});
  ordered::fence();
}

// A Cortex-A55 can load eight bytes beside each multiplication, but not 16. So each vector arrives
// in halves, the second by way of an integer register, well before its use. A round is cut into 12
// slots, which each multiply two rows by two vectors:
//
//   slot      0  1  2    3  4  5    6  7  8    9 10 11
//   step      first      first      second     second
//   weights   0 and 1    2 and 3    0 and 1    2 and 3
//   rows      01 23 45   01 23 45   01 23 45   01 23 45
//
// A register is loaded again once its last slot has passed, and its halves are joined in the next.
template <int kRows, typename Sum>
class CortexA55Rounds {
 public:
  EF_INLINE CortexA55Rounds(const TileOperands<kRows>& tile, Sum (&sums)[kRows * 4])
      : tile_(tile), step_(tile.weights), sums_(sums) {}

  // Runs at least one round. Each call of next_offset() gives the byte in each row where the words
  // of one more round are.
  template <typename Offsets>
  EF_INLINE void run(Index rounds, const Offsets& next_offset) {
    offset_ = next_offset();
    ordered::fence();
    unrolled<kSlots - kFirstAhead>([&](auto i) EF_LAMBDA {
      constexpr int kSlot = kFirstAhead + decltype(i)::value;
      if constexpr (kSlot > kFirstAhead) join<kSlot - 1>();
      load_high<kSlot>();
      load_low<kSlot>();
    });
    Index more = rounds - 1;
    while (more != 0) {
      unrolled<kSlots>([&](auto slot) EF_LAMBDA {
        run_slot<decltype(slot)::value, true>();
        if (slot == 2) offset_ = ordered::forgotten(next_offset());
        if (slot == 5) ordered::count_down(more);
      });
    }
    unrolled<kSlots>([&](auto slot) EF_LAMBDA { run_slot<decltype(slot)::value, false>(); });
    ordered::fence();
  }

 private:
  static constexpr int kSlots = 12;
  // From this slot on, the loads are for the next round.
  static constexpr int kFirstAhead = 9;
  static constexpr int kNone = -1;
  // The vector of weights, and the pair of rows, that each slot loads.
  static constexpr int kWeightsLoaded[kSlots] = {2, 3, kNone, 0, 1, kNone,
                                                 2, 3, kNone, 0, 1, kNone};
  static constexpr int pair_loaded(int slot) {
    return slot == 0 ? 2 : slot >= 10 ? slot - 10 : kNone;
  }

  template <int kSlot, bool kHasNext>
  EF_INLINE void run_slot() {
    constexpr bool kLoads = kHasNext || kSlot < kFirstAhead;
    if constexpr (kHasNext || kSlot <= kFirstAhead) join<(kSlot + kSlots - 1) % kSlots>();
    multiply<kSlot, 0>();
    if constexpr (kLoads) load_high<kSlot>();
    multiply<kSlot, 1>();
    if constexpr (kLoads) load_low<kSlot>();
    multiply<kSlot, 2>();
    if constexpr (kWeightsLoaded[kSlot] == 3) ordered::advance(step_, tile_.weight_step);
    multiply<kSlot, 3>();
  }

  // One of a slot's four multiplications.
  template <int kSlot, int kWhich>
  EF_INLINE void multiply() {
    constexpr int kRow = kSlot % 3 * 2 + kWhich % 2;
    constexpr int kVector = kSlot / 3 % 2 * 2 + kWhich / 2;
    add_one_product<kRows, kSlot / 6, kRow, kVector>(left_, weights_, sums_);
  }

  template <int kSlot>
  EF_INLINE void load_low() {
    if constexpr (constexpr int kVector = kWeightsLoaded[kSlot]; kVector != kNone) {
      weights_[kVector] = ordered::load_low_half(step_, kVector * kBytes);
    }
    if constexpr (constexpr int kPair = pair_loaded(kSlot); kPair != kNone) {
      left_[kPair] = ordered::load_low_half(tile_.upper(kPair), offset_);
    }
  }
  template <int kSlot>
  EF_INLINE void load_high() {
    if constexpr (constexpr int kVector = kWeightsLoaded[kSlot]; kVector != kNone) {
      high_weights_ = ordered::load_integer(step_, kVector * kBytes + kBytes / 2);
    }
    if constexpr (constexpr int kPair = pair_loaded(kSlot); kPair != kNone) {
      high_left_ = ordered::load_integer(tile_.lower(kPair), offset_);
    }
  }
  template <int kSlot>
  EF_INLINE void join() {
    if constexpr (constexpr int kVector = kWeightsLoaded[kSlot]; kVector != kNone) {
      ordered::set_high_half(weights_[kVector], high_weights_);
    }
    if constexpr (constexpr int kPair = pair_loaded(kSlot); kPair != kNone) {
      ordered::set_high_half(left_[kPair], high_left_);
    }
  }

  const TileOperands<kRows>& tile_;
  // Where the words and the weights that are loaded next lie.
  Index offset_ = 0;
  const char* step_;
  I left_[3] = {};
  I weights_[4] = {};
  // The halves that wait to be joined.
  uint64_t high_left_ = 0;
  uint64_t high_weights_ = 0;
  Sum (&sums_)[kRows * 4];
};

// Adds the products of floats that lie side by side from row(r) on, for as many of `length` steps
// as make whole rounds. Gives the number of those steps.
template <CoreKind kCore, int kRows, typename Row>
EF_INLINE Index add_floats_in_order(const Row& row, const float* weights, Index weight_step,
                                    Index length, F (&sums)[kRows * 4]) {
  constexpr Index kFloat = sizeof(float);
  const Index rounds = length / 2;
  if (rounds <= 0) return 0;
  TileOperands<kRows> tile = {{}, reinterpret_cast<const char*>(weights), weight_step * kFloat};
  EF_UNROLL for (int r = 0; r < kRows; ++r) {
    tile.rows[r] = ordered::forgotten(reinterpret_cast<const char*>(row(r)));
  }
  if constexpr (kCore == CoreKind::kCortexA53) {
    run_cortex_a53_loop(tile, rounds, sums);
  } else {
    Index round = 0;
    CortexA55Rounds<kRows, F>(tile, sums).run(rounds, [&]() EF_LAMBDA {
      return round++ * 2 * kFloat;
    });
  }
  return 2 * rounds;
}

}  // namespace edgeflow::EF_ISA
