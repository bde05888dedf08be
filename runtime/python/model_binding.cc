#include "model_binding.h"

namespace edgeflow::python {
namespace {

nb::tuple describe(const ef_port& port) {
  nb::list shape;
  for (int axis = 0; axis < port.rank; ++axis) {
    const char* name = port.size_names[axis];
    shape.append(port.shape[axis] >= 0 ? nb::cast(port.shape[axis])
                 : *name               ? str_of(name)
                                       : nb::none());
  }
  return nb::make_tuple(str_of(port.name), imports().dtypes[static_cast<size_t>(port.type)],
                        nb::tuple(shape), port.scale, port.zero_point);
}

nb::list describe_all(const std::vector<ef_port>& ports) {
  nb::list list;
  for (const ef_port& port : ports) list.append(describe(port));
  return list;
}

}  // namespace

Model::Model(const nb::object& source, bool check_weights) {
  const uint32_t flags = check_weights ? 0 : EF_SKIP_WEIGHTS_CHECKSUM;
  const char* path = PyBytes_Check(source.ptr()) ? PyBytes_AsString(source.ptr()) : nullptr;
  if (!path && !bytes_.acquire(source, 0)) raise_error(EF_BAD_INPUT, "a model is a path or bytes");
  ef_status status = EF_OK;
  {
    const nb::gil_scoped_release released;
    status = path ? ef_model_open(path, flags, &handle)
                  : ef_model_from_bytes(bytes_.data(), bytes_.size(), flags, nullptr, 0, &handle);
  }
  check_status(status);
  signatures.resize(ef_model_signature_count(handle));
  for (size_t s = 0; s < signatures.size(); ++s) {
    Signature& each = signatures[s];
    ef_model_signature(handle, s, &each.facts);
    each.inputs.resize(each.facts.input_count);
    each.outputs.resize(each.facts.output_count);
    for (size_t i = 0; i < each.inputs.size(); ++i) ef_model_input(handle, s, i, &each.inputs[i]);
    for (size_t i = 0; i < each.outputs.size(); ++i)
      ef_model_output(handle, s, i, &each.outputs[i]);
  }
  states.resize(ef_model_state_count(handle));
  for (size_t i = 0; i < states.size(); ++i) ef_model_state(handle, i, &states[i]);
}

nb::list Model::describe_signatures() const {
  nb::list list;
  for (const Signature& each : signatures) {
    nb::list used;
    for (size_t i = 0; i < each.facts.state_count; ++i) used.append(each.facts.states[i]);
    list.append(nb::make_tuple(str_of(each.facts.name), describe_all(each.inputs),
                               describe_all(each.outputs), used, each.facts.independent_rows != 0));
  }
  return list;
}

nb::dict Model::metadata() const {
  nb::dict entries;
  for (size_t i = 0; i < ef_model_metadata_count(handle); ++i) {
    const char* key = nullptr;
    const char* value = nullptr;
    check_status(ef_model_metadata(handle, i, &key, &value));
    entries[str_of(key)] = str_of(value);
  }
  return entries;
}

nb::list Model::labels() const {
  nb::list list;
  for (size_t i = 0, count = ef_model_label_count(handle); i < count; ++i) {
    list.append(str_of(ef_model_label(handle, i)));
  }
  return list;
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<const nb::object&, bool>())
      .def("signatures", &Model::describe_signatures)
      .def("states", [](const Model& model) { return describe_all(model.states); })
      .def("metadata", &Model::metadata)
      .def("labels", &Model::labels)
      .def("generates_text",
           [](const Model& model) { return ef_model_generates_text(model.handle) != 0; })
      .def("medium",
           [](const Model& model) { return static_cast<int>(ef_model_medium(model.handle)); })
      .def("answer",
           [](const Model& model) { return static_cast<int>(ef_model_answer(model.handle)); })
      .def("memory", [](const Model& model) { return ef_model_memory(model.handle); });
}

}  // namespace edgeflow::python
