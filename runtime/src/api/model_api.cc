// The C interface: the library's facts, and models.
#include <cstring>

#include "api/handles.h"
#include "base/config.h"
#include "kernels/instruction_sets.h"
#include "model/labels.h"
#include "model/mapped_weights.h"
#include "model/pipeline_table.h"
#include "text/tables.h"

using namespace edgeflow;  // NOLINT(google-build-using-namespace)

namespace {

ef_status describe(const Port& from, ef_port& port) {
  port = {from.name, from.type, from.shape.rank, {}, {}, from.scale, from.zero_point};
  for (int axis = 0; axis < kMaxRank; ++axis) {
    port.shape[axis] = from.shape[axis];
    port.size_names[axis] = from.size_names[axis] ? from.size_names[axis] : "";
  }
  return EF_OK;
}

ef_status describe_port(const ef_model* model, size_t signature, Array<Port> Signature::* side,
                        size_t index, ef_port* port) {
  EF_CHECK_POINTERS(model && port);
  EF_CHECK(check_index("signature", signature, model->model.signatures.size()));
  const Array<Port>& ports = model->model.signatures[static_cast<Index>(signature)].*side;
  EF_CHECK(check_index(side == &Signature::inputs ? "input" : "output", index, ports.size()));
  return describe(ports[static_cast<Index>(index)], *port);
}

// A build without text never reads the tables.
Status check_text([[maybe_unused]] ef_model& loaded) {
#if defined(EF_HAS_TEXT)
  text::Tables tables;
  Span<uint8_t> stored;
  EF_TRY(find_text_tables(loaded.model, stored));
  if (stored.size) return text::load_tables(stored, loaded.heap, tables);
#endif
  return {};
}

// A microcontroller checks these when it makes a pipeline, so that other firmware stays small.
Status load_task([[maybe_unused]] ef_model& loaded, [[maybe_unused]] bool is_on_heap) {
#if !EF_SMALL_MEMORY
  PipelineTable table;
  EF_TRY(check_labels(loaded.model));
  EF_TRY(read_pipeline_table(loaded.model, table));
  // A caller's own block may have been sized before labels took any of it.
  if (is_on_heap) return loaded.listed_labels.read(loaded.model, loaded.heap);
#endif
  return {};
}

}  // namespace

const char* ef_version(void) {
  return EF_QUOTE_EXPANDED(EF_VERSION_MAJOR) "." EF_QUOTE_EXPANDED(
      EF_VERSION_MINOR) "." EF_QUOTE_EXPANDED(EF_VERSION_PATCH);
}

const char* ef_last_error(void) { return last_error(); }

const char* ef_instruction_set(void) {
  Kernels kernels;
  return choose_kernels(kernels).ok() ? kernels.instruction_set : "";
}

size_t ef_type_size(ef_type type) {
  return static_cast<unsigned>(type) < kTypeCount ? static_cast<size_t>(size_of(type)) : 0;
}

ef_status ef_model_open(const char* path, uint32_t flags, ef_model** model) {
  EF_CHECK_POINTERS(path && model);
  *model = nullptr;
  platform::Mapping mapping;
  ef_status status = platform::map_file(path, mapping).code;
  if (status == EF_OK) {
    const uint32_t unchecked = flags | EF_SKIP_WEIGHTS_CHECKSUM;
    status = ef_model_from_bytes(mapping.data, mapping.size, unchecked, nullptr, 0, model);
  }
  if (status == EF_OK) {
    status = open_mapped_weights((*model)->model, !(flags & EF_SKIP_WEIGHTS_CHECKSUM)).code;
    if (status != EF_OK) destroy_handle(std::exchange(*model, nullptr));
  }
  if (status == EF_OK) {
    (*model)->mapping = mapping;
  } else {
    platform::unmap_file(mapping);
    prefix_error("cannot open {}: ", {path});
  }
  return status;
}

