#include "executor/interpreter.h"

#include <cstring>

#include "kernels/instruction_sets.h"
#include "platform/cpu.h"

namespace edgeflow {
namespace {

bool overlaps(const Tensor& a, const Tensor& b) {
  const auto first = reinterpret_cast<uintptr_t>(a.data);
  const auto second = reinterpret_cast<uintptr_t>(b.data);
  return first < second + b.bytes() && second < first + a.bytes();
}

Status check_port(const char* kind, const Tensor& tensor, const Port& port) {
  EF_REQUIRE(fits_port(tensor, port), "{} \"{}\" must be {}{}, not {}{}", kind, port.name,
             name_of(port.type), port.shape, name_of(tensor.type), tensor.shape);
  return {};
}

// Processors disagree on the sign and payload of a NaN, so each counts as the positive quiet one.
void add_to_digest(const Tensor& tensor, uint64_t& digest) {
  const Index size = size_of(tensor.type);
  const int fraction_bits = size == 2 ? 10 : size == 4 ? 23 : 52;
  const uint64_t magnitude = (uint64_t{1} << (8 * size - 1)) - 1;
  const uint64_t infinity = magnitude >> fraction_bits << fraction_bits;
  for (Index i = 0, count = tensor.count(); i < count; ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, tensor.as<char>() + i * size, size);
    if (is_float(tensor.type) && (bits & magnitude) > infinity) {
      bits = infinity | uint64_t{1} << (fraction_bits - 1);
    }
    for (Index byte = 0; byte < size; ++byte, bits >>= 8) {
      digest = (digest ^ (bits & 255)) * 0x100000001B3;
    }
  }
}

}  // namespace

Status Interpreter::create() {
  EF_TRY(choose_kernels(session_.kernels));
  Index inputs = 0;
  Index results = 0;
  for (const Signature& signature : model().signatures) {
    inputs = greater(inputs, signature.inputs.size());
    results = greater(results, signature.graph->outputs.size);
  }
  EF_TRY(executors_.create(session_.heap, model().signatures.size()));
  EF_TRY(states_.create(session_.heap, model().states.size()));
  EF_TRY(input_shapes_.create(session_.heap, inputs));
  EF_TRY(results_.create(session_.heap, results));
  EF_TRY(create_caches());
  reset_state();
  return {};
}

Status Interpreter::create_caches() {
  for (Index i = 0; i < states_.size(); ++i) {
    const State& state = model().states[i];
    if (state.cache == CacheKind::kNone) continue;
    if (!caches_.size()) EF_TRY(caches_.create(session_.heap, states_.size()));
    caches_[i].create(session_.heap, state.cache, state.port.type);
  }
  return {};
}

Status Interpreter::set_instruction_set(const char* name) {
  EF_REQUIRE(!signature_, "the instruction set cannot change after the first run");
  return find_kernels(name, session_.kernels);
}

Status Interpreter::begin(Index signature) {
  signature_ = &model().signatures[signature];
  session_.cancelled.store(false, std::memory_order_relaxed);
  session_.cost_since_poll = 0;
  return executor().exists() ? Status{} : executor().create(session_, *signature_->graph);
}

Status Interpreter::set_input(Index i, const Tensor& tensor) {
  EF_TRY(check_port("input", tensor, signature_->inputs[i]));
  input_shapes_[i] = tensor.shape;
  executor().set_input(i, tensor);
  return {};
}

// The converter may have relied on sizes of one name being equal.
Status Interpreter::check_named_sizes() const {
  const Array<Port>& ports = signature_->inputs;
  const auto check = [&](Index i, int axis) -> Status {
    const char* name = ports[i].size_names[axis];
    for (Index j = 0; j <= i; ++j) {
      for (int other = 0; other < ports[j].shape.rank; ++other) {
        if (!ports[j].size_names[other] || std::strcmp(name, ports[j].size_names[other]) != 0)
          continue;
        EF_REQUIRE(input_shapes_[i][axis] == input_shapes_[j][other],
                   "the size \"{}\" is {} in input \"{}\" but {} in input \"{}\"", name,
                   input_shapes_[j][other], ports[j].name, input_shapes_[i][axis], ports[i].name);
        return {};
      }
    }
    return {};
  };
  for (Index i = 0; i < ports.size(); ++i) {
    for (int axis = 0; axis < ports[i].shape.rank; ++axis) {
      if (ports[i].size_names[axis]) EF_TRY(check(i, axis));
    }
  }
  return {};
}

