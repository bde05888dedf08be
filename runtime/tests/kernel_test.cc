// Holds kernels of the instruction set in use to plain loops, at every size around their tiles.
#include <cmath>
#include <vector>

#include "guarded.h"
#include "kernels/instruction_sets.h"

namespace edgeflow {
namespace {

#if defined(_WIN32)
// MinGW's fmaf rounds twice, so this is the processor's own instruction.
__attribute__((target("fma"))) float reference_fma(float a, float b, float c) {
  return __builtin_fmaf(a, b, c);
}
#else
float reference_fma(float a, float b, float c) { return std::fma(a, b, c); }
#endif

void check_product(const Kernels& kernels, Index rows, Index depth, Index columns, Random& random) {
  const Guarded<float> left(rows * depth, random);
  const Guarded<float> right(depth * columns, random);
  const Guarded<float> bias(columns, random);
  const Guarded<float> residual(rows * columns, random);
  const Guarded<float> panels(depth * round_up(columns, kPanelWidth));
  const Guarded<float> out(rows * columns);
  const bool transposed = random.below(2);
  kernels.pack_panels(right.begin(), columns, 1, depth, columns, panels.begin());
  MatrixProduct product;
  product.left.data = left.begin();
  product.left.row_step = transposed ? 1 : depth;
  product.left.depth_step = transposed ? rows : 1;
  product.left.length = depth;
  product.right = packed_panels(panels.begin(), depth);
  product.out = out.begin();
  product.out_step = columns;
  product.epilogue.bias = bias.begin();
  product.epilogue.residual = residual.begin();
  kernels.multiply(product, 0, rows, 0, columns);

  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      float sum = bias[column];
      for (Index k = 0; k < depth; ++k) {
        const float x = left[transposed ? k * rows + row : row * depth + k];
        sum = reference_fma(x, right[k * columns + column], sum);
      }
      const Index at = row * columns + column;
      CHECK(same_bits(out[at], sum + residual[at]), "(%td, %td) of %td x %td x %td\n", row, column,
            rows, depth, columns);
    }
  }
}

void a_product_is_one_chain_of_multiply_adds(const Kernels& kernels) {
  Random random(0);
  for (Index rows = 1; rows <= 26; ++rows) {
    for (Index columns = 1; columns <= 82; columns += columns < 18 ? 1 : 1 + rows % 3) {
      check_product(kernels, rows, 1 + static_cast<Index>(random.below(13)), columns, random);
    }
  }
  for (const Index depth : {511, 512, 513, 1100}) check_product(kernels, 7, depth, 19, random);
}

uint32_t crc32c_bit_by_bit(const uint8_t* bytes, size_t size) {
  uint32_t crc = ~uint32_t{0};
  for (size_t i = 0; i < size; ++i) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78 : 0);
  }
  return ~crc;
}

void the_checksum_is_crc32c() {
  CHECK(crc32c("123456789", 9) == 0xE3069283);
  Random random(0);
  for (const Index size : {0, 1, 7, 8, 9, 24575, 24576, 24577, 100003}) {
    const Guarded<uint8_t> bytes(size);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.bits());
    const uint32_t wanted = crc32c_bit_by_bit(bytes.begin(), size);
    for (const Features features : {feature::kNone, cpu_features()}) {
      CHECK(crc32c(bytes.begin(), size, features) == wanted, "%td\n", size);
    }
  }
}

}  // namespace
}  // namespace edgeflow

int main() {
  edgeflow::Kernels kernels;
  CHECK(edgeflow::choose_kernels(kernels).ok());
  edgeflow::a_product_is_one_chain_of_multiply_adds(kernels);
  edgeflow::the_checksum_is_crc32c();
  std::puts(kernels.instruction_set);
}
