// A model's transcription tables, checked. schema/model.fbs says what each field means. Everything
// here points into the file's bytes.
#pragma once

#include "model/model.h"
#include "text/tables.h"

namespace edgeflow::pipeline {

using text::kNoToken;
using text::Token;
using text::Tokens;

struct CtcDecoding {
  double longest_seconds = 0;
  double window_seconds = 0;
};

struct Language {
  const char* code = "";
  Token token = kNoToken;
};

struct WhisperDecoding {
  Index encoder = 0;
  Index decoder = 0;
  Tokens prompt;
  Array<Language> languages;
  Token task_token = kNoToken;
  Token end_token = 0;
  Token no_timestamps_token = 0;
  Tokens suppressed;
  Tokens suppressed_at_start;
  Index latest_first_timestamp = 0;
  bool always_timestamps = false;
  Index positions = 0;
  Index most_new_tokens = 0;

  // These come from the signatures' ports.
  Index bands = 0;
  Index window_frames = 0;
  Index score_count = 0;
};

struct Replacement {
  text::Bytes from;
  text::Bytes to;
};

struct Transcription {
  text::Bytes spellings;
  Span<uint32_t> ends;
  Array<Replacement> replacements;
  bool is_whisper = false;
  CtcDecoding ctc;
  WhisperDecoding whisper;
};

Status load_transcription(const Model& model, Heap& heap, Transcription& transcription);

}  // namespace edgeflow::pipeline
