#include <cstring>

#include "platform/cpu.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#if defined(__clang__)
// Clang counts the instruction as a feature of its own.
#define EF_CRC_TARGET __attribute__((target("sse4.2,crc32")))
#else
#define EF_CRC_TARGET __attribute__((target("sse4.2")))
#endif
#elif defined(__aarch64__)
#define EF_CRC_TARGET
#elif defined(__wasm__) || defined(__linux__)
#define EF_CRC_BY_WORDS  // its table is too large for a microcontroller
#endif

namespace edgeflow {
namespace {

// Polynomials over GF(2) have their bits reversed: the top bit is the constant term.
constexpr uint32_t kPolynomial = 0x82F63B78;

constexpr uint32_t times_x(uint32_t a) { return (a >> 1) ^ ((a & 1) ? kPolynomial : 0); }

struct ByteTable {
  uint32_t entries[256] = {};
  constexpr ByteTable() {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      entries[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) entries[byte] = times_x(entries[byte]);
    }
  }
};
constexpr ByteTable kBytes;

#if defined(EF_CRC_TARGET)
constexpr uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a; a <<= 1, b = times_x(b)) product ^= (a >> 31) ? b : 0;
  return product;
}

// The instruction has a latency of three, so several streams run side by side and are then joined.
constexpr int kStreams = 6;
constexpr int kStreamBitsLog = 15;
constexpr size_t kStreamBytes = size_t{1} << (kStreamBitsLog - 3);

constexpr uint32_t x_to_stream_length() {
  uint32_t power = 0x40000000;
  for (int i = 0; i < kStreamBitsLog; ++i) power = multiply(power, power);
  return power;
}

// Multiplies by x to the length of a stream, a byte of the factor at a time.
struct ShiftTable {
  uint32_t entries[4][256] = {};
  constexpr ShiftTable() {
    const uint32_t shift = x_to_stream_length();
    for (int place = 0; place < 4; ++place) {
      for (uint32_t byte = 0; byte < 256; ++byte) {
        entries[place][byte] = multiply(byte << (8 * place), shift);
      }
    }
  }
  uint32_t apply(uint32_t a) const {
    return entries[0][a & 255] ^ entries[1][(a >> 8) & 255] ^ entries[2][(a >> 16) & 255] ^
           entries[3][a >> 24];
  }
};
constexpr ShiftTable kShift;

EF_CRC_TARGET inline uint64_t step(uint64_t crc, const uint8_t* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
#if defined(__x86_64__)
  return _mm_crc32_u64(crc, word);
#else
  asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  return crc;
#endif
}

// Takes the whole words, and leaves `bytes` and `size` at the rest.
EF_CRC_TARGET uint32_t over_words(uint32_t crc, const uint8_t*& bytes, size_t& size) {
  constexpr size_t kBlock = kStreams * kStreamBytes;
  for (; size >= kBlock; bytes += kBlock, size -= kBlock) {
    uint64_t streams[kStreams] = {crc};
    for (size_t at = 0; at < kStreamBytes; at += 8) {
#pragma GCC unroll 6
      for (int i = 0; i < kStreams; ++i)
        streams[i] = step(streams[i], bytes + i * kStreamBytes + at);
      __builtin_prefetch(bytes + kBlock + at * kStreams);
    }
    crc = 0;
    for (const uint64_t stream : streams) crc = kShift.apply(crc) ^ static_cast<uint32_t>(stream);
  }
  for (; size >= 8; bytes += 8, size -= 8) crc = static_cast<uint32_t>(step(crc, bytes));
  return crc;
}
#elif defined(EF_CRC_BY_WORDS)
// Entry [n][byte] is the remainder of that byte followed by n zeros.
struct WordTable {
  uint32_t entries[8][256] = {};
  constexpr WordTable() {
    for (int byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& place : entries) place[byte] = crc = (crc >> 8) ^ kBytes.entries[crc & 255];
    }
  }
};
constexpr WordTable kWords;
constexpr size_t kPieceBytes = 4096;

// A call for each piece, since a browser switches to optimized code only between calls.
__attribute__((noinline)) uint32_t over_piece(uint32_t crc, const uint8_t* bytes) {
  for (size_t at = 0; at < kPieceBytes; at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + at, sizeof(word));
    word ^= crc;
    crc = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= kWords.entries[7 - i][(word >> (8 * i)) & 255];
  }
  return crc;
}
#endif

}  // namespace

uint32_t crc32c(const void* data, size_t size, Features features) {
  return extend_crc32c(0, data, size, features);
}

uint32_t extend_crc32c(uint32_t crc, const void* data, size_t size,
                       [[maybe_unused]] Features features) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  crc = ~crc;
#if defined(EF_CRC_TARGET)
  if (features & (feature::kSse42 | feature::kArmCrc32)) crc = over_words(crc, bytes, size);
#elif defined(EF_CRC_BY_WORDS)
  for (; size >= kPieceBytes; bytes += kPieceBytes, size -= kPieceBytes) {
    crc = over_piece(crc, bytes);
  }
#endif
  for (size_t i = 0; i < size; ++i) crc = (crc >> 8) ^ kBytes.entries[(crc ^ bytes[i]) & 255];
  return ~crc;
}

}  // namespace edgeflow
