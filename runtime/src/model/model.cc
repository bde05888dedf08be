#include "model/model.h"

#include "model/container.h"
#include "model/fields.h"
#include "ops/op.h"

namespace edgeflow {
namespace {

using Table = FlatBuffer::Table;

Status malformed(const char* what) {
  return fail(EF_BAD_MODEL, "the file is damaged: {} is not valid", what);
}

#define EF_VALID(condition, what)             \
  do {                                        \
    if (!(condition)) return malformed(what); \
  } while (false)

bool is_index(int64_t index, Index count) { return index >= 0 && index < count; }

Status read_type(uint8_t code, Type& type) {
  EF_VALID(code < kTypeCount, "a type");
  type = static_cast<Type>(code);
  return {};
}

Status read_shape(Span<int64_t> sizes, Shape& shape) {
  EF_VALID(sizes.size <= kMaxRank, "a rank");
  for (const int64_t size : sizes) {
    EF_VALID(size >= -1 && size <= kMaxBytes, "a size");
    shape.append(static_cast<Index>(size));
  }
  return {};
}

class Loader {
 public:
  Loader(const Sections& sections, Heap& heap, Model& model)
      : sections_(sections),
        buffer_(sections.graph, sections.graph_size),
        root_(buffer_.root()),
        heap_(heap),
        model_(model),
        allowance_(static_cast<Index>(sections.graph_size)) {}

  Status load() {
    using Field = fields::Model;
    const Status status = [&]() -> Status {
      EF_TRY(check_operators());
      EF_TRY(read_all(root_, Field::kConstants, model_.constants));
      EF_TRY(read_all(root_, Field::kGraphs, model_.graphs));
      EF_TRY(read_all(root_, Field::kStates, model_.states));
      EF_TRY(read_all(root_, Field::kSignatures, model_.signatures));
      EF_TRY(read_all(root_, Field::kMetadata, model_.metadata));
      return read_all(root_, Field::kSelfTests, model_.self_tests);
    }();
    EF_VALID(!buffer_.damaged(), "an offset");
    EF_TRY(status);
    EF_VALID(model_.signatures.size() > 0, "the list of signatures");
    return {};
  }

 private:
  // Offsets may share their targets, so a small file could describe a huge model. An honest one
  // spends at least a byte on each thing that it lists.
  Status spend(Index items) {
    allowance_ -= items;
    EF_VALID(allowance_ >= 0, "a list's length");
    return {};
  }

  template <typename T>
  Status read_all(const Table& parent, int field, Array<T>& items) {
    EF_TRY(spend(parent.count(field)));
    EF_TRY(items.create(heap_, parent.count(field)));
    for (Index i = 0; i < items.size(); ++i) EF_TRY(read(parent.table(field, i), items[i]));
    return {};
  }

  Status check_operators() {
    using Field = fields::Operator;
    for (Index i = 0; i < root_.count(fields::Model::kOperators); ++i) {
      const Table table = root_.table(fields::Model::kOperators, i);
      const OpDefinition* op = ef_find_op(table.scalar<uint16_t>(Field::kOpcode));
      const auto version = table.scalar<uint16_t>(Field::kVersion, 1);
      if (!op || op->signature.version < version) {
        return fail(EF_BAD_MODEL,
                    "the model needs version {} of the op \"{}\", which this runtime lacks; use a "
                    "newer or a fuller build of it",
                    version, table.string(Field::kName));
      }
    }
    return {};
  }

  Status read(const Table& table, Tensor& constant) {
    using Field = fields::Constant;
    EF_TRY(read_type(table.scalar<uint8_t>(Field::kType), constant.type));
    EF_TRY(read_shape(table.vector<int64_t>(Field::kShape), constant.shape));
    constant.layout = static_cast<Layout>(table.scalar<uint8_t>(Field::kLayout));
    EF_VALID(constant.shape.fits(constant.type), "a constant's shape");
    EF_VALID(constant.layout <= Layout::kInt4Panels, "a constant's layout");
    const auto offset = table.scalar<uint64_t>(Field::kOffset);
    const Index bytes = stored_bytes(constant);
    EF_VALID(is_index(bytes, kMaxBytes + 1) && offset % 8 == 0 &&
                 offset <= sections_.weights_size &&
                 static_cast<size_t>(bytes) <= sections_.weights_size - offset,
             "a constant's place");
    constant.data = const_cast<uint8_t*>(sections_.weights + offset);
    constant.is_constant = true;
    return {};
  }

  Status check_reference(Reference reference, Index values, bool any_layout) {
    if (reference >= 0) {
      EF_VALID(reference < values, "a reference to a value");
      return {};
    }
    EF_VALID(is_index(constant_index(reference), model_.constants.size()), "an operand");
    const Layout layout = model_.constants[constant_index(reference)].layout;
    EF_VALID(any_layout || layout == Layout::kPlain, "an operand's layout");
    return {};
  }

