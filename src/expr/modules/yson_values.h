#pragma once

// YQL values to and from JSON nodes, for the Yson module and SQL/JSON.

#include <string>

#include "expr/kernel.h"
#include "json/node.h"

namespace freshet::expr {

// A JsonOptions value, unpacked.
struct JsonOptions {
  bool strict = true;
  bool auto_convert = false;

  static JsonOptions Unpack(uint8_t bits) {
    return {.strict = (bits & 1) != 0, .auto_convert = (bits & 2) != 0};
  }
  uint8_t Pack() const { return (strict ? 1 : 0) | (auto_convert ? 2 : 0); }
};

// The part of `type` that no node corresponds to, or null if there is none.
const Type* FindNonJsonType(const Type& type);

// Throws "Cannot parse <kind> value from <node>".
[[noreturn]] void ThrowMismatch(Kind wanted, json::Node node);

// Yson::ConvertTo, into a row that nothing has been written to; the text may be shared with the node's. Where
// the node does not fit, it throws if the options are strict, and else gives NULL for an optional, drops the
// item of a list or dict, or returns false.
bool StoreNode(KernelCall& call, json::Node node, JsonOptions options, const Type& type, Column& column,
               size_t row);

// Yson::From: appends the value as a node.
void AppendNode(std::string& out, const Column& column, size_t row);
// Throws if text that was put together from nodes is nested too deeply to be one.
void CheckJsonLimits(std::string_view text);

}  // namespace freshet::expr
