#include "pipeline/pipeline.h"

#include "model/labels.h"
#include "pipeline/media.h"

namespace edgeflow::pipeline {
namespace {

// By ef_medium.
constexpr const char* kMediumNames[] = {"nothing", "an image", "text", "sound"};

}  // namespace

Status Pipeline::create() {
  EF_TRY(check_labels(runner_.model()));
  EF_TRY(read_pipeline_table(runner_.model(), table_));
  if (table_.medium == EF_NO_MEDIUM) {
    return fail(EF_BAD_MODEL,
                "the model has no pipeline, so it only takes and gives tensors; run it with an "
                "interpreter, or convert it again with the steps of its task");
  }
  EF_TRY(runner_.interpreter().create());
  return table_.medium == EF_TEXT || table_.answer == EF_TRANSCRIPT ? create_text() : Status{};
}

Status Pipeline::begin(ef_medium medium) {
  EF_REQUIRE(medium == table_.medium, "this model takes {}, not {}", kMediumNames[table_.medium],
             kMediumNames[medium]);
  runner_.begin_task();
  return {};
}

Status Pipeline::run_image(const ef_image& image, ef_result& result) {
  EF_TRY(begin(EF_IMAGE));
  Tensor pixels;
  EF_TRY(as_rgb(image, heap_, input_, pixels));
  return answer({pixels}, result);
}

#if defined(EF_HAS_TEXT)

Status Pipeline::create_text() {
  if (table_.answer == EF_TRANSCRIPT) return transcriber_.create(table_.signature);
  Span<uint8_t> tables;
  EF_TRY(find_text_tables(runner_.model(), tables));
  return encoder_.create(tables);
}

Status Pipeline::run_text(Span<char> text, ef_result& result) {
  EF_TRY(begin(EF_TEXT));
  text::Tokens ids;
  Index dropped = 0;
  EF_TRY(encoder_.encode(text, ids, dropped));
  result.read_tokens = static_cast<size_t>(ids.size);
  result.dropped_tokens = static_cast<size_t>(dropped);
  return answer({tensor_over(ids.data, EF_INT32, {ids.size})}, result);
}

#else

Status Pipeline::create_text() {
  return fail(EF_BAD_MODEL, "the model's pipeline needs a build of the runtime with EDGEFLOW_TEXT");
}

// No pipeline of this build takes text, so `begin` refuses it.
Status Pipeline::run_text(Span<char> /*text*/, ef_result& /*result*/) { return begin(EF_TEXT); }

#endif

Status Pipeline::run_audio(const ef_audio& audio, ef_result& result) {
  EF_TRY(begin(EF_AUDIO));
  EF_REQUIRE(!audio.language || table_.answer == EF_TRANSCRIPT,
             "this model does not transcribe, so it takes no language");
  Span<float> samples;
  EF_TRY(as_mono(audio, heap_, input_, samples));
#if defined(EF_HAS_TEXT)
  if (table_.answer == EF_TRANSCRIPT) {
    return transcriber_.transcribe({samples, audio.sample_rate}, audio.language, result);
  }
#endif
  return answer({tensor_over(samples.data, EF_FLOAT32, {samples.size}),
                 tensor_over(&audio.sample_rate, EF_INT32, {})},
                result);
}

// For every answer but a transcript.
Status Pipeline::answer(std::initializer_list<Tensor> inputs, ef_result& result) {
  EF_TRY(runner_.run(table_.signature, inputs));
  // Loading checked the ports, but only a run shows what the graph gives.
  const Array<Port>& ports = runner_.model().signatures[table_.signature].outputs;
  for (Index i = 0; i < ports.size(); ++i) {
    const Tensor& output = runner_.output(i);
    if (fits_port(output, ports[i])) continue;
    return fail(EF_BAD_MODEL, "the model's pipeline gave {}{} for \"{}\", which must be {}{}",
                name_of(output.type), output.shape, ports[i].name, name_of(ports[i].type),
                ports[i].shape);
  }
  if (table_.answer == EF_DETECTIONS) {
    return predictions_.detect(runner_.output(DetectionOutput::kClasses),
                               runner_.output(DetectionOutput::kScores),
                               runner_.output(DetectionOutput::kBoxes), result);
  }
  const Tensor& values = runner_.output(0);
  result.values = values.as<float>();
  result.value_count = static_cast<size_t>(values.count());
  result.rank = values.shape.rank;
  for (int axis = 0; axis < values.shape.rank; ++axis) result.shape[axis] = values.shape[axis];
  return table_.answer == EF_CLASSES ? predictions_.rank(values, result) : Status{};
}

}  // namespace edgeflow::pipeline
