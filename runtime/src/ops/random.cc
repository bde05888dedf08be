#include "kernels/random.h"

#include "ops/loops.h"
#include "ops/operands.h"

namespace edgeflow {
namespace {

using namespace ops::random_uniform;

Status prepare(Op& op) {
  Shape shape;
  EF_TRY(read_sizes(op.input(kShape), -1, shape));
  EF_TRY(require_sizes(shape));
  EF_TRY(require_type(op.input(kKey), EF_INT64));
  EF_TRY(require_shape("the key", op.input(kKey), {2}));
  EF_TRY(op.set_output(EF_FLOAT32, shape));
  op.set_work(0, 4.0 * static_cast<double>(shape.count()));
  return {};
}

Status run(Op& op) {
  const auto* key = op.input(kKey).as<uint64_t>();
  parallel_elements(op, op.output().count(), [&](Index begin, Index end, int /*thread*/) {
    op.kernels().random_uniform(key[0], key[1], begin, end, op.output().as<float>());
  });
  return {};
}

}  // namespace

EF_DEFINE_OP(random_uniform, prepare, run);

}  // namespace edgeflow
