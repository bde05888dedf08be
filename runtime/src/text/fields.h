// The numbers of the fields of schema/text.fbs. A test holds them to flatc's.
#pragma once

namespace edgeflow::text::fields {

struct Pattern {
  enum { kStarts, kClasses, kColumns, kTransitions };
};
struct NormalForm {
  enum { kDecomposed, kEnds, kExpansions, kMarks, kMarkClasses, kFirsts, kSeconds, kComposites };
};
struct CharacterMap {
  enum { kFirsts, kSeconds, kEnds, kReplacements };
};
struct AddedToken {
  enum { kContent, kId, kStripsLeft, kStripsRight, kSingleWord };
};
struct Step {
  enum {
    kAction,
    kAddedTokens,
    kNormalForm,
    kPattern,
    kText,
    kUnlessPresent,
    kOnlyFirst,
    kDelimiter,
    kInverted,
    kCharacterMap
  };
};
struct Vocabulary {
  enum {
    kSpellings,
    kLengths,
    kFlags,
    kAlgorithm,
    kMerged,
    kCuts,
    kWholeWords,
    kByteTokens,
    kUnknown,
    kFusesUnknown,
    kSpaceMark,
    kOpening,
    kContinuationMark,
    kLongestWord,
    kScores
  };
};
struct Joint {
  enum { kAllowed, kText, kTrimsPrevious, kTrimsNext };
};
struct Keyword {
  enum { kRole, kText };
};
struct Chat {
  enum { kRefusal, kJoints, kSpaces, kMayBeEmpty, kReasoningEnd, kReasoningPadding, kKeywords };
};
struct Sampling {
  enum { kMaxTokens, kTopK, kTemperature, kTopP, kMinP, kRepetitionPenalty };
};
struct Text {
  enum {
    kVersion,
    kVocabulary,
    kSteps,
    kSpaces,
    kWordCharacters,
    kTokensBefore,
    kTokensAfter,
    kStopTokens,
    kLongestContext,
    kChat,
    kSampling,
    kEncodesOnly,
    kPrefix,
    kTruncatesLeft,
    kMayBeEmpty
  };
};

}  // namespace edgeflow::text::fields
