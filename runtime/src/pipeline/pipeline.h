// Does a model's whole task, from pixels, text or sound to the answer. The arithmetic is in the
// model's own graph. edgeflow.h says what each call does.
#pragma once

#include "model/pipeline_table.h"
#include "pipeline/predictions.h"
#include "pipeline/runner.h"
#include "pipeline/speech/transcriber.h"
#include "text/encoder.h"

namespace edgeflow::pipeline {

class Pipeline {
 public:
  Pipeline(const Model& model, Heap& heap, int threads)
      : heap_(heap), runner_(model, heap, threads), predictions_(model, heap) {}

  Status create();
  Runner& runner() { return runner_; }

  Status run_image(const ef_image& image, ef_result& result);
  Status run_text(Span<char> text, ef_result& result);
  Status run_audio(const ef_audio& audio, ef_result& result);

 private:
  Status create_text();
  Status begin(ef_medium medium);
  Status answer(std::initializer_list<Tensor> inputs, ef_result& result);

  Heap& heap_;
  PipelineTable table_;
  Runner runner_;
  Predictions predictions_;
  // Pixels or sound that had to be converted.
  Buffer input_;
#if defined(EF_HAS_TEXT)
  text::Encoder encoder_{heap_};
  Transcriber transcriber_{runner_, heap_};
#endif
};

}  // namespace edgeflow::pipeline
