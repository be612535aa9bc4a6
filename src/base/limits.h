#pragma once

#include <cstddef>

// Every limit that a user can meet. Past one, the answer is SqlState::kProgramLimitExceeded.
namespace freshet::limits {

inline constexpr size_t kMiB = size_t{1} << 20;

inline constexpr size_t kScriptBytes = 64 * kMiB;
inline constexpr size_t kNestingDepth = 200;  // Of expressions, types and subqueries.
inline constexpr size_t kJsonDepth = 256;
inline constexpr size_t kJsonPathWork =
    128 * kMiB;  // Bytes read and made by one SQL/JSON path, on one value.

inline constexpr size_t kMessageBytes = 64 * kMiB;
inline constexpr size_t kRowBytes = 16 * kMiB;
// Of an imported file: room for the largest row with all its bytes in hex.
inline constexpr size_t kLineBytes = 2 * kRowBytes + kMiB;
inline constexpr size_t kKeyBytes = kMiB;
// Of a decimal that a Debezium message holds as base64.
inline constexpr size_t kDecimalBytes = 4096;
inline constexpr int kDecimalScale = 16383;

inline constexpr size_t kEvaluationBytes = 512 * kMiB;  // Values built by one batch of an expression.
// These three count with named expressions and lambdas written out in full.
inline constexpr size_t kExpandedDepth = 500;
inline constexpr size_t kInlinedExpressions = 200'000;
inline constexpr size_t kTypeParts = 20'000;
inline constexpr size_t kListLambdaDepth = 32;  // Of ListMap and the like inside each other's lambdas.

// Of one statement, with named queries written out in full.
inline constexpr size_t kQueryDepth = 64;
inline constexpr size_t kSelects = 10'000;
inline constexpr size_t kJoins = 100;  // Each FLATTEN BY item counts as one.

inline constexpr size_t kNameBytes = 1024;
inline constexpr size_t kColumns = 4096;
inline constexpr size_t kPartitions = 1024;
inline constexpr size_t kConsumers = 3000;  // Of one topic.

}  // namespace freshet::limits
