#include "connectors/kafka/records.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>

#include "base/prefetch.h"

namespace freshet::kafka {
namespace {

// 2106-01-01, where the type Timestamp ends.
constexpr int64_t kEndOfTimestampsMs = 4'291'747'200'000;

// The library's thread has received the records, so they are not in this core's cache.
constexpr size_t kPrefetchRecords = 8;
constexpr size_t kPrefetchBytes = 512;

// From a value without headers to the next key: a count, a length, flags, a time, an offset and a length.
constexpr size_t kMostBytesBetweenRecords = 1 + 5 + 1 + 10 + 5 + 5;

void PrefetchStart(const void* data, size_t size) {
  Prefetch({static_cast<const char*>(data), std::min(size, kPrefetchBytes)});
}

// Fills a column of String? with one allocation.
class TextCopier {
 public:
  TextCopier(size_t rows, size_t bytes)
      : column_(Column::Make(Type::Optional(Kind::kString), rows)), next_(column_->Allocate(bytes)) {}

  // A null pointer is NULL, unlike an empty text.
  void Set(size_t row, const void* data, size_t size) {
    if (data == nullptr) return column_->SetNull(row);
    if (size == 0) return;
    std::memcpy(next_, data, size);
    column_->Values<std::string_view>()[row] = {next_, size};
    next_ += size;
  }
  ColumnPtr Take() { return std::move(column_); }

 private:
  ColumnPtr column_;
  char* next_;
};

// Asking librdkafka for a record's headers allocates even if there are none. In Kafka's format their count is
// the byte after the value, and it can be read there while the next record still follows in the same buffer.
bool SurelyHasNoHeaders(const rd_kafka_message_t& record, const rd_kafka_message_t& next) {
  if (record.len == 0) return false;  // An empty value does not point into the buffer.
  const char* const count = static_cast<const char*>(record.payload) + record.len;
  const uintptr_t gap = reinterpret_cast<uintptr_t>(next.key != nullptr ? next.key : next.payload) -
                        reinterpret_cast<uintptr_t>(count);
  return gap > 0 && gap <= kMostBytesBetweenRecords && *count == 0;
}

void AddHeaders(const rd_kafka_message_t& record, OutsideDetails& details) {
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&record, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
       ++i)
    details.AddAttribute(name, {static_cast<const char*>(value), size});
}

}  // namespace

Messages CopyRecords(std::span<const rd_kafka_message_t* const> records) {
  using std::chrono::milliseconds;
  const int64_t now_ms =
      std::chrono::duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
  size_t body_bytes = 0;
  size_t key_bytes = 0;
  for (const rd_kafka_message_t* record : records) {
    body_bytes += record->len;
    key_bytes += record->key_len;
  }
  TextCopier bodies(records.size(), body_bytes);
  TextCopier keys(records.size(), key_bytes);
  OutsideDetails details;
  details.entries.reserve(records.size());
  for (size_t row = 0; row < records.size(); ++row) {
    if (row + kPrefetchRecords < records.size()) {
      const rd_kafka_message_t& later = *records[row + kPrefetchRecords];
      PrefetchStart(later.key, later.key_len);
      PrefetchStart(later.payload, later.len);
    }
    const rd_kafka_message_t& record = *records[row];
    keys.Set(row, record.key, record.key_len);
    bodies.Set(row, record.payload, record.len);
    const int64_t time_ms = rd_kafka_message_timestamp(&record, nullptr);
    details.Add({static_cast<uint32_t>(record.partition), static_cast<Offset>(record.offset)},
                (time_ms >= 0 && time_ms < kEndOfTimestampsMs ? time_ms : now_ms) * 1000);
    if (row + 1 == records.size() || !SurelyHasNoHeaders(record, *records[row + 1]))
      AddHeaders(record, details);
  }
  return {bodies.Take(), keys.Take(), std::move(details)};
}

}  // namespace freshet::kafka
