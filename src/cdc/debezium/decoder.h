#pragma once

// Turns Debezium's JSON messages into changes to a table. docs/debezium.md lists what it reads.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/log.h"
#include "catalog/definitions.h"
#include "cdc/change_rows.h"

namespace freshet {

namespace json {
class StoredMessages;
}

// The columns that a transfer with FORMAT adds to its source's.
inline constexpr std::string_view kUpdateTimeColumn = "last_update_timestamp";
inline constexpr std::string_view kIsDeletedColumn = "is_deleted";
inline constexpr std::string_view kValidFromColumn = "valid_from";
inline constexpr std::string_view kValidToColumn = "valid_to";
inline constexpr std::string_view kIsCurrentColumn = "is_current";

struct DebeziumSetup {
  const TransferDef& transfer;
  const TableDef* target = nullptr;  // Null while it does not exist.
  // The local table whose changefeed is read, if one is. Its column types say how values are encoded.
  const TableDef* source_table = nullptr;
  // Told of dropped nanoseconds and clamped infinities. It must outlast the decoder.
  Log* log = nullptr;
};

// The messages from `first` on were captured from an outside table, which cdc/captured_table.h describes so.
// An empty text ends a run.
struct CapturedRun {
  uint32_t first = 0;
  std::string_view table;
};

// Not thread-safe. The columns that the SCD rules maintain are left NULL: is_deleted under soft deletes, and
// valid_from, valid_to and is_current under SCD 2. An update that changes the key gives a delete and then a
// write.
class DebeziumDecoder {
 public:
  // Copies what it needs. Throws if the target does not suit the transfer.
  explicit DebeziumDecoder(const DebeziumSetup& setup);
  ~DebeziumDecoder();

  // `bodies` and `keys` are String? columns; a NULL body is a tombstone, and `keys` may be a null pointer.
  //
  // A TableDef says: make the target look like this, build a new decoder, and decode these messages again.
  // Its id is kNoObject if the target is to be created. Otherwise it has added columns, or non-key columns
  // with a wider type, to which CAST converts every stored value. A bad message never causes one.
  std::variant<DecodedMessages, TableDef> Decode(const ColumnPtr& bodies, const ColumnPtr& keys,
                                                 std::span<const CapturedRun> captured = {});
  // What Decode() would give, without putting the messages together or parsing them. Nothing unless all are
  // plain writes and deletes, like those that Decode() saw last. `captured_table` is as a CapturedRun's.
  std::optional<DecodedMessages> DecodeStored(const json::StoredMessages& messages,
                                              std::string_view captured_table = {});

  // Whether last_update_timestamp holds commit times rather than a field of the source, as far as the source
  // table and the messages decoded so far tell.
  bool stamps_update_time() const;

  // What the messages so far have shown of their topic, in a form to store. A decoder that recalls it reads
  // the next messages as this one would. Empty text stands for the topic's start.
  std::string Learned() const;
  void Recall(std::string_view learned);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The table that a transfer creates for a local table's changefeed.
TableDef TargetFor(const TransferDef& transfer, const TableDef& source_table);

// Throws if COLUMN_ENCODINGS or SEQUENCE_BY cannot be read.
void CheckDebeziumOptions(const TransferDef& transfer);

}  // namespace freshet
