#include "expr/frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "expr/kernel.h"

namespace freshet::expr {
namespace {

bool HasItems(const Type& type) {
  return type.kind() == Kind::kList || type.kind() == Kind::kDict ||
         std::ranges::any_of(type.fields(), HasItems, &Field::type);
}

// The column under another type, which the caller may then change apart from its children.
ColumnPtr Retyped(ColumnPtr column, const Type& type) {
  if (column.use_count() > 1) return column->As(type);
  column->Retype(type);
  return column;
}

bool MayBeWrittenAs(const ColumnPtr& column, const Type& type) {
  return column.use_count() == 1 && column->child_count() == 0 && column->type() == type;
}

// What one arm of an IF gave, and for which rows.
struct Branch {
  ColumnPtr value;
  Rows rows;
};

}  // namespace

size_t RowBytes(const Column& column) {
  size_t bytes = column.slot_bytes() + 1;
  if (column.layout() != Layout::kFields) return bytes;
  for (size_t i = 0; i < column.child_count(); ++i) bytes += RowBytes(*column.child(i));
  return bytes;
}

Error OverBudgetError(size_t budget_bytes) {
  return {.code = SqlState::kProgramLimitExceeded,
          .message = fmt::format("the expression builds over {} MiB of values", budget_bytes / limits::kMiB),
          .hint = "Build shorter lists or strings."};
}

void Run::Charge(size_t count, size_t bytes_each) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > options.budget_bytes - spent_bytes) {
    throw OverBudget{};
  }
  spent_bytes += bytes;
}

void Run::ChargeValues(const Column& column, size_t begin, size_t count) {
  Charge(count, std::max<size_t>(column.slot_bytes(), 1));
  if (column.layout() == Layout::kBytes) {
    size_t bytes = 0;
    for (const std::string_view text : column.Values<std::string_view>().subspan(begin, count)) {
      bytes += text.size();
    }
    Charge(bytes, 1);
  }
  for (size_t i = 0; i < column.child_count(); ++i) {
    if (column.layout() == Layout::kFields) {
      ChargeValues(*column.child(i), begin, count);
      continue;
    }
    for (const ItemRange items : column.Values<ItemRange>().subspan(begin, count)) {
      ChargeValues(*column.child(i), items.begin, items.size);
    }
  }
}

ColumnPtr RecordColumn(const Type& type, size_t rows, std::vector<ColumnPtr> fields) {
  ColumnPtr record = Column::Make(type, 0);
  // Empty stand-ins keep Resize from allocating fields that are about to be replaced.
  const ColumnPtr stand_in = Column::Make(Kind::kTuple, 0);
  for (size_t i = 0; i < fields.size(); ++i) record->SetChild(i, stand_in);
  record->Resize(rows);
  for (size_t i = 0; i < fields.size(); ++i) record->SetChild(i, std::move(fields[i]));
  return record;
}

ColumnPtr GatherShallow(const Column& column, Rows rows) {
  if (column.child_count() == 0) return column.Gather(rows);
  ColumnPtr result = Column::Make(column.type(), rows.size());
  const bool has_items = column.layout() == Layout::kItems;
  for (size_t i = 0; i < rows.size(); ++i) {
    result->SetNullLevel(i, column.NullLevel(rows[i]));
    if (has_items) result->Values<ItemRange>()[i] = column.Values<ItemRange>()[rows[i]];
  }
  for (size_t i = 0; i < column.child_count(); ++i) {
    result->SetChild(i, has_items ? column.child(i) : GatherShallow(*column.child(i), rows));
  }
  return result;
}

struct Frame::Division {
  std::vector<uint32_t> passed;
  std::vector<uint32_t> others;
};

template <typename Test>
Frame::Division Frame::Divided(Rows rows, Test test) {
  Division division{std::vector<uint32_t>(rows.size()), std::vector<uint32_t>(rows.size())};
  uint32_t* next_passed = division.passed.data();
  uint32_t* next_other = division.others.data();
  for (const uint32_t row : rows) {
    const bool passes = test(row);
    *next_passed = row;
    *next_other = row;
    next_passed += passes;
    next_other += !passes;
  }
  division.passed.resize(next_passed - division.passed.data());
  division.others.resize(next_other - division.others.data());
  return division;
}

