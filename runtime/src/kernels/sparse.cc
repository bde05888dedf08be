#include "kernels/sparse.h"

#include "kernels/cheap_activations.h"
#include "kernels/row_cursor.h"
#include "platform/cpu.h"
#include "simd/lanes.h"

namespace edgeflow::EF_ISA {
namespace {

constexpr int kPanelVectors = kPanelWidth / kWidth;

// The sums of one row in some neighbouring panels.
template <int kPanels>
struct RowSums {
  static constexpr int kVectors = kPanels * kPanelVectors;

  // Null stands for zeros.
  EF_INLINE explicit RowSums(const float* from) {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) at[v] = from ? load(from + v * kWidth) : zero();
  }
  // `weights` points at one row of the first panel.
  EF_INLINE void add(F x, const float* weights, Index panel_step) {
    EF_UNROLL for (int panel = 0; panel < kPanels; ++panel, weights += panel_step) {
      // Left to itself, GCC keeps each vector's offset apart, and runs out of registers.
      asm("" : "+r"(weights));
      EF_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        F& sum = at[panel * kPanelVectors + v];
        sum = fma(x, load(weights + v * kWidth), sum);
      }
    }
  }
  EF_INLINE void store_to(float* to) const {
    EF_UNROLL for (int v = 0; v < kVectors; ++v) store(to + v * kWidth, at[v]);
  }
  // Applies what it can of the epilogue, which starts at this row and these columns.
  EF_INLINE void finish(const Epilogue& epilogue) {
    if (epilogue.residual) {
      EF_UNROLL for (int v = 0; v < kVectors; ++v) at[v] += load(epilogue.residual + v * kWidth);
    }
    activate_registers(epilogue.activation, at);
  }

  F at[kVectors];
};

EF_INLINE Index run_offset(const LeftRows& left, Index run) {
  return left.offsets ? left.offsets[run] : 0;
}

EF_INLINE const float* row_at(const LeftRows& left, Index row) {
  const float* start[1];
  RowCursor(left, row).take(1, start);
  return start[0];
}

// The weights of a strip's block of this depth stay in the L1 cache while the rows pass them.
constexpr int kMostPanels = tuning::kSparseVectors / kPanelVectors;
constexpr Index kDepthBlock = kMostPanels > 6 ? 48 : 64;
// So many rows share each block of weights, if the places of their nonzeros fit on the stack.
constexpr Index kMostRows = 112;
constexpr Index kFewestRows = 16;
constexpr Index kMostMasks = 4096;

// Where skipping zeros pays.
struct Limits {
  int fewest_panels;  // narrower strips wait on their sums
  int most_percent;   // of the left operand that is not zero
};
constexpr Limits kUsualLimits = {kMostPanels * 2 / 3, tuning::kSparsePercent};
// If the core halves its vectors, the dense product is slower, but finding the nonzeros is not.
constexpr Limits kHalvedLimits = {4, 65};
constexpr bool kMayBeHalved = kWidth == 16;
constexpr int kFewestPanels = (kMayBeHalved ? kHalvedLimits : kUsualLimits).fewest_panels;

EF_INLINE Limits limits_of_core() {
  return kMayBeHalved && halves_wide_vectors() ? kHalvedLimits : kUsualLimits;
}

EF_INLINE Index depth_blocks(const LeftRows& left) {
  return left.runs * divide_up(left.length, kDepthBlock);
}

// Bit k is set where row[k] is not zero. It is a template so that only a set that uses it must have
// `nonzero_lanes`.
template <typename Vector = F>
EF_INLINE uint64_t nonzero_places(const float* row, Index count) {
  uint64_t places = 0;
  if constexpr (kMostPanels > 0) {
    const auto mark = [&](Index i, auto lanes)
                          EF_LAMBDA { places |= nonzero_lanes(Vector(lanes.load(row + i))) << i; };
    if (count == kDepthBlock) {
      EF_UNROLL for (Index i = 0; i < kDepthBlock; i += kWidth) mark(i, AllLanes{});
    } else {
      each_vector(count, mark);
    }
  }
  return places;
}

// Writes the places of each block of a row's depth, `step` apart.
[[maybe_unused]] EF_INLINE void mark_nonzeros(const LeftRows& left, const float* row,
                                              uint64_t* masks, Index step) {
  for (Index run = 0; run < left.runs; ++run) {
    for (Index start = 0; start < left.length; start += kDepthBlock, masks += step) {
      *masks = nonzero_places(row + run_offset(left, run) + start,
                              lesser(left.length - start, kDepthBlock));
    }
  }
}

