// A loaded model, with the ports that each run needs at hand.
#pragma once

#include <vector>

#include "arrays.h"

namespace edgeflow::python {

class Model {
 public:
  struct Signature {
    ef_signature facts;
    std::vector<ef_port> inputs;
    std::vector<ef_port> outputs;
  };

  // `source` is a path as bytes, or an aligned array of a file's bytes.
  Model(const nb::object& source, bool check_weights);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() { ef_model_free(handle); }

  nb::list describe_signatures() const;
  nb::dict metadata() const;
  nb::list labels() const;

  ef_model* handle = nullptr;
  std::vector<Signature> signatures;
  std::vector<ef_port> states;

 private:
  View bytes_;
};

}  // namespace edgeflow::python