// Rows that are still being worked on. Those that fail drop out.
class Frame::Selection {
 public:
  Selection(const Frame& frame, Rows rows)
      : frame_(frame), rows_(rows), failures_(frame.run_.errors.size()) {}

  Rows Live() {
    if (const size_t failures = frame_.run_.errors.size(); failures != failures_) {
      failures_ = failures;
      Split([this](uint32_t row) { return frame_.HasFailed(row); });
    }
    return rows_;
  }

  // Only these of the rows that Live() last gave. They must last while they are in use.
  void Keep(Rows rows) { rows_ = rows; }

  // Removes the live rows that pass the test, and returns them.
  template <typename Test>
  std::vector<uint32_t> Take(Test test) {
    Live();
    return Split(test);
  }

  std::vector<uint32_t> TakeNull(const Column& column) {
    if (!column.may_have_nulls() || !column.type().is_nullable()) return {};
    return Take([&column](uint32_t row) { return column.IsNull(row); });
  }

 private:
  template <typename Test>
  std::vector<uint32_t> Split(Test test) {
    Division division = Divided(rows_, test);
    rows_ = storage_ = std::move(division.others);
    return std::move(division.passed);
  }

  const Frame& frame_;
  Rows rows_;
  std::vector<uint32_t> storage_;
  size_t failures_;
};

Frame::Frame(Run& run, std::span<const ColumnPtr> inputs, size_t size)
    : run_(run), inputs_(inputs), size_(size), all_rows_(AllRows(size)) {}

Frame::Frame(Frame& parent, uint8_t level, std::span<const ColumnPtr> parameters, Rows owners)
    : run_(parent.run_),
      parent_(&parent),
      level_(level),
      inputs_(parameters),
      owners_(owners),
      size_(owners.size()),
      all_rows_(AllRows(size_)) {}

ColumnPtr Frame::NewColumn(const Type& type) {
  ColumnPtr column = Column::Make(type, 0);
  run_.Charge(size_, RowBytes(*column));
  column->Resize(size_);
  return column;
}

void Frame::Fail(uint32_t row, Error error, const Span& span) {
  if (parent_ != nullptr) return parent_->Fail(owners_[row], std::move(error), span);
  run_.failed.resize(size_);
  if (std::exchange(run_.failed[row], 1) != 0) return;
  if (!error.span.source) error.span = span;
  run_.errors.push_back({.row = row, .error = std::move(error)});
}

ColumnPtr Frame::Evaluate(const Node& node) {
  if (!run_.errors.empty()) std::erase_if(all_rows_, [this](uint32_t row) { return HasFailed(row); });
  return Evaluate(node, all_rows_);
}

ColumnPtr Frame::Evaluate(const Node& node, Rows rows) {
  if (rows.empty()) return NewColumn(node.type);
  if (run_.options.cancellation != nullptr) run_.options.cancellation->ThrowIfRequested();
  return run_.shared == nullptr || run_.shared->contains(&node) ? EvaluateOnce(node, rows)
                                                                : Compute(node, rows);
}

ColumnPtr Frame::EvaluateOnce(const Node& node, Rows rows) {
  Kept& kept = kept_[&node];
  if (!kept.column) {
    kept.column = Compute(node, rows);
    const bool fills_all = node.op == Op::kConstant || (node.op == Op::kInput && parent_ == nullptr);
    if (rows.size() == size_ || fills_all) return kept.column;
    kept.done.resize(size_);
    for (const uint32_t row : rows) kept.done[row] = 1;
    return kept.column;
  }
  if (kept.done.empty()) return kept.column;
  std::vector<uint32_t> missing;
  for (const uint32_t row : rows) {
    if (kept.done[row] == 0) missing.push_back(row);
  }
  if (missing.empty()) return kept.column;
  if (!std::exchange(kept.owned, true)) {
    std::vector<uint32_t> done;
    for (uint32_t row = 0; row < size_; ++row) {
      if (kept.done[row] != 0) done.push_back(row);
    }
    const ColumnPtr first = std::exchange(kept.column, nullptr);
    Merge(kept.column, *first, done, node.type);
  }
  Merge(kept.column, *Compute(node, missing), missing, node.type);
  for (const uint32_t row : missing) kept.done[row] = 1;
  return kept.column;
}

