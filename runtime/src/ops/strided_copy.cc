#include "ops/strided_copy.h"

#include <cstring>

#include "kernels/movement.h"

namespace edgeflow {
namespace {

template <size_t kSize>
void copy_elements(const char* from, const Loops<2>& loops, char* to, Index rows, Index columns) {
  constexpr Index kBytes = kSize;
  // With few columns, as when an image's three planes are interleaved, the rows go inside.
  const int inner = loops.rank - (columns <= 4 && rows > columns ? 2 : 1);
  const int outer = 2 * loops.rank - 3 - inner;
  if (inner < outer) std::swap(rows, columns);
  const Index from_step = loops.steps[0][inner] * kBytes;
  const Index to_step = loops.steps[1][inner] * kBytes;
  for (Index row = 0; row < rows; ++row) {
    const char* source = from + row * loops.steps[0][outer] * kBytes;
    char* target = to + row * loops.steps[1][outer] * kBytes;
    for (Index i = 0; i < columns; ++i)
      std::memcpy(target + i * to_step, source + i * from_step, kSize);
  }
}

}  // namespace

void copy_rows(const Kernels& kernels, const void* from, Index from_step, void* to, Index to_step,
               Index rows, Index bytes) {
  const uintptr_t places = reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to);
  if (rows > 1 && (places | static_cast<uintptr_t>(from_step | to_step | bytes)) % 4 == 0) {
    kernels.copy_words(static_cast<const float*>(from), from_step / 4, static_cast<float*>(to),
                       to_step / 4, rows, bytes / 4);
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    copy_bytes(static_cast<char*>(to) + row * to_step,
               static_cast<const char*>(from) + row * from_step, bytes);
  }
}

void plain_steps(const Shape& shape, Index* steps) {
  for (int axis = 0; axis < shape.rank; ++axis) steps[axis] = shape.product(axis + 1, shape.rank);
}

void StridedCopy::plan(const Shape& shape, Index element_size, const Index* from_steps,
                       const Index* to_steps) {
  element_size_ = element_size;
  count_ = shape.count();
  const Index* given[] = {from_steps, to_steps};
  for (int t = 0; t < 2; ++t) {
    plain_steps(shape, loops_.steps[t]);
    if (given[t]) copy_bytes(loops_.steps[t], given[t], shape.rank * Index{sizeof(Index)});
  }
  loops_.merge(shape);
  const auto exchange = [this](int a, int b) {
    std::swap(loops_.sizes[a], loops_.sizes[b]);
    for (auto& steps : loops_.steps) std::swap(steps[a], steps[b]);
  };
  // For a transpose, the loop along which the source is contiguous becomes the rows.
  const int rows = loops_.rank - 2;
  for (int axis = 0; axis < rows && loops_.column_step(0) > 1; ++axis) {
    if (loops_.steps[0][axis] != 1) continue;
    exchange(axis, rows);
    break;
  }
  // Tiny blocks, as a pixel shuffle has, cost more to find than to copy. The last long loop is
  // better as the columns, whatever its steps.
  constexpr Index kTinyBlock = 16;
  for (int axis = rows - 1; axis >= 0 && loops_.rows() * loops_.columns() <= kTinyBlock; --axis) {
    if (loops_.sizes[axis] > kTinyBlock) exchange(axis, rows + 1);
  }
}

void StridedCopy::copy_block(const Kernels& kernels, const char* from, char* to, Index rows,
                             Index columns) const {
  const Index size = element_size_;
  const Index from_rows = loops_.row_step(0);
  const Index to_rows = loops_.row_step(1);
  const Index from_step = loops_.column_step(0);
  const bool dense = loops_.column_step(1) == 1;
  const auto* words = reinterpret_cast<const float*>(from);
  if (dense && from_step == 1) {
    copy_rows(kernels, from, from_rows * size, to, to_rows * size, rows, columns * size);
  } else if (dense && size == 4 && from_step == 0) {
    kernels.repeat_words(words, from_rows, reinterpret_cast<float*>(to), to_rows, rows, columns);
  } else if (dense && size == 4 && from_rows == 1 && rows > 1) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the source has them the other way.
    kernels.transpose_words(words, from_step, reinterpret_cast<float*>(to), to_rows, columns, rows);
  } else if (dense && size == 1 && from_step == 0) {
    for (Index row = 0; row < rows; ++row)
      std::memset(to + row * to_rows, from[row * from_rows], columns);
  } else {
    const auto copy = size == 1   ? copy_elements<1>
                      : size == 2 ? copy_elements<2>
                      : size == 4 ? copy_elements<4>
                                  : copy_elements<8>;
    copy(from, loops_, to, rows, columns);
  }
}

void StridedCopy::run(const Op& op, const void* from, void* to) const {
  // A transpose is only fast on several rows at once.
  const bool transposes = loops_.row_step(0) == 1 && loops_.column_step(0) > 1;
  const Index grain = transposes ? loops_.columns() * lesser(loops_.rows(), 16) : 256;
  op.parallel(divide_up(count_, grain), [&](Index begin, Index end, int /*thread*/) {
    loops_.each_block(
        begin * grain, lesser(end * grain, count_),
        [&](const Index* offsets, Index /*first*/, Index rows, Index columns) {
          copy_block(op.kernels(), static_cast<const char*>(from) + offsets[0] * element_size_,
                     static_cast<char*>(to) + offsets[1] * element_size_, rows, columns);
        });
  });
}

}  // namespace edgeflow