// Lets the run write each new state over the old one. That is not allowed for a state that still
// lies in the model's file, or that the caller has also passed as an input.
void Interpreter::offer_states() {
  for (Index i = 0; i < signature_->states.size; ++i) {
    const auto index = static_cast<Index>(signature_->states[i]);
    if (cache(index)) continue;
    const Held& state = states_[index];
    bool writable = state.bound || state.tensor.data == state.memory.data();
    for (Index j = 0; j < signature_->inputs.size() && writable; ++j) {
      writable = !overlaps(executor().input(j), state.tensor);
    }
    if (writable) executor().aliasing().offer_input(signature_->outputs.size() + i);
  }
}

Status Interpreter::compute(bool from_initial_state) {
  EF_TRY(check_named_sizes());
  Executor& graph = executor();
  for (Index i = 0; i < signature_->states.size; ++i) {
    const auto index = static_cast<Index>(signature_->states[i]);
    graph.set_input(signature_->inputs.size() + i,
                    from_initial_state ? *model().states[index].initial : state(index));
  }
  if (!from_initial_state) offer_states();
  const StandardFloatMode mode;
  const Status status = graph.run();
  graph.aliasing().withdraw();
  EF_TRY(status);
  for (Index i = 0; i < graph.output_count(); ++i) results_[i].tensor = graph.output(i);
  return {};
}

Status Interpreter::run() {
  Status status = compute(false);
  if (status.ok() && signature_->states.size) status = commit_state();
  for (Cache& each : caches_) {
    if (status.ok()) {
      each.commit();
    } else {
      each.abandon();
    }
  }
  return status;
}

// Copies a result aside if it is a view of a state, which is about to be overwritten.
Status Interpreter::keep_clear_of_state(Held& result) {
  for (const uint32_t state : signature_->states) {
    const auto index = static_cast<Index>(state);
    if (cache(index) || !overlaps(result.tensor, states_[index].tensor)) continue;
    EF_TRY(result.memory.reserve(session_.heap, result.tensor.bytes()));
    copy_bytes(result.memory.data(), result.tensor.data, result.tensor.bytes());
    result.tensor.data = result.memory.data();
    break;
  }
  return {};
}

// Of the states that are no caches. All that can fail comes before the first change.
Status Interpreter::commit_state() {
  const Index first = signature_->outputs.size();
  const auto state_at = [&](Index i) { return static_cast<Index>(signature_->states[i - first]); };
  const auto unchanged = [&](Index i) {
    if (i < first) return false;
    if (cache(state_at(i))) return true;
    const Tensor& old = states_[state_at(i)].tensor;
    const Tensor& result = results_[i].tensor;
    return result.data == old.data && result.shape == old.shape && result.type == old.type;
  };
  const Index end = first + signature_->states.size;
  for (Index i = 0; i < end; ++i) {
    if (!unchanged(i)) EF_TRY(keep_clear_of_state(results_[i]));
  }
  for (Index i = first; i < end; ++i) {
    if (!unchanged(i)) EF_TRY(make_room_for_state(state_at(i), results_[i].tensor));
  }
  for (Index i = first; i < end; ++i) {
    if (unchanged(i)) continue;
    Held& state = states_[state_at(i)];
    if (!state.bound) state.tensor.data = state.memory.data();
    state.tensor.shape = results_[i].tensor.shape;
    copy_bytes(state.tensor.data, results_[i].tensor.data, state.tensor.bytes());
  }
  return {};
}

Status Interpreter::check_state(Index i, const Tensor& value) const {
  const Port& port = model().states[i].port;
  EF_TRY(check_port("state", value, port));
  EF_REQUIRE(!states_[i].bound || value.shape == states_[i].tensor.shape,
             "state \"{}\" is bound to an array, so its shape cannot change", port.name);
  return {};
}

