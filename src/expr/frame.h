#pragma once

// The evaluator. A node is computed for a selection of rows into a column as long as the batch, and only for
// rows that reach it. So whatever fails fails its whole row, which nothing is computed for afterwards.

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "expr/program.h"

namespace freshet::expr {

// Thrown when an evaluation has used up its budget. It is no Error because it may be no row's fault.
struct OverBudget {};

// What a row that is over the budget by itself fails with.
Error OverBudgetError(size_t budget_bytes);

// What all frames of one evaluation share.
struct Run {
  EvaluationOptions options;
  // The nodes whose results are worth keeping; null for all.
  const std::unordered_set<const Node*>* shared = nullptr;
  std::optional<size_t> watched_json_input;
  std::optional<int64_t> now_us;
  size_t spent_bytes = 0;
  std::vector<uint8_t> failed;  // By row of the batch; empty until one fails.
  std::vector<RowError> errors;
  std::vector<uint32_t> malformed_rows;

  void Charge(size_t count, size_t bytes_each);
  // Charges for the values as if they shared nothing, which bounds whatever walks or copies them later.
  void ChargeValues(const Column& column, size_t begin, size_t count);
};

// Gives a field of a tuple, with its values at least in those rows.
using FieldReader = std::function<ColumnPtr(size_t field, Rows rows)>;

// The rows of a batch, or of one run of a lambda, and what has been computed for them.
class Frame {
 public:
  Frame(Run& run, std::span<const ColumnPtr> inputs, size_t size);
  // For a lambda of that level. Row i belongs to row `owners[i]` of `parent`.
  Frame(Frame& parent, uint8_t level, std::span<const ColumnPtr> parameters, Rows owners);

  Run& run() const { return run_; }
  size_t size() const { return size_; }

  // The node, of which only members are used, is not computed.
  void Provide(const Node& node, FieldReader reader) {
    provided_ = &node;
    read_provided_ = std::move(reader);
  }
  // For every row that has not failed.
  ColumnPtr Evaluate(const Node& node);
  ColumnPtr NewColumn(const Type& type);
  void Fail(uint32_t row, Error error, const Span& span);
  bool HasFailed(uint32_t row) const { return !run_.failed.empty() && run_.failed[BatchRow(row)] != 0; }
  uint32_t BatchRow(uint32_t row) const { return parent_ == nullptr ? row : parent_->BatchRow(owners_[row]); }

 private:
  class Selection;
  struct Division;
  struct Kept {
    ColumnPtr column;
    std::vector<uint8_t> done;  // By row; empty if all are.
    bool owned = false;         // The column was made here, so more rows may be copied into it.
  };

  // `rows` ascend, and none has failed.
  ColumnPtr Evaluate(const Node& node, Rows rows);
  ColumnPtr EvaluateOnce(const Node& node, Rows rows);
  ColumnPtr Compute(const Node& node, Rows rows);
  ColumnPtr Capture(const Node& node, Rows rows);
  template <typename Test>
  static Division Divided(Rows rows, Test test);
  std::shared_ptr<const Division> Divide(const ColumnPtr& condition, Rows rows);
  ColumnPtr ComputeIf(const Node& node, Rows rows);
  ColumnPtr ComputeIfPresent(const Node& node, Rows rows);
  ColumnPtr ComputeCoalesce(const Node& node, Rows rows);
  ColumnPtr ComputeLogical(const Node& node, Rows rows);
  ColumnPtr ComputeUnwrap(const Node& node, Rows rows);
  ColumnPtr ComputeFromArgs(const Node& node, Rows rows);
  void FailUnwrap(const Node& node, Rows rows);
  void Merge(ColumnPtr& result, const Column& part, Rows rows, const Type& type);

  Run& run_;
  Frame* parent_ = nullptr;
  uint8_t level_ = 0;
  std::span<const ColumnPtr> inputs_;
  Rows owners_;
  size_t size_;
  std::vector<uint32_t> all_rows_;
  std::unordered_map<const Node*, Kept> kept_;
  ColumnPtr divided_by_;
  std::shared_ptr<const Division> last_division_;
  const Node* provided_ = nullptr;
  FieldReader read_provided_;
};

// A struct or tuple column that shares its fields, which have `rows` rows.
ColumnPtr RecordColumn(const Type& type, size_t rows, std::vector<ColumnPtr> fields);
// The memory of one row, apart from text and items.
size_t RowBytes(const Column& column);
// Column::Gather, but lists and dicts share their items with `column`.
ColumnPtr GatherShallow(const Column& column, Rows rows);

}  // namespace freshet::expr