// Copies those rows of `part` into `result`, which it first makes if that is null.
void Frame::Merge(ColumnPtr& result, const Column& part, Rows rows, const Type& type) {
  if (!result) result = NewColumn(type);
  if (HasItems(type)) {
    for (const uint32_t row : rows) run_.ChargeValues(part, row, 1);
  }
  result->CopyRows(rows, part, rows);
}

ColumnPtr Frame::Compute(const Node& node, Rows rows) {
  if (node.op == Op::kConstant) {
    if (size_ == 1) return node.value;
    run_.Charge(size_, RowBytes(*node.value));
    return GatherShallow(*node.value, std::vector<uint32_t>(size_));
  }
  // What does not depend on this lambda's parameters is computed once for each of the parent's rows.
  if (parent_ != nullptr && (node.free_levels >> level_ & 1) == 0) return Capture(node, rows);
  switch (node.op) {
    case Op::kInput:
    case Op::kParameter: {
      const ColumnPtr& input = inputs_[node.index];
      return input->type() == node.type ? input : input->As(node.type);
    }
    case Op::kIf:
      return ComputeIf(node, rows);
    case Op::kIfPresent:
      return ComputeIfPresent(node, rows);
    case Op::kCoalesce:
      return ComputeCoalesce(node, rows);
    case Op::kAnd:
    case Op::kOr:
      return ComputeLogical(node, rows);
    case Op::kJust:
    case Op::kRetype:
      return Retyped(Evaluate(*node.args[0], rows), node.type);
    case Op::kUnwrap:
      return ComputeUnwrap(node, rows);
    case Op::kMember:
      if (node.args[0].get() == provided_) return read_provided_(node.index, rows);
      return Evaluate(*node.args[0], rows)->child(node.index);
    default:
      return ComputeFromArgs(node, rows);
  }
}

ColumnPtr Frame::Capture(const Node& node, Rows rows) {
  std::vector<uint32_t> parent_rows;
  for (const uint32_t row : rows) {
    if (parent_rows.empty() || parent_rows.back() != owners_[row]) parent_rows.push_back(owners_[row]);
  }
  const ColumnPtr captured = parent_->EvaluateOnce(node, parent_rows);
  run_.Charge(size_, RowBytes(*captured));
  return GatherShallow(*captured, owners_);
}

// A row's fields often choose by one condition, so its rows are divided once.
std::shared_ptr<const Frame::Division> Frame::Divide(const ColumnPtr& condition, Rows rows) {
  const bool are_all = rows.size() == size_;
  if (are_all && condition == divided_by_) return last_division_;
  auto division = std::make_shared<const Division>(
      Divided(rows, [&column = *condition, values = condition->Values<uint8_t>().data()](uint32_t row) {
        return (values[row] != 0) & column.HasValue(row);
      }));
  if (are_all) std::tie(divided_by_, last_division_) = std::pair(condition, division);
  return division;
}

ColumnPtr Frame::ComputeIf(const Node& node, Rows rows) {
  Selection undecided(*this, rows);
  std::shared_ptr<const Division> division;  // It holds the undecided rows.
  std::shared_ptr<const Division> latest_division;
  ColumnPtr result;
  Branch latest;  // Not yet merged.
  for (size_t i = 0; i + 1 < node.args.size() && !undecided.Live().empty(); i += 2) {
    const ColumnPtr condition = Evaluate(*node.args[i], undecided.Live());
    division = Divide(condition, undecided.Live());
    undecided.Keep(division->others);
    if (division->passed.empty()) continue;
    if (latest.value) Merge(result, *latest.value, latest.rows, node.type);
    latest_division = division;
    latest = {Evaluate(*node.args[i + 1], division->passed), division->passed};
  }
  const Rows rest = undecided.Live();
  if (!latest.value) return Evaluate(*node.args.back(), rest);
  if (!rest.empty()) {
    Branch larger{Evaluate(*node.args.back(), rest), rest};
    if (larger.rows.size() < latest.rows.size()) std::swap(larger, latest);
    if (!result && MayBeWrittenAs(larger.value, node.type)) {
      result = std::move(larger.value);
    } else {
      Merge(result, *larger.value, larger.rows, node.type);
    }
  } else if (!result) {
    return std::move(latest.value);
  }
  Merge(result, *latest.value, latest.rows, node.type);
  return result;
}

