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
struct Pipeline {
  enum { kMedium, kAnswer, kSignature };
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