[[maybe_unused]] EF_INLINE bool any_lane(F x) { return fold_halves<kWidth>(x, Sum{}) != 0; }

// Some rows, and the columns from `column` on.
struct Strip {
  const MatrixProduct& product;
  const float* const* rows;
  // The nonzero places, as [block of the depth][row].
  const uint64_t* masks;
  Index first_row;
  Index row_count;
  Index column;
};

template <Index kLines>
EF_INLINE void fetch_lines(const float* first) {
  EF_UNROLL for (Index i = 0; i < kLines; ++i) __builtin_prefetch(first + i * kPanelWidth);
}

// Reading them all also brings them into the L1 cache.
template <int kPanels>
EF_INLINE bool are_finite(const float* weights, Index panel_step, Index depth) {
  RowSums<kPanels> zeros(nullptr);
  for (Index k = 0; k < depth; ++k) zeros.add(zero(), weights + k * kPanelWidth, panel_step);
  F total = zero();
  EF_UNROLL for (const F sum : zeros.at) total += sum;
  return !any_lane(total);
}

// Passes the rows over a block of weights, which goes with their elements from `offset` on.
// `next` is the block to fetch meanwhile. Gives false if a finished sum is -0.
template <int kPanels>
[[gnu::noinline]] bool pass_rows(const Strip& strip, const uint64_t* masks, Index offset,
                                 const float* weights, const float* next, bool starts,
                                 bool finishes) {
  const MatrixProduct& product = strip.product;
  const Index panel_step = product.right.panel_step;
  const Index out_step = product.out_step;
  const Index fetched_rows = divide_up(kDepthBlock, strip.row_count);
  const float* const next_end = next + kDepthBlock * kPanelWidth;
  Epilogue epilogue = product.epilogue.from(strip.first_row, strip.column, out_step);
  float* out = product.out + strip.first_row * out_step + strip.column;
  I least_bits = {};
  for (Index r = 0; r < strip.row_count; ++r, out += out_step) {
    const float* row = strip.rows[r] + offset;
    for (Index k = 0; k < fetched_rows && next < next_end; ++k, next += kPanelWidth) {
      EF_UNROLL for (int p = 0; p < kPanels; ++p) __builtin_prefetch(next + p * panel_step, 0, 2);
    }
    fetch_lines<kDepthBlock / kPanelWidth>(strip.rows[lesser(r + 3, strip.row_count - 1)] + offset);
    fetch_lines<kPanels>(out + 2 * out_step);

    RowSums<kPanels> sums(starts ? epilogue.bias : out);
    for (uint64_t places = masks[r]; places; places &= places - 1) {
      const Index k = static_cast<unsigned>(__builtin_ctzll(places));
      sums.add(splat(row[k]), weights + k * kPanelWidth, panel_step);
    }
    if (finishes) {
      // The bits of -0 are those of the least integer.
      EF_UNROLL for (const F sum : sums.at) {
        least_bits = bits_as<I>(sum) < least_bits ? bits_as<I>(sum) : least_bits;
      }
      sums.finish(epilogue);
      if (epilogue.residual) {
        epilogue.residual += out_step;
        fetch_lines<kPanels>(epilogue.residual + out_step);
      }
    }
    sums.store_to(out);
  }
  return !any_lane(least_bits == kSignBit ? splat(1.0F) : zero());
}

// Gives false if the results may differ from the dense product's.
template <int kPanels>
bool multiply_strip(const Strip& strip, Index panels) {
  if constexpr (kPanels > kFewestPanels) {
    if (panels < kPanels) return multiply_strip<kPanels - 1>(strip, panels);
  }
  const LeftRows& left = strip.product.left;
  const RightPanels& right = strip.product.right;
  const float* const first = right.data + strip.column / kPanelWidth * right.panel_step;
  const float* weights = first;
  const uint64_t* masks = strip.masks;
  for (Index run = 0; run < left.runs; ++run) {
    for (Index start = 0; start < left.length; start += kDepthBlock) {
      const Index depth = lesser(left.length - start, kDepthBlock);
      const bool finishes = run + 1 == left.runs && start + depth == left.length;
      const float* next =
          finishes ? first + kPanels * right.panel_step : weights + depth * kPanelWidth;
      if (!are_finite<kPanels>(weights, right.panel_step, depth) ||
          !pass_rows<kPanels>(strip, masks, run_offset(left, run) + start, weights, next,
                              weights == first, finishes)) {
        return false;
      }
      weights = next;
      masks += strip.row_count;
    }
  }
  return true;
}

}  // namespace