  Status read(const Table& table, Node& node) {
    using Field = fields::Node;
    const Table op =
        root_.table(fields::Model::kOperators, table.scalar<uint16_t>(Field::kOperator));
    node.op = ef_find_op(op.scalar<uint16_t>(fields::Operator::kOpcode));
    EF_VALID(node.op, "a node's op");
    node.version = op.scalar<uint16_t>(fields::Operator::kVersion, 1);
    node.op_name = op.string(fields::Operator::kName);
    const auto layer = table.scalar<uint32_t>(Field::kLayer);
    if (is_index(layer, root_.count(fields::Model::kLayers))) {
      node.layer = root_.string(fields::Model::kLayers, static_cast<Index>(layer));
    }
    node.text = table.string(Field::kText);
    node.inputs = table.vector<Reference>(Field::kInputs);
    node.integers = table.vector<int32_t>(Field::kIntegers);
    node.floats = table.vector<double>(Field::kFloats);
    node.output_count = table.scalar<uint16_t>(Field::kOutputCount, 1);
    const OpSignature& signature = node.op->signature;
    EF_VALID(signature.takes(node.inputs.size), "a node's number of operands");
    EF_VALID(signature.gives(node.output_count), "a node's number of results");
    EF_TRY(spend(node.inputs.size + node.output_count));
    return check_attributes(node);
  }

  Status check_attributes(const Node& node) {
    EF_TRY(spend(node.integers.size));
    AttributeReader reader(node, model_.graphs.size());
    if (const auto read = node.op->signature.read_attributes) read(reader);
    if (reader.read_exactly_all()) return {};
    return fail(EF_BAD_MODEL, "the file is damaged: {} in \"{}\": its attributes are not valid",
                node.op_name, node.layer);
  }

  Status read(const Table& table, Graph& graph) {
    using Field = fields::Graph;
    const auto input_count = table.scalar<uint32_t>(Field::kInputCount);
    EF_VALID(input_count <= sections_.graph_size, "a graph's number of inputs");
    graph.value_count = graph.input_count = static_cast<Index>(input_count);
    graph.outputs = table.vector<Reference>(Field::kOutputs);
    EF_TRY(spend(graph.input_count));
    EF_TRY(spend(graph.outputs.size));
    EF_TRY(read_all(table, Field::kNodes, graph.nodes));
    for (Node& node : graph.nodes) {
      const OpSignature& signature = node.op->signature;
      for (Index i = 0; i < node.inputs.size; ++i) {
        if (node.inputs[i] == kAbsent && contains(signature.optional, i)) continue;
        EF_TRY(
            check_reference(node.inputs[i], graph.value_count, contains(signature.any_layout, i)));
      }
      node.first_output = static_cast<int32_t>(graph.value_count);
      graph.value_count += node.output_count;
    }
    for (const Reference output : graph.outputs) {
      EF_TRY(check_reference(output, graph.value_count, false));
    }
    return {};
  }

  static Status read(const Table& table, Port& port) {
    using Field = fields::Port;
    port.name = table.string(Field::kName);
    EF_TRY(read_type(table.scalar<uint8_t>(Field::kType), port.type));
    EF_TRY(read_shape(table.vector<int64_t>(Field::kShape), port.shape));
    for (int axis = 0; axis < lesser(table.count(Field::kSizeNames), port.shape.rank); ++axis) {
      const char* name = table.string(Field::kSizeNames, axis);
      port.size_names[axis] = *name ? name : nullptr;
    }
    port.scale = table.scalar<float>(Field::kScale);
    port.zero_point = table.scalar<int32_t>(Field::kZeroPoint);
    return {};
  }

  const Tensor* plain_constant(uint32_t index) const {
    if (!is_index(index, model_.constants.size())) return nullptr;
    const Tensor& constant = model_.constants[static_cast<Index>(index)];
    return constant.layout == Layout::kPlain ? &constant : nullptr;
  }

  Status read(const Table& table, State& state) {
    using Field = fields::State;
    state.port.name = table.string(Field::kName);
    state.initial = plain_constant(table.scalar<uint32_t>(Field::kInitial));
    EF_VALID(state.initial, "a state's initial value");
    state.port.type = state.initial->type;
    EF_TRY(read_shape(table.vector<int64_t>(Field::kShape), state.port.shape));
    EF_VALID(fits_port(*state.initial, state.port), "a state's shape");
    state.cache = static_cast<CacheKind>(table.scalar<uint8_t>(Field::kCache));
    if (state.cache == CacheKind::kNone) return {};
    EF_VALID(state.cache <= CacheKind::kValues && Cache::holds(*state.initial) &&
                 state.initial->shape[Cache::kLengthAxis] == 0 &&
                 state.port.shape[Cache::kLengthAxis] < 0,
             "a cache");
    return {};
  }

