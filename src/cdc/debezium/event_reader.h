#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cdc/debezium/events.h"
#include "cdc/debezium/plain_events.h"
#include "json/shredder.h"
#include "json/stored_shredder.h"

namespace freshet::debezium {

// Reads batches of messages as ReadEvent does, but faster. It learns from a batch's first row where the
// envelope is and what the fields are called, and has the shredder find them all; only messages of another
// kind are walked.
class EventReader {
 public:
  EventReader(std::vector<std::string> key_columns, std::vector<json::Path> sequence_paths);

  // `bodies` must outlast the events.
  void Start(const Column& bodies);
  // The fields that an event's after_values are of. They change only in Start().
  const std::vector<std::string>& names() const { return names_; }

  // Messages are read in order. Null if this one is not JSON. The event lasts until the next call.
  Event* Read(uint32_t message);
  // All at once, if they are plain. The result lasts no longer than the messages.
  std::optional<PlainEvents> ReadStored(const json::StoredMessages& messages);

 private:
  void LearnFrom(const Column& bodies);
  void Plan();
  void ShredFrom(uint32_t message);
  // `fixed` has a node for each of the paths that every plan begins with. False unless they show a plain
  // write or delete.
  bool ReadEnvelope(const json::Node* fixed, Event& event) const;
  bool FindFields(const Column& afters, PlainEvents& events) const;
  bool HoldsNothingElse(json::Node object, std::span<const json::Node> values) const;

  std::vector<std::string> key_columns_;
  std::vector<json::Path> sequence_paths_;

  json::Path envelope_;
  std::vector<std::string> names_;
  std::unique_ptr<json::Shredder> shredder_;
  std::unique_ptr<json::StoredShredder> stored_shredder_;

  const Column* bodies_ = nullptr;
  uint32_t shredded_begin_ = 0;
  uint32_t shredded_end_ = 0;
  json::Shredded shredded_;        // Of the messages between those.
  std::vector<json::Node> found_;  // One message's node for each path.
  Event event_;                    // Filled in place: making a new one costs as much as filling it.
};

}  // namespace freshet::debezium