Index multiply_lone_row(const MatrixProduct& product, Index row, Index first_column,
                        Index end_column) {
  // Eight chains hide the latency of a multiply-add.
  constexpr int kPanels = divide_up(8, kPanelVectors);
  constexpr Index kColumns = kPanels * kPanelWidth;
  const LeftRows& left = product.left;
  const RightPanels& right = product.right;
  const float* const start = row_at(left, row);
  Index column = first_column;
  for (; column + kColumns <= end_column; column += kColumns) {
    const Epilogue epilogue = product.epilogue.from(row, column, product.out_step);
    const float* weights = right.data + column / kPanelWidth * right.panel_step;
    RowSums<kPanels> sums(epilogue.bias);
    for (Index run = 0; run < left.runs; ++run) {
      const float* x = start + run_offset(left, run);
      for (Index k = 0; k < left.length; ++k, weights += right.row_step) {
        sums.add(splat(x[k * left.depth_step]), weights, right.panel_step);
      }
    }
    sums.finish(epilogue);
    sums.store_to(product.out + row * product.out_step + column);
  }
  if (!applies_in_registers(product.epilogue.activation)) {
    float* out = product.out + row * product.out_step + first_column;
    activate(product.epilogue.activation, out, out, 1, column - first_column, 0);
  }
  return column;
}

bool is_sparse(const MatrixProduct& product, Index first_row, Index end_row, Index columns) {
  constexpr Index kSampledRows = 8;
  const LeftRows& left = product.left;
  const Index rows = end_row - first_row;
  if (kMostPanels == 0 || rows < kFewestRows || columns < kFewestPanels * kPanelWidth ||
      left.length < kDepthBlock || depth_blocks(left) * kFewestRows > kMostMasks ||
      left.depth_step != 1 || product.right.row_step != kPanelWidth ||
      product.epilogue.residual == product.out) {
    return false;
  }
  const Limits limits = limits_of_core();
  if (columns < limits.fewest_panels * kPanelWidth) return false;
  Index nonzero = 0;
  for (Index i = 0; i < kSampledRows; ++i) {
    const float* row = row_at(left, first_row + (2 * i + 1) * rows / (2 * kSampledRows));
    const Index offset =
        run_offset(left, left.runs / 2) + i * (left.length - kDepthBlock) / kSampledRows;
    nonzero += __builtin_popcountll(nonzero_places(row + offset, kDepthBlock));
    // Most operands have no zeros at all, and two rows tell that.
    if (i == 1 && nonzero == 2 * kDepthBlock) return false;
  }
  return 100 * nonzero <= limits.most_percent * kSampledRows * kDepthBlock;
}

void multiply_sparse(const MatrixProduct& product, Index first_row, Index end_row,
                     Index first_column, Index end_column, decltype(&multiply) dense) {
  if constexpr (kMostPanels > 0) {
    const Index most_rows = lesser(kMostRows, kMostMasks / depth_blocks(product.left));
    const Index block = divide_up(end_row - first_row, divide_up(end_row - first_row, most_rows));
    const Index fewest_panels = limits_of_core().fewest_panels;
    const float* rows[kMostRows];
    uint64_t masks[kMostMasks];
    for (Index row = first_row; row < end_row; row += block) {
      const Index count = lesser(end_row - row, block);
      RowCursor(product.left, row).take(count, rows);
      for (Index r = 0; r < count; ++r) mark_nonzeros(product.left, rows[r], masks + r, count);
      Index column = first_column;
      while (end_column - column >= fewest_panels * kPanelWidth) {
        // The panels are shared evenly among the fewest strips.
        const Index left = (end_column - column) / kPanelWidth;
        const Index panels = greater(divide_up(left, divide_up(left, kMostPanels)), fewest_panels);
        const Index end = column + panels * kPanelWidth;
        if (!multiply_strip<kMostPanels>({product, rows, masks, row, count, column}, panels)) {
          dense(product, row, row + count, column, end);
        } else if (!applies_in_registers(product.epilogue.activation)) {
          float* out = product.out + row * product.out_step + column;
          activate(product.epilogue.activation, out, out, count, end - column, product.out_step);
        }
        column = end;
      }
      dense(product, row, row + count, column, end_column);
    }
  }
}

}  // namespace edgeflow::EF_ISA