  // A cache has no elements that an ordinary op could read, or that a run could give back.
  Status check_uses_of_caches(const Signature& signature) const {
    const auto is_cache = [&](Reference reference) {
      const Index place = greater(reference, kAbsent) - signature.inputs.size();
      return is_index(place, signature.states.size) &&
             model_.states[static_cast<Index>(signature.states[place])].cache != CacheKind::kNone;
    };
    for (const Node& node : signature.graph->nodes) {
      if (node.op->kind == OpDefinition::kShapeOnly) continue;
      for (Index i = node.op->kind == OpDefinition::kTakesCaches ? 2 : 0; i < node.inputs.size;
           ++i) {
        EF_VALID(!is_cache(node.inputs[i]), "the use of a cache");
      }
    }
    for (const Reference output : signature.graph->outputs) {
      EF_VALID(!is_cache(output), "the use of a cache");
    }
    return {};
  }

  Status read(const Table& table, Signature& signature) {
    using Field = fields::Signature;
    signature.name = table.string(Field::kName);
    const auto graph = table.scalar<uint32_t>(Field::kGraph);
    EF_VALID(is_index(graph, model_.graphs.size()), "a signature's graph");
    signature.graph = &model_.graphs[static_cast<Index>(graph)];
    EF_TRY(read_all(table, Field::kInputs, signature.inputs));
    EF_TRY(read_all(table, Field::kOutputs, signature.outputs));
    signature.states = table.vector<uint32_t>(Field::kStates);
    signature.independent_rows = table.scalar<uint8_t>(Field::kIndependentRows) != 0;
    EF_TRY(spend(signature.states.size));
    for (const uint32_t& state : signature.states) {
      EF_VALID(is_index(state, model_.states.size()), "a signature's state");
      for (const uint32_t* other = signature.states.data; other != &state; ++other) {
        EF_VALID(*other != state, "a signature's list of states");
      }
    }
    const Index states = signature.states.size;
    EF_VALID(signature.graph->input_count == signature.inputs.size() + states &&
                 signature.graph->outputs.size == signature.outputs.size() + states,
             "a signature's list of inputs and outputs");
    return check_uses_of_caches(signature);
  }

  static Status read(const Table& table, Entry& entry) {
    entry = {table.string(fields::Entry::kKey), table.string(fields::Entry::kValue)};
    return {};
  }

  Status read(const Table& table, SelfTest& test) {
    using Field = fields::SelfTest;
    const auto signature = table.scalar<uint32_t>(Field::kSignature);
    EF_VALID(is_index(signature, model_.signatures.size()), "a self-test's signature");
    test = {static_cast<Index>(signature), table.vector<uint32_t>(Field::kInputs),
            table.scalar<uint64_t>(Field::kDigest)};
    EF_VALID(test.inputs.size == model_.signatures[test.signature].inputs.size(), "a self-test");
    for (const uint32_t input : test.inputs) EF_VALID(plain_constant(input), "a self-test's input");
    return spend(test.inputs.size);
  }

  Sections sections_;
  FlatBuffer buffer_;
  Table root_;
  Heap& heap_;
  Model& model_;
  Index allowance_;
};

}  // namespace

Status load_model(const void* bytes, size_t size, bool check_weights, Heap& heap, Model& model) {
  Sections sections;
  EF_TRY(open_container(bytes, size, check_weights, sections));
  model.weights_crc = sections.weights_crc;
  model.graph_section = {sections.graph, sections.graph_size};
  model.weights = {sections.weights, static_cast<Index>(sections.weights_size + kWeightsSlack)};
  return Loader(sections, heap, model).load();
}

Index stored_bytes(const Tensor& constant) {
  if (constant.layout == Layout::kPlain) return constant.bytes();
  if (constant.shape.rank < 2) return -1;
  const Index rows = constant.shape.product(0, constant.shape.rank - 1);
  const Index columns = round_up(constant.shape.last(), kPanelWidth);
  if (constant.layout == Layout::kPanels) {
    const bool allowed = constant.type == EF_FLOAT32 || constant.type == EF_FLOAT16;
    return allowed ? capped_product(rows, columns, size_of(constant.type)) : -1;
  }
  if (constant.type != EF_INT8) return -1;
  if (constant.layout == Layout::kInt4Panels) return capped_product(divide_up(rows, 8), columns, 4);
  return capped_product(divide_up(rows, 4), constant.shape.last(), 4);
}

bool fits_port(const Tensor& tensor, const Port& port) {
  if (tensor.type != port.type || tensor.shape.rank != port.shape.rank) return false;
  for (int axis = 0; axis < port.shape.rank; ++axis) {
    if (port.shape[axis] >= 0 && port.shape[axis] != tensor.shape[axis]) return false;
  }
  return true;
}

Status find_text_tables(const Model& model, Span<uint8_t>& tables) {
  FlatBuffer buffer = model.graph_section;
  tables = buffer.root().vector<uint8_t>(fields::Model::kText);
  EF_VALID(!buffer.damaged(), "an offset");
  return {};
}

}  // namespace edgeflow
