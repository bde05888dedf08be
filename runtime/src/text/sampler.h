// Chooses the next token from its scores, in transformers' order: the repetition penalty, the
// temperature, top-k, top-p and min-p.
//
// Probabilities are integer weights, so their sums are exact, and tokens of equal score rank by id.
// Every device therefore chooses alike.
#pragma once

#include "text/tables.h"

namespace edgeflow::text {

class Sampler {
 public:
  explicit Sampler(Heap& heap) : penalized_(heap), candidates_(heap), boundary_(heap) {}

  // Finds all the memory that choosing among `count` tokens takes.
  Status create(Index count);
  // `earlier` are the tokens to penalize, and `chance` is uniform in [0, 1).
  Status choose(Span<float> scores, Tokens earlier, const ef_reply_options& options, double chance,
                Token& chosen);

 private:
  // A token's gap is how far its score lies below the best, over the temperature. Gaps are sorted
  // into buckets, up to where a weight would round to nothing.
  static constexpr int kBucketsPerUnit = 64;
  static constexpr int kBuckets = 27 * kBucketsPerUnit;
  static constexpr double kBestWeight = 0x1p39;

  struct Candidate {
    uint64_t weight : 48;
    uint64_t bucket : 16;
    float score;
    Token token;
  };

  Status penalize(Span<float>& scores, Tokens earlier, float penalty);
  Status gather_candidates(Span<float> scores, float best, float temperature);
  uint64_t total_weight() const;
  // Keeps the fewest best candidates whose measures add up to `wanted`.
  template <typename Measure>
  Status keep_best(uint64_t wanted, const Measure& measure);
  template <typename Condition>
  void keep_if(const Condition& condition);

  // The weight at the start of each bucket.
  double weights_[kBuckets] = {};
  uint64_t totals_[kBuckets] = {};
  List<float> penalized_;
  // In order of id.
  List<Candidate> candidates_;
  // Those of the bucket in which a cut falls.
  List<Candidate> boundary_;
};

}  // namespace edgeflow::text
