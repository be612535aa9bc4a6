#pragma once

#include <cstdint>
#include <vector>

#include "cdc/debezium/events.h"
#include "json/stored_shredder.h"

namespace freshet::debezium {

// A batch of messages that are all envelopes of writes and deletes, with one schema and one set of fields.
// Their values stay as the topic stores them until a column of them is asked for.
struct PlainEvents {
  // `field` is a position in EventReader::names().
  ColumnPtr After(size_t field) { return paths.Read(first_field_path + field, writes); }
  ColumnPtr OldKey(size_t part, Rows rows) { return paths.Read(first_key_path + part, rows); }
  ColumnPtr Sequence(size_t part, Rows rows) { return paths.Read(first_sequence_path + part, rows); }

  json::StoredPaths paths;
  size_t first_field_path;
  size_t first_key_path;
  size_t first_sequence_path;

  json::Node schema;
  ColumnPtr schema_owner;
  std::vector<uint32_t> fields;  // Those that each `after` has.

  std::vector<Action> actions;  // By message, as the next.
  std::vector<int64_t> commit_times_us;
  std::vector<uint32_t> writes;
  std::vector<uint32_t> updates;  // The writes that have a `before`.
  std::vector<uint32_t> deletes;
};

// Of a shredded column; empty where the path leads nowhere.
inline json::Node NodeAt(const Column& nodes, size_t row) {
  return nodes.HasValue(row) ? nodes.Values<json::Node>()[row] : json::Node();
}

}  // namespace freshet::debezium