ef_status ef_model_from_bytes(const void* bytes, size_t size, uint32_t flags, void* memory,
                              size_t memory_size, ef_model** model) {
  EF_CHECK_POINTERS(model && (bytes || !size));
  *model = nullptr;
  ef_model* made = nullptr;
  EF_CHECK(create_handle(memory, memory_size, made));
  const bool check_weights = !(flags & EF_SKIP_WEIGHTS_CHECKSUM);
  Status status = load_model(bytes, size, check_weights, made->heap, made->model);
  if (status.ok()) status = check_text(*made);
  if (status.ok()) status = load_task(*made, /*is_on_heap=*/!memory);
  if (status.ok()) {
    *model = made;
  } else {
    destroy_handle(made);
  }
  return status.code;
}

void ef_model_free(ef_model* model) {
  if (!model) return;
  const platform::Mapping mapping = model->mapping;
  destroy_handle(model);
  platform::unmap_file(mapping);
}

size_t ef_model_memory(const ef_model* model) { return model ? model->heap.peak() : 0; }

size_t ef_model_signature_count(const ef_model* model) {
  return model ? model->model.signatures.size() : 0;
}

ef_status ef_model_signature(const ef_model* model, size_t index, ef_signature* signature) {
  EF_CHECK_POINTERS(model && signature);
  EF_CHECK(check_index("signature", index, model->model.signatures.size()));
  const Signature& from = model->model.signatures[static_cast<Index>(index)];
  *signature = {from.name,
                static_cast<size_t>(from.inputs.size()),
                static_cast<size_t>(from.outputs.size()),
                static_cast<size_t>(from.states.size),
                from.states.data,
                from.independent_rows};
  return EF_OK;
}

ef_status ef_model_find_signature(const ef_model* model, const char* name, size_t* index) {
  EF_CHECK_POINTERS(model && name && index);
  for (Index i = 0; i < model->model.signatures.size(); ++i) {
    if (std::strcmp(model->model.signatures[i].name, name) != 0) continue;
    *index = static_cast<size_t>(i);
    return EF_OK;
  }
  return fail(EF_BAD_INPUT, "the model has no signature \"{}\"", name).code;
}

ef_status ef_model_input(const ef_model* model, size_t signature, size_t index, ef_port* port) {
  return describe_port(model, signature, &Signature::inputs, index, port);
}

ef_status ef_model_output(const ef_model* model, size_t signature, size_t index, ef_port* port) {
  return describe_port(model, signature, &Signature::outputs, index, port);
}

size_t ef_model_state_count(const ef_model* model) {
  return model ? model->model.states.size() : 0;
}

ef_status ef_model_state(const ef_model* model, size_t index, ef_port* port) {
  EF_CHECK_POINTERS(model && port);
  EF_CHECK(check_index("state", index, model->model.states.size()));
  return describe(model->model.states[static_cast<Index>(index)].port, *port);
}

size_t ef_model_metadata_count(const ef_model* model) {
  return model ? model->model.metadata.size() : 0;
}

ef_status ef_model_metadata(const ef_model* model, size_t index, const char** key,
                            const char** value) {
  EF_CHECK_POINTERS(model && key && value);
  EF_CHECK(check_index("entry", index, model->model.metadata.size()));
  const Entry& entry = model->model.metadata[static_cast<Index>(index)];
  *key = entry.key;
  *value = entry.value;
  return EF_OK;
}

size_t ef_model_label_count(const ef_model* model) {
  if (!model) return 0;
#if !EF_SMALL_MEMORY
  if (model->listed_labels.size()) return model->listed_labels.size();
#endif
  return label_count(model->model);
}

const char* ef_model_label(const ef_model* model, size_t index) {
  if (index >= ef_model_label_count(model)) return nullptr;
#if !EF_SMALL_MEMORY
  if (model->listed_labels.size()) return model->listed_labels[static_cast<Index>(index)];
#endif
  return label_at(model->model, static_cast<Index>(index));
}
