// The numbers of the fields of schema/model.fbs. A test holds them to flatc's.
#pragma once

namespace edgeflow::fields {

struct Constant {
  enum { kType, kLayout, kShape, kOffset };
};
struct Operator {
  enum { kOpcode, kVersion, kName };
};
struct Node {
  enum { kOperator, kInputs, kOutputCount, kIntegers, kFloats, kText, kLayer };
};
struct Graph {
  enum { kInputCount, kNodes, kOutputs, kLabels };
};
struct Port {
  enum { kName, kType, kShape, kSizeNames, kScale, kZeroPoint };
};
struct State {
  enum { kName, kInitial, kShape, kCache };
};
struct Signature {
  enum { kName, kGraph, kInputs, kOutputs, kStates, kIndependentRows };
};
struct Entry {
  enum { kKey, kValue };
};
struct SelfTest {
  enum { kSignature, kInputs, kDigest };
};
// Only the converter reads its later fields.
struct Provenance {
  enum { kMode, kMaxError, kFloatLayers, kStateInputs, kStateOutputs, kLabels };
};
struct CtcDecoding {
  enum { kLongestSeconds, kWindowSeconds };
};
struct WhisperDecoding {
  enum {
    kEncoder,
    kDecoder,
    kPrompt,
    kLanguages,
    kLanguageTokens,
    kTaskToken,
    kEndToken,
    kNoTimestampsToken,
    kSuppressed,
    kSuppressedAtStart,
    kLatestFirstTimestamp,
    kAlwaysTimestamps,
    kPositions,
    kMostNewTokens
  };
};
struct Transcription {
  enum { kSpellings, kEnds, kReplaced, kReplacements, kCtc, kWhisper };
};
struct Pipeline {
  enum { kMedium, kAnswer, kSignature, kTranscription };
};
struct Model {
  enum {
    kOperators,
    kConstants,
    kGraphs,
    kSignatures,
    kStates,
    kLayers,
    kMetadata,
    kSelfTests,
    kProvenance,
    kText,
    kPipeline
  };
};

}  // namespace edgeflow::fields
