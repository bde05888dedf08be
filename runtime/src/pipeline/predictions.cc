#include "pipeline/predictions.h"

#include <algorithm>
#include <cmath>

#include "model/labels.h"
#include "platform/cpu.h"

namespace edgeflow::pipeline {
namespace {

// The ten digits of an int32, and a zero.
constexpr Index kNumeralSize = 11;

const char* write_numeral(int32_t number, char* room) {
  char* first = room + kNumeralSize - 1;
  *first = 0;
  do {
    *--first = static_cast<char>('0' + number % 10);
    number /= 10;
  } while (number);
  return first;
}

bool ranks_before(const ef_prediction& a, const ef_prediction& b) {
  if (a.score > b.score) return true;
  if (a.score < b.score) return false;
  if (std::isnan(a.score) != std::isnan(b.score)) return std::isnan(b.score);
  return a.index < b.index;
}

}  // namespace

Status Predictions::make_room(Index count) {
  EF_TRY(list_.reserve(heap_, capped_product(count, sizeof(ef_prediction))));
  return numerals_.reserve(heap_, capped_product(count, kNumeralSize));
}

void Predictions::add_labels(Index count, ef_result& result) {
  const Index labels = label_count(model_);
  for (Index i = 0; i < count; ++i) {
    const int32_t index = list()[i].index;
    list()[i].label = index < labels ? label_at(model_, index)
                                     : write_numeral(index, numerals_.data() + i * kNumeralSize);
  }
  result.predictions = list();
  result.prediction_count = static_cast<size_t>(count);
}

Status Predictions::rank(const Tensor& scores, ef_result& result) {
  const Index count = scores.count();
  if (const Index labels = label_count(model_); labels && labels != count) {
    return fail(EF_BAD_MODEL, "the model gave {} scores, but it has {} labels", count, labels);
  }
  EF_TRY(make_room(count));
  for (Index i = 0; i < count; ++i) {
    list()[i] = {nullptr, static_cast<int32_t>(i), scores.as<float>()[i], 0, 0, 0, 0};
  }
  const StandardFloatMode mode;
  std::sort(list(), list() + count, ranks_before);
  add_labels(count, result);
  return {};
}

Status Predictions::detect(const Tensor& classes, const Tensor& scores, const Tensor& boxes,
                           ef_result& result) {
  const Index count = classes.count();
  if (scores.count() != count || boxes.shape[0] != count) {
    return fail(EF_BAD_MODEL, "the model's pipeline gave {} classes, {} scores and {} boxes", count,
                scores.count(), boxes.shape[0]);
  }
  EF_TRY(make_room(count));
  for (Index i = 0; i < count; ++i) {
    const int32_t index = classes.as<int32_t>()[i];
    if (index < 0) return fail(EF_BAD_MODEL, "the model's pipeline gave the class {}", index);
    const float* box = boxes.as<float>() + 4 * i;
    list()[i] = {nullptr, index, scores.as<float>()[i], box[0], box[1], box[2], box[3]};
  }
  add_labels(count, result);
  return {};
}

}  // namespace edgeflow::pipeline