Status Interpreter::make_room_for_state(Index i, const Tensor& value) {
  EF_TRY(check_state(i, value));
  if (cache(i)) return cache(i)->make_room(value.shape);
  Held& state = states_[i];
  if (state.bound) return {};
  const bool owned = state.tensor.data == state.memory.data();
  EF_TRY(state.memory.reserve(session_.heap, value.bytes(), owned ? state.tensor.bytes() : 0));
  if (owned) state.tensor.data = state.memory.data();
  return {};
}

void Interpreter::reset_state() {
  for (Index i = 0; i < states_.size(); ++i) reset_state(i);
}

void Interpreter::reset_state(Index i) {
  Held& state = states_[i];
  const Tensor& initial = *model().states[i].initial;
  state.bound = state.bound && state.tensor.shape == initial.shape;
  if (state.bound) {
    copy_bytes(state.tensor.data, initial.data, initial.bytes());
  } else if (cache(i)) {
    cache(i)->assign(initial);
  } else {
    state.tensor = initial;
  }
}

Status Interpreter::plain_state(Index i, Tensor& value) const {
  value = state(i);
  if (!cache(i)) return {};
  Buffer& memory = states_[i].memory;
  EF_TRY(memory.reserve(session_.heap, value.bytes()));
  cache(i)->copy_to(memory.data());
  value.data = memory.data();
  value.layout = Layout::kPlain;
  return {};
}

Status Interpreter::set_state(Index i, const Tensor& value) {
  EF_TRY(check_state(i, value));
  if (cache(i)) {
    EF_TRY(cache(i)->make_room(value.shape));
    cache(i)->assign(value);
    return {};
  }
  Held& state = states_[i];
  if (state.bound) {
    if (value.bytes()) std::memmove(state.tensor.data, value.data, value.bytes());
    return {};
  }
  Buffer memory;
  const bool reused = state.memory.data() && value.bytes() <= state.memory.capacity();
  if (!reused) EF_TRY(memory.reserve(session_.heap, value.bytes()));
  if (value.bytes())
    std::memmove((reused ? state.memory : memory).data(), value.data, value.bytes());
  if (!reused) state.memory.swap(memory);
  state.tensor = value;
  state.tensor.data = state.memory.data();
  return {};
}

Status Interpreter::bind_state(Index i, const Tensor& value) {
  EF_TRY(check_port("state", value, model().states[i].port));
  if (cache(i)) cache(i)->truncate(0);
  states_[i].tensor = value;
  states_[i].bound = true;
  states_[i].memory.clear();
  return {};
}

Status Interpreter::set_cache_capacity(Index positions) {
  EF_REQUIRE(positions == Cache::kNoCapacity || positions >= cache_length(),
             "the cache already holds {} positions, so its capacity cannot be {}", cache_length(),
             positions);
  Cache::set_capacity(caches_, positions, session_.heap, cache_memory_);
  return {};
}

Index Interpreter::cache_length() const {
  Index longest = 0;
  for (const Cache& each : caches_) longest = greater(longest, each.length());
  return longest;
}

Status Interpreter::truncate_cache(Index length) {
  EF_REQUIRE(length <= cache_length(), "the cache holds {} positions, so it cannot be cut to {}",
             cache_length(), length);
  for (Cache& each : caches_) each.truncate(length);
  return {};
}

Status Interpreter::passes(const SelfTest& test, bool& passed) {
  EF_TRY(begin(test.signature));
  for (Index i = 0; i < test.inputs.size; ++i) {
    EF_TRY(set_input(i, model().constants[static_cast<Index>(test.inputs[i])]));
  }
  EF_TRY(compute(true));
  uint64_t digest = 0xCBF29CE484222325;  // FNV-1a
  for (Index i = 0; i < signature_->outputs.size(); ++i) add_to_digest(output(i), digest);
  passed = digest == test.digest;
  return {};
}

}  // namespace edgeflow
