// The C interface: pipelines.
#include "api/handles.h"
#include "pipeline/pipeline.h"

using namespace edgeflow;  // NOLINT(google-build-using-namespace)

struct ef_pipeline {
  ef_pipeline(Heap& heap, const Model& model, int threads)
      : heap(heap), pipeline(model, heap, threads) {}

  Heap& heap;
  pipeline::Pipeline pipeline;
};

namespace {

PipelineTable table_of(const ef_model* model) {
  PipelineTable table;
  return model && read_pipeline_table(model->model, table).ok() ? table : PipelineTable{};
}

ef_result empty_result() {
  ef_result result = {};
  result.text.data = "";
  return result;
}

// A call that fails gives no part of an answer.
template <typename Run>
ef_status fill(ef_result& result, const Run& run) {
  result = empty_result();
  const Status status = run();
  if (!status.ok()) result = empty_result();
  return status.code;
}

}  // namespace

ef_medium ef_model_medium(const ef_model* model) { return table_of(model).medium; }

ef_answer ef_model_answer(const ef_model* model) { return table_of(model).answer; }

ef_status ef_pipeline_create(const ef_model* model, int32_t threads, void* memory,
                             size_t memory_size, ef_pipeline** pipeline) {
  EF_CHECK_POINTERS(model && pipeline);
  *pipeline = nullptr;
  int count = 0;
  EF_CHECK(choose_threads(threads, count));
  ef_pipeline* made = nullptr;
  EF_CHECK(create_handle(memory, memory_size, made, model->model, count));
  const Status status = made->pipeline.create();
  if (status.ok()) {
    *pipeline = made;
  } else {
    destroy_handle(made);
  }
  return status.code;
}

void ef_pipeline_free(ef_pipeline* pipeline) { destroy_handle(pipeline); }

ef_status ef_pipeline_run_image(ef_pipeline* pipeline, const ef_image* image, ef_result* result) {
  EF_CHECK_POINTERS(pipeline && image && result);
  return fill(*result, [&] { return pipeline->pipeline.run_image(*image, *result); });
}

ef_status ef_pipeline_run_text(ef_pipeline* pipeline, const char* text, size_t size,
                               ef_result* result) {
  EF_CHECK_POINTERS(pipeline && result);
  return fill(*result, [&] {
    Span<char> bytes;
    EF_TRY(import_span(text, size, bytes));
    return pipeline->pipeline.run_text(bytes, *result);
  });
}

ef_status ef_pipeline_run_audio(ef_pipeline* pipeline, const ef_audio* audio, ef_result* result) {
  EF_CHECK_POINTERS(pipeline && audio && result);
  return fill(*result, [&] { return pipeline->pipeline.run_audio(*audio, *result); });
}

size_t ef_pipeline_memory(const ef_pipeline* pipeline) {
  return pipeline ? pipeline->heap.peak() : 0;
}

void ef_pipeline_limit_memory(ef_pipeline* pipeline, size_t bytes) {
  if (pipeline) pipeline->heap.limit(bytes);
}

void ef_pipeline_cancel(ef_pipeline* pipeline) {
  if (pipeline) pipeline->pipeline.runner().cancel();
}

void ef_pipeline_set_poll(ef_pipeline* pipeline, void (*poll)(void*), void* context) {
  if (!pipeline) return;
  Session& session = pipeline->pipeline.runner().interpreter().session();
  session.poll = poll;
  session.poll_context = context;
}