ColumnPtr Frame::ComputeIfPresent(const Node& node, Rows rows) {
  Selection present(*this, rows);
  std::vector<uint32_t> absent;
  for (const NodePtr& guard : std::span(node.args).subspan(1)) {
    const std::vector<uint32_t> nulls = present.TakeNull(*Evaluate(*guard, present.Live()));
    absent.insert(absent.end(), nulls.begin(), nulls.end());
  }
  ColumnPtr result = Evaluate(*node.args[0], present.Live());
  if (absent.empty() && result->type() == node.type) return result;
  result = Retyped(std::move(result), node.type);
  for (const uint32_t row : absent) result->SetNull(row);
  return result;
}

ColumnPtr Frame::ComputeCoalesce(const Node& node, Rows rows) {
  Selection undecided(*this, rows);
  ColumnPtr result;
  for (const NodePtr& arg : node.args) {
    if (undecided.Live().empty()) break;
    ColumnPtr value = Evaluate(*arg, undecided.Live());
    const bool is_last = &arg == &node.args.back();
    const std::vector<uint32_t> chosen =
        undecided.Take([&](uint32_t row) { return is_last || !value->IsNull(row); });
    if (!result && undecided.Live().empty()) return Retyped(std::move(value), node.type);
    if (!chosen.empty()) Merge(result, *value, chosen, node.type);
  }
  return result ? result : NewColumn(node.type);
}

ColumnPtr Frame::ComputeLogical(const Node& node, Rows rows) {
  const uint8_t decisive = node.op == Op::kOr ? 1 : 0;
  ColumnPtr result = NewColumn(node.type);
  const auto out = result->Values<uint8_t>();
  std::ranges::fill(out, 1 - decisive);
  Selection undecided(*this, rows);
  for (const NodePtr& arg : node.args) {
    if (undecided.Live().empty()) break;
    const ColumnPtr operand = Evaluate(*arg, undecided.Live());
    const auto decides = [&column = *operand, values = operand->Values<uint8_t>().data(), decisive](
                             uint32_t row) { return (values[row] == decisive) & column.HasValue(row); };
    for (const uint32_t row : undecided.Take(decides)) {
      out[row] = decisive;
      result->SetNullLevel(row, 0);
    }
    if (!operand->may_have_nulls()) continue;
    for (const uint32_t row : undecided.Live()) {
      if (!operand->HasValue(row)) result->SetNull(row);
    }
  }
  return result;
}

ColumnPtr Frame::ComputeUnwrap(const Node& node, Rows rows) {
  Selection present(*this, rows);
  ColumnPtr value = Evaluate(*node.args[0], rows);
  // There is seldom a NULL, and looking for one costs less than splitting the rows.
  const auto is_null = [&column = *value](uint32_t row) { return column.IsNull(row); };
  if (value->may_have_nulls() && std::ranges::any_of(rows, is_null)) FailUnwrap(node, present.Take(is_null));
  return Retyped(std::move(value), node.type);
}

void Frame::FailUnwrap(const Node& node, Rows rows) {
  const ColumnPtr messages = node.args.size() > 1 ? Evaluate(*node.args[1], rows) : nullptr;
  for (const uint32_t row : rows) {
    // In YQL's own words, which people search for.
    Error error{.code = SqlState::kNullValueNotAllowed, .message = "Failed to unwrap empty optional"};
    if (messages && messages->HasValue(row)) {
      run_.Charge(messages->Bytes(row).size(), 1);
      error.message += fmt::format(": {}", messages->Bytes(row));
    }
    Fail(row, std::move(error), node.span);
  }
}

ColumnPtr Frame::ComputeFromArgs(const Node& node, Rows rows) {
  Selection selection(*this, rows);
  std::vector<ColumnPtr> args;
  args.reserve(node.args.size());
  for (const NodePtr& arg : node.args) {
    args.push_back(arg->op == Op::kLambda ? nullptr : Evaluate(*arg, selection.Live()));
  }
  if (selection.Live().empty()) return NewColumn(node.type);
  if (node.op == Op::kRecord) return RecordColumn(node.type, size_, std::move(args));
  KernelCall call(*this, node, args, selection.Live());
  node.kernel(call);
  return call.Finish();
}

}  // namespace freshet::expr
