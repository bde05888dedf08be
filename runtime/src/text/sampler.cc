#include "text/sampler.h"

#include <algorithm>
#include <cfloat>

#include "scalar/float64_math.h"

namespace edgeflow::text {
namespace {

Status find_best(Span<float> scores, Token& best) {
  best = 0;
  float highest = scores[0];
  for (Token token = 0; token < scores.size; ++token) {
    if (scores[token] <= highest) continue;
    best = token;
    highest = scores[token];
    if (!(highest <= FLT_MAX)) break;  // infinite, or not a number
  }
  if (highest >= -FLT_MAX && highest <= FLT_MAX) return {};
  return fail(EF_BAD_MODEL, "the model's scores for the next token are not finite");
}

}  // namespace

Status Sampler::create(Index count) {
  for (int bucket = 0; bucket < kBuckets; ++bucket) {
    weights_[bucket] = kBestWeight * float64::exp(-static_cast<double>(bucket) / kBucketsPerUnit);
  }
  EF_TRY(penalized_.reserve(count));
  EF_TRY(candidates_.reserve(count));
  return boundary_.reserve(count);
}

Status Sampler::penalize(Span<float>& scores, Tokens earlier, float penalty) {
  penalized_.clear();
  EF_TRY(penalized_.extend(scores));
  for (const Token token : earlier) {
    if (token >= scores.size) continue;
    const float score = scores[token];
    penalized_[token] = score < 0 ? score * penalty : score / penalty;
  }
  scores = penalized_.span();
  return {};
}

Status Sampler::gather_candidates(Span<float> scores, float best, float temperature) {
  EF_TRY(candidates_.resize(scores.size));
  const double buckets_per_score = kBucketsPerUnit / double{temperature};
  Index count = 0;
  for (Token token = 0; token < scores.size; ++token) {
    const double position = (double{best} - scores[token]) * buckets_per_score;
    if (position >= kBuckets) continue;
    const auto bucket = static_cast<uint16_t>(position);
    // Within a bucket, three terms of the exponential's series are right to a part in a million.
    const double rest = (position - bucket) / kBucketsPerUnit;
    const auto weight = static_cast<int64_t>(weights_[bucket] * (1 - rest + rest * rest / 2));
    candidates_[count++] = {static_cast<uint64_t>(weight), bucket, scores[token], token};
  }
  candidates_.truncate(count);
  return {};
}

uint64_t Sampler::total_weight() const {
  uint64_t total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  return total;
}

template <typename Condition>
void Sampler::keep_if(const Condition& condition) {
  Index kept = 0;
  for (const Candidate& candidate : candidates_) {
    if (condition(candidate)) candidates_[kept++] = candidate;
  }
  candidates_.truncate(kept);
}

// Whole buckets are counted off first, so only the one in which the cut falls needs sorting.
template <typename Measure>
Status Sampler::keep_best(uint64_t wanted, const Measure& measure) {
  std::fill(totals_, totals_ + kBuckets, 0);
  for (const Candidate& candidate : candidates_) totals_[candidate.bucket] += measure(candidate);
  int bucket = 0;
  while (bucket < kBuckets && totals_[bucket] < wanted) wanted -= totals_[bucket++];
  if (bucket == kBuckets) return {};

  boundary_.clear();
  for (const Candidate& candidate : candidates_) {
    if (candidate.bucket == bucket) EF_TRY(boundary_.append(candidate));
  }
  const auto is_better = [](const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score > b.score : a.token < b.token;
  };
  std::sort(boundary_.begin(), boundary_.end(), is_better);
  const Candidate* last = boundary_.begin();
  for (; measure(*last) < wanted; ++last) wanted -= measure(*last);
  keep_if([&](const Candidate& candidate) { return !is_better(*last, candidate); });
  return {};
}

Status Sampler::choose(Span<float> scores, Tokens earlier, const ef_reply_options& options,
                       double chance, Token& chosen) {
  if (options.repetition_penalty != 1)
    EF_TRY(penalize(scores, earlier, options.repetition_penalty));
  EF_TRY(find_best(scores, chosen));
  if (options.temperature == 0) return {};

  EF_TRY(gather_candidates(scores, scores[chosen], options.temperature));
  if (options.top_k > 0) {
    EF_TRY(keep_best(options.top_k, [](const Candidate&) { return uint64_t{1}; }));
  }
  if (options.top_p < 1) {
    const auto share = static_cast<uint64_t>(static_cast<double>(total_weight()) * options.top_p);
    EF_TRY(keep_best(share, [](const Candidate& each) { return uint64_t{each.weight}; }));
  }
  if (options.min_p > 0) {
    const auto least = static_cast<uint64_t>(kBestWeight * options.min_p);
    keep_if([&](const Candidate& candidate) { return candidate.weight >= least; });
  }

  auto remaining = static_cast<uint64_t>(static_cast<double>(total_weight()) * chance);
  for (const Candidate& candidate : candidates_) {
    chosen = candidate.token;
    if (remaining < candidate.weight) break;
    remaining -= candidate.weight;
  }
  return {};
}

}  // namespace edgeflow::text
