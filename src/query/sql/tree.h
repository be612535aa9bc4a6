#pragma once

// DuckDB's syntax tree of a query, as json_serialize_sql() gives it.

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/source.h"
#include "query/sql/spelling.h"
#include "types/layout.h"

namespace freshet::sql {

class Runner;

inline constexpr size_t kQueryBytes = size_t{4} << 20;

// A part of a Tree. A missing one is false, and has no text, items or members.
class Node {
 public:
  Node() = default;
  explicit Node(const nlohmann::json& json);

  explicit operator bool() const { return json_ != nullptr; }
  Node operator[](std::string_view member) const;
  std::vector<Node> items() const;
  std::string_view text() const;
  bool flag() const;
  Int128 integer() const;
  double real() const;

  // Whether it is an expression of that class, as "CONSTANT".
  bool Is(std::string_view expression_class) const { return (*this)["class"].text() == expression_class; }
  std::string_view type() const { return (*this)["type"].text(); }

 private:
  const nlohmann::json* json_ = nullptr;
};

class Tree {
 public:
  // Throws unless DuckDB's parser finds exactly one SELECT.
  Tree(Runner& runner, std::string text);
  ~Tree();

  Node query() const;
  size_t text_bytes() const { return source_->text.size(); }
  bool has_parameters() const;
  // Where a table or an expression begins in the client's text, if the parser has noted that.
  Span SpanOf(Node node) const;

 private:
  Span SpanAt(size_t offset) const;
  [[noreturn]] void ThrowComplaint(Node answer) const;

  std::shared_ptr<const SourceText> source_;
  Respelled respelled_;
  std::unique_ptr<nlohmann::json> json_;
};

}  // namespace freshet::sql
