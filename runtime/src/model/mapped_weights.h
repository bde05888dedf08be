// Verifying the weights of a file that is mapped, without making all of it resident.
#pragma once

#include "model/model.h"

namespace edgeflow {

// The checksum reads every page, but a run reads only a few rows of an embedding table. So the
// pages that only lookups need go back to the system as soon as they have been summed, or at once
// without `check_weights`.
Status open_mapped_weights(const Model& model, bool check_weights);

}  // namespace edgeflow
