// Turns a signature's scores and boxes into a list of labelled predictions.
#pragma once

#include "model/model.h"

namespace edgeflow::pipeline {

// Each call sets `result`'s predictions, which are valid until the next.
class Predictions {
 public:
  Predictions(const Model& model, Heap& heap) : model_(model), heap_(heap) {}

  // Best first. Equal scores keep their order, and NaN comes last.
  Status rank(const Tensor& scores, ef_result& result);
  Status detect(const Tensor& classes, const Tensor& scores, const Tensor& boxes,
                ef_result& result);

 private:
  Status make_room(Index count);
  ef_prediction* list() const { return reinterpret_cast<ef_prediction*>(list_.data()); }
  void add_labels(Index count, ef_result& result);

  const Model& model_;
  Heap& heap_;
  Buffer list_;
  // For each prediction, room for its class's number as text.
  Buffer numerals_;
};

}  // namespace edgeflow::pipeline
