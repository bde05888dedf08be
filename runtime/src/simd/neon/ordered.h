// Single instructions that stay in the order in which they are written, for kernels/neon/.
//
// Compilers keep volatile assembly statements in order, but still choose their registers. In the
// text, %0 is the first operand, %q0 the whole of that vector and %d0 its low half. "w" asks for a
// vector register, "r" for an integer one, "i" or "I" for a constant and "Q" for a place in memory.
// "=" marks an operand that is written, and "+" one that is also read.
//
// Vectors are of type I whatever they hold, since GCC copies a register to change its type.
#pragma once

#include "simd/integer.h"

namespace edgeflow::EF_ISA::ordered {

// The same pointer or number, but the compiler forgets what it knew of it. So it does not work out
// addresses from it, or load through it, before a loop that needs the registers.
template <typename T>
EF_INLINE T forgotten(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// The loads below spell out their addresses, since compilers would add instructions to form them.
// So a compiler does not know what they read. A fence goes before and after a run of them, and no
// store is moved across it.
EF_INLINE void fence() { asm volatile("" : : : "memory"); }

EF_INLINE I load(const void* from, Index offset = 0) {
  I x;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(x) : "r"(from), "rI"(offset));
  return x;
}
EF_INLINE void store(void* to, I x) {
  asm volatile("st1 {%1.16b}, %0" : "=Q"(*static_cast<I*>(to)) : "w"(x));
}

// These load eight bytes.
EF_INLINE I load_low_half(const void* from, Index offset) {
  I x;
  asm volatile("ldr %d0, [%1, %2]" : "=w"(x) : "r"(from), "rI"(offset));
  return x;
}
EF_INLINE void load_high_half(I& x, const void* from) {
  asm volatile("ld1 {%0.d}[1], [%1]" : "+w"(x) : "r"(from));
}
EF_INLINE uint64_t load_integer(const void* from, Index offset) {
  uint64_t x = 0;
  asm volatile("ldr %0, [%1, %2]" : "=r"(x) : "r"(from), "rI"(offset));
  return x;
}
EF_INLINE void set_high_half(I& x, uint64_t half) {
  asm volatile("ins %0.d[1], %1" : "+w"(x) : "r"(half));
}

// Adds to a pointer, in bytes, or to a number.
template <typename T>
EF_INLINE void advance(T& value, Index amount) {
  asm volatile("add %0, %0, %1" : "+r"(value) : "rI"(amount));
}

EF_INLINE void count_down(Index& count) { asm volatile("sub %0, %0, 1" : "+r"(count)); }

// Adds each lane of `weights` times lane kLane of `left`. For float sums, the lanes are floats.
template <int kLane>
EF_INLINE void add_times_lane(F& sum, I weights, I left) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(left), "i"(kLane));
}
// For integer sums, each lane is four signed bytes, and their dot product is added.
template <int kLane>
EF_INLINE void add_times_lane(I& sum, I weights, I left) {
  asm volatile(EF_ALLOW_DOT "sdot %0.4s, %1.16b, %2.4b[%3]"
               : "+w"(sum)
               : "w"(weights), "w"(left), "i"(kLane));
}

// The same for int16s: the low four of `weights`, or the high four, times int16 kLane of `left`.
// This instruction can take a lane only from the first 16 registers, which "x" asks for.
template <bool kHigh, int kLane>
EF_INLINE void add_shorts_times_lane(I& sum, I weights, I left) {
  if constexpr (kHigh) {
    asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(left), "i"(kLane));
  } else {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(left), "i"(kLane));
  }
}

// These multiply each lane by its own: floats, and fours of signed bytes.
EF_INLINE void add_float_products(I& sum, I a, I b) {
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
}
EF_INLINE void add_dots(I& sum, I a, I b) {
  asm volatile(EF_ALLOW_DOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
}

// Defines a function of two vectors. `lanes` is their number and size: bytes, halves or singles.
#define EF_ORDERED(name, instruction, lanes)                                                       \
  EF_INLINE I name(I a, I b) {                                                                     \
    I x;                                                                                           \
    asm volatile(instruction " %0." lanes ", %1." lanes ", %2." lanes : "=w"(x) : "w"(a), "w"(b)); \
    return x;                                                                                      \
  }
EF_ORDERED(add_floats, "fadd", "4s")
EF_ORDERED(multiply_floats, "fmul", "4s")
EF_ORDERED(add_shorts, "add", "8h")
EF_ORDERED(exclusive_or, "eor", "16b")
EF_ORDERED(greater_bytes, "umax", "16b")
EF_ORDERED(lesser_bytes, "umin", "16b")
EF_ORDERED(zip_low_bytes, "zip1", "16b")
EF_ORDERED(zip_high_bytes, "zip2", "16b")
EF_ORDERED(zip_low_shorts, "zip1", "8h")
EF_ORDERED(zip_high_shorts, "zip2", "8h")
EF_ORDERED(even_shorts, "uzp1", "8h")
#undef EF_ORDERED

// Saturate eight int16s to unsigned bytes, in one half of a vector.
EF_INLINE I saturate_to_low_half(I shorts) {
  I x;
  asm volatile("sqxtun %0.8b, %1.8h" : "=w"(x) : "w"(shorts));
  return x;
}
EF_INLINE void saturate_to_high_half(I& x, I shorts) {
  asm volatile("sqxtun2 %0.16b, %1.8h" : "+w"(x) : "w"(shorts));
}

}  // namespace edgeflow::EF_ISA::ordered
