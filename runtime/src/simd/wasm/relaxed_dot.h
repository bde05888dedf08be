// QuadDot by relaxed SIMD's dot product of bytes. See simd/integer.h.
//
// Its result is defined only where the second operand is from 0 to 127. Beyond that, an engine may
// read the operand as signed or as unsigned, and may saturate each pair's sum, but it must always
// do the same. So it is tried once, on the extremes, and used only in a way that proved exact.
#pragma once

namespace edgeflow::EF_ISA {

enum class RelaxedDot : uint8_t {
  kSigned,              // Arm's dot product
  kUnsigned,            // x86 with VNNI
  kUnsignedSaturating,  // any other x86
  kUnknown,
};

inline RelaxedDot try_relaxed_dot() {
  // Volatile, so that it is the engine that computes this and not the compiler.
  const volatile v128_t weights = wasm_i8x16_make(127, 127, 127, 127, -128, -127, -128, -127, -128,
                                                  -128, -128, -128, 127, -127, 127, -127);
  const volatile v128_t activations =
      wasm_u8x16_make(255, 255, 255, 255, 128, 128, 128, 128, 255, 255, 255, 255, 255, 0, 255, 0);
  const I sums = I(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(weights, activations, v128_t{}));
  const auto are = [&](I expected) { return wasm_i32x4_all_true(v128_t(sums == expected)); };
  if (are(I{4 * 127 * -1, 2 * -255 * -128, 4 * -128 * -1, 2 * 127 * -1}))
    return RelaxedDot::kSigned;
  if (are(I{4 * 127 * 255, 2 * -255 * 128, 4 * -128 * 255, 2 * 127 * 255})) {
    return RelaxedDot::kUnsigned;
  }
  if (are(I{2 * INT16_MAX, 2 * -255 * 128, 2 * INT16_MIN, 2 * 127 * 255})) {
    return RelaxedDot::kUnsignedSaturating;
  }
  return RelaxedDot::kUnknown;
}

// Set when the module is initialized, before it has any other thread.
inline const RelaxedDot kRelaxedDot = try_relaxed_dot();

struct QuadDot {
  using Sum = I;
  static constexpr int kDepth = 4;
  static inline const int kShift = kRelaxedDot == RelaxedDot::kSigned ? 128 : 0;
  // It may: `largest_exact_pair` tells.
  static constexpr bool kSaturates = true;
  static constexpr bool kAlwaysAvailable = false;
  static constexpr bool kSuitsDepthwise = false;
  static constexpr int kMostVectors = 2;
  static constexpr int rows_for(int /*vectors*/) { return 4; }

  static EF_INLINE bool available() { return kRelaxedDot != RelaxedDot::kUnknown; }
  static EF_INLINE Sum start(I x) { return x; }
  static EF_INLINE I total(Sum sum) { return sum; }
  static EF_INLINE Sum add(Sum sum, I left, I right) {
    return I(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(v128_t(right), v128_t(left), v128_t(sum)));
  }
};

// Two products of -128 and -128 overflow an int16. On Arm, V8's first compiler lets them wrap and
// its second does not, so the trial leaves that case out and no weights with it are let through.
EF_INLINE int largest_exact_pair(QuadDot /*dot*/) {
  if (kRelaxedDot == RelaxedDot::kUnsigned) return 256;
  return kRelaxedDot == RelaxedDot::kSigned ? 255 : 128;
}

// Nibbles fit seven bits, so this is exact in every engine.
EF_INLINE I add_nibbles(I partial, I nibbles, I activations) {
  const v128_t pairs = wasm_i16x8_relaxed_dot_i8x16_i7x16(v128_t(activations), v128_t(nibbles));
  return I(wasm_i16x8_add(v128_t(partial), pairs));
}

}  // namespace edgeflow::EF_ISA
