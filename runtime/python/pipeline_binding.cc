// Python's view of the pipelines of edgeflow.h. edgeflow_runtime.Pipeline wraps it: that converts
// the inputs, and lets one thread in at a time.
#include <algorithm>
#include <limits>

#include "long_call.h"
#include "model_binding.h"

namespace edgeflow::python {
namespace {

// `array` must be contiguous, and of this type and rank.
ef_tensor tensor_of(nb::handle array, ef_type type, int32_t rank, View& view) {
  ef_port port = {"", type, rank, {}, {}, 0, 0};
  std::fill_n(port.shape, rank, -1);
  ef_tensor tensor = {};
  if (!view.describe(array, port, 0, tensor)) raise_error(EF_BAD_INPUT, "the array is not plain");
  if (*std::max_element(tensor.shape, tensor.shape + rank) > std::numeric_limits<int32_t>::max()) {
    raise_error(EF_BAD_INPUT, "the array's size is over the limit");
  }
  return tensor;
}

class Pipeline : public LongCalls<Pipeline> {
 public:
  Pipeline(const Model& model, int32_t threads, size_t max_memory)
      : labels_(model.labels()), answer_(ef_model_answer(model.handle)) {
    check_status(ef_pipeline_create(model.handle, threads, nullptr, 0, &handle_));
    ef_pipeline_set_poll(handle_, &Pipeline::poll, this);
    ef_pipeline_limit_memory(handle_, max_memory);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { ef_pipeline_free(handle_); }

  // [height, width, channels]
  nb::tuple run_image(nb::handle array) {
    View view;
    const ef_tensor pixels = tensor_of(array, EF_UINT8, 3, view);
    const ef_image image = {
        static_cast<const uint8_t*>(pixels.data), static_cast<int32_t>(pixels.shape[1]),
        static_cast<int32_t>(pixels.shape[0]), static_cast<int32_t>(pixels.shape[2]), 0};
    ef_result result = {};
    call([&] { return ef_pipeline_run_image(handle_, &image, &result); });
    return fields_of(result);
  }

  nb::tuple run_text(const nb::bytes& bytes) {
    const ef_text text = {bytes.c_str(), bytes.size()};
    ef_result result = {};
    call([&] { return ef_pipeline_run_text(handle_, text.data, text.size, &result); });
    return fields_of(result);
  }

  // [frames, channels]
  nb::tuple run_audio(nb::handle array, int32_t sample_rate, nb::handle language) {
    View view;
    const ef_tensor samples = tensor_of(array, EF_FLOAT32, 2, view);
    const ef_audio audio = {static_cast<const float*>(samples.data),
                            static_cast<size_t>(samples.shape[0]),
                            static_cast<int32_t>(samples.shape[1]), sample_rate,
                            language.is_none() ? nullptr : nb::cast<nb::bytes>(language).c_str()};
    ef_result result = {};
    call([&] { return ef_pipeline_run_audio(handle_, &audio, &result); });
    return fields_of(result);
  }

  void cancel() { ef_pipeline_cancel(handle_); }
  size_t memory() const { return ef_pipeline_memory(handle_); }

 private:
  nb::tuple tuple_of(const ef_prediction& each) const {
    const auto index = static_cast<size_t>(each.index);
    const nb::object label = index < labels_.size() ? labels_[index] : str_of(each.label);
    if (answer_ != EF_DETECTIONS) return nb::make_tuple(label, each.score);
    return nb::make_tuple(label, each.score,
                          nb::make_tuple(each.left, each.top, each.right, each.bottom));
  }

  nb::tuple fields_of(const ef_result& result) {
    // Classes without labels are named by their numbers.
    while (answer_ == EF_CLASSES && labels_.size() < result.prediction_count) {
      labels_.append(nb::str(nb::int_(labels_.size())));
    }
    nb::list predictions;
    for (size_t i = 0; i < result.prediction_count; ++i) {
      predictions.append(tuple_of(result.predictions[i]));
    }
    // An answer without values has an empty vector of them.
    const bool has_values = answer_ == EF_CLASSES || answer_ == EF_VALUES;
    ef_tensor values = {EF_FLOAT32, has_values ? result.rank : 1, {}, result.values};
    std::copy_n(result.shape, result.rank, values.shape);
    return nb::make_tuple(predictions, array_of(values),
                          nb::str(result.text.data, result.text.size), result.read_tokens,
                          result.dropped_tokens, result.unfinished_windows);
  }

  // Made once, since a ranking names every class.
  nb::list labels_;
  ef_answer answer_;
  ef_pipeline* handle_ = nullptr;
};

}  // namespace

void bind_pipeline(nb::module_& module) {
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<const Model&, int32_t, size_t>(), nb::keep_alive<1, 2>())
      .def("run_image", &Pipeline::run_image)
      .def("run_text", &Pipeline::run_text)
      .def("run_audio", &Pipeline::run_audio, nb::arg(), nb::arg(), nb::arg().none())
      .def("cancel", &Pipeline::cancel)
      .def("memory", &Pipeline::memory);
}

}  // namespace edgeflow::python
