#pragma once

// What a function's kernel sees, and Scalar(), which makes a kernel of a function on plain values.

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "expr/node.h"

namespace freshet::expr {

class Frame;

// One run of a kernel. Arguments and result have size() rows, of which only rows() count: the others hold
// anything, and are neither read nor written.
class KernelCall {
 public:
  KernelCall(Frame& frame, const Node& node, std::span<const ColumnPtr> args, Rows rows)
      : frame_(frame), node_(node), args_(args), rows_(rows) {}

  Rows rows() const { return rows_; }  // Ascending, never empty.
  size_t size() const;
  const Type& type() const { return node_.type; }
  size_t arg_count() const { return args_.size(); }
  const Column& arg(size_t index) const { return *args_[index]; }

  // The result, whose rows start with a zero or empty value. Its text may point into the arguments' text,
  // into static memory or into what its Allocate() gave, but not into the kernel's own state.
  Column& out();
  // In place of out(): a column of type() and size(), which may share its parts with the arguments.
  void SetResult(ColumnPtr result) { out_ = std::move(result); }

  // Calls `visit(row)` for each of rows(). An Error that it throws fails that row alone.
  template <typename Visit>
  void ForEachRow(Visit&& visit) {
    for (const uint32_t *next = rows_.data(), *const end = next + rows_.size(); next != end; ++next) {
      try {
        for (; next != end; ++next) visit(*next);
        return;
      } catch (Error& error) {
        Fail(*next, std::move(error));
      }
    }
  }
  // An error without a span gets the call's.
  void Fail(uint32_t row, Error error);
  bool HasFailed(uint32_t row) const;

  // Counts memory against the budget. Call it before building anything much larger than the arguments. What
  // it throws is no Error and must pass through the kernel.
  void Charge(size_t bytes);
  void Charge(size_t count, size_t bytes_each);
  // For rows that are about to be copied or to become items of a list.
  void ChargeValues(const Column& column, size_t begin, size_t count);
  // Charged forms of Column's calls, for out() or one of its children.
  void SetText(Column& column, size_t row, std::string_view text);
  ItemRange AddItems(Column& column, size_t row, size_t count);

  // Runs the kLambda argument `index` on a batch of its parameters. Row i of that batch belongs to row
  // `owners[i]` of this call, which its errors fail. `owners` never descends.
  ColumnPtr Apply(size_t index, std::span<const ColumnPtr> parameters, Rows owners);
  int64_t NowMicros();
  // Reports a row for Evaluation::malformed_rows.
  void NoteMalformed(uint32_t row);

  // For the evaluator.
  ColumnPtr Finish();

 private:
  Frame& frame_;
  const Node& node_;
  std::span<const ColumnPtr> args_;
  Rows rows_;
  ColumnPtr out_;
  bool owns_out_ = false;
};

// The row that a Scalar() function is computing, for one that asks for it as its first parameter.
struct CurrentRow {
  KernelCall& call;
  uint32_t row;
};

namespace detail {

template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <typename T>
struct Reader {
  explicit Reader(const Column& column) : values(column.Values<Stored<T>>().data()) {}
  T operator()(uint32_t row) const { return static_cast<T>(values[row]); }
  const Stored<T>* values;
};
template <typename T>
struct Reader<std::optional<T>> {
  explicit Reader(const Column& source) : column(source), value(source) {}
  std::optional<T> operator()(uint32_t row) const {
    return column.HasValue(row) ? std::optional<T>(value(row)) : std::nullopt;
  }
  const Column& column;
  Reader<T> value;
};
template <typename T>
struct Reader<std::span<const T>> {
  explicit Reader(const Column& column) : ranges(column), items(column.child(0)->Values<T>()) {}
  std::span<const T> operator()(uint32_t row) const {
    return items.subspan(ranges(row).begin, ranges(row).size);
  }
  Reader<ItemRange> ranges;
  std::span<const T> items;
};

template <typename T>
void Write(KernelCall& call, Column& out, size_t row, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    call.SetText(out, row, value);
  } else if constexpr (requires { value.has_value(); }) {
    value ? Write(call, out, row, *value) : out.SetNull(row);
  } else if constexpr (requires { value.capacity(); }) {
    size_t item_row = call.AddItems(out, row, value.size()).begin;
    for (const typename T::value_type& item : value) Write(call, *out.child(0), item_row++, item);
  } else {
    out.Values<Stored<T>>().data()[row] = value;
  }
}

// Aborts unless the column's slots have that size: a kernel must agree with its signature.
void CheckSlot(const Column& column, size_t bytes);
template <typename T>
void CheckLayout(const Column& column) {
  if constexpr (requires(T value) { value.has_value(); }) {
    CheckLayout<typename T::value_type>(column);
  } else if constexpr (!std::is_class_v<T>) {
    CheckSlot(column, sizeof(T));
  }
}

template <typename Result, typename... Args, typename Function, size_t... kIndex>
void RunScalar(KernelCall& call, const Function& function, std::index_sequence<kIndex...>) {
  Column& out = call.out();
  (CheckLayout<Args>(call.arg(kIndex)), ...);
  CheckLayout<Result>(out);
  call.ForEachRow([&, ... read = Reader<Args>(call.arg(kIndex))](uint32_t row) {
    if constexpr (std::is_invocable_v<Function, CurrentRow, Args...>) {
      Write(call, out, row, function(CurrentRow{call, row}, read(row)...));
    } else {
      Write(call, out, row, function(read(row)...));
    }
  });
}

template <typename Function, typename Result, typename... Args>
void RunScalar(KernelCall& call, const Function& function, Result (Function::*)(Args...) const) {
  RunScalar<Result, Args...>(call, function, std::index_sequence_for<Args...>());
}
template <typename Function, typename Result, typename... Args>
void RunScalar(KernelCall& call, const Function& function, Result (Function::*)(CurrentRow, Args...) const) {
  RunScalar<Result, Args...>(call, function, std::index_sequence_for<Args...>());
}

}  // namespace detail

// A kernel that calls `function`, a lambda with named parameter types, once for each row.
//
// It takes, by value and after an optional CurrentRow: a number as types/layout.h gives it, bool,
// std::string_view, std::span<const T> for a list, or std::optional of those for an optional argument.
// It returns a number, bool, std::string (copied), std::string_view (shared; see KernelCall::out()),
// std::vector of those for a list, or std::optional of those for NULL. It throws an Error to fail its row.
template <typename Function>
Kernel Scalar(Function function) {
  return [function = std::move(function)](KernelCall& call) {
    detail::RunScalar(call, function, &Function::operator());
  };
}

}  // namespace freshet::expr
