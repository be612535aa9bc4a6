#pragma once

// Drives a DebeziumDecoder as a transfer does, and shows what it gives as text.

#include <optional>
#include <string>
#include <vector>

#include "cdc/debezium/decoder.h"

namespace freshet::testing {

using Lines = std::vector<std::string>;

// From "id Int64!, price Decimal(10,2)", where "!" marks a key column, which is NOT NULL.
TableDef TableOf(std::string_view columns);
// The reverse.
std::string ColumnsOf(const TableDef& table);

class Feed : Log {
 public:
  // No columns means no target.
  explicit Feed(std::string_view columns, TransferDef transfer = {}, std::string_view source_columns = "");

  // A message is its body or "key|body", where an empty body is a tombstone. The result has, in the order of
  // the messages, lines such as "write 1,Ada,NULL", "delete 1,NULL,NULL", "error 22003" and "malformed". A
  // cell that keeps its stored value is "=".
  Lines Decode(const Lines& messages);
  // The same from bodies as a topic stores them, unless the decoder declines.
  std::optional<Lines> DecodeStored(const Lines& bodies);

  std::string columns() const { return target_ ? ColumnsOf(*target_) : ""; }
  const DecodedMessages& decoded() const { return decoded_; }
  const DebeziumDecoder& decoder() const { return *decoder_; }
  const Lines& warnings() const { return warnings_; }

 private:
  void Write(Severity, std::string_view message) override { warnings_.emplace_back(message); }
  void BuildDecoder();

  TransferDef transfer_;
  std::optional<TableDef> target_;
  std::optional<TableDef> source_;
  std::optional<DebeziumDecoder> decoder_;
  DecodedMessages decoded_;
  Lines warnings_;
};

// An envelope without a schema, committed 1.5 seconds into 1970.
std::string Envelope(std::string_view op, std::string_view before, std::string_view after,
                     std::string_view more_source = "");
inline std::string Created(std::string_view after) { return Envelope("c", "null", after); }
// The payload under a schema of these fields, each written as the members of its object.
std::string WithSchema(const Lines& fields, std::string_view payload);

}  // namespace freshet::testing
