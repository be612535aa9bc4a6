#include "topic/topics.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/hash.h"
#include "base/limits.h"
#include "topic/reader.h"

namespace freshet {
namespace {

size_t SizeAt(const ColumnPtr& column, size_t row) {
  return column && column->HasValue(row) ? column->Values<std::string_view>()[row].size() : 0;
}

size_t MessageBytes(const NewMessages& messages, size_t row) {
  const size_t bytes = SizeAt(messages.bodies, row) + SizeAt(messages.keys, row);
  if (bytes > limits::kMessageBytes) {
    throw Error{.code = SqlState::kProgramLimitExceeded,
                .message = fmt::format("a message of {} bytes is over the limit of {} MiB", bytes,
                                       limits::kMessageBytes / limits::kMiB),
                .hint = "Split it into smaller messages."};
  }
  return bytes;
}

// The rows from `first_row` on, by partition.
std::vector<std::vector<uint32_t>> Route(const NewMessages& messages, size_t first_row, size_t partitions) {
  const ColumnPtr& keys = messages.routing_keys ? messages.routing_keys : messages.keys;
  std::vector<std::vector<uint32_t>> routed(partitions);
  if (partitions == 1 || !keys) {
    routed[0].resize(messages.bodies->size() - first_row);
    std::ranges::iota(routed[0], first_row);
    return routed;
  }
  for (size_t row = first_row; row < messages.bodies->size(); ++row) {
    routed[keys->HasValue(row) ? StableHash(keys->Bytes(row)) % partitions : 0].push_back(row);
  }
  return routed;
}

// Calls `take(info, chunk)` for each chunk that the rows make.
template <typename Take>
void EncodeChunks(const NewMessages& messages, Rows rows, uint64_t first_seq_no, Take take) {
  for (bool is_first = true; !rows.empty(); is_first = false) {
    size_t count = 0;
    size_t bytes = 0;
    while (count < rows.size() && !IsChunkFull(count, bytes)) bytes += MessageBytes(messages, rows[count++]);
    take(ChunkInfo{.count = count, .bytes = bytes, .starts_resync = messages.starts_resync && is_first},
         EncodeChunk(messages, rows.first(count), first_seq_no));
    rows = rows.subspan(count);
  }
}

}  // namespace

void PackedMessages::Add(const NewMessages& messages) {
  Check(!messages.keys && !messages.routing_keys && messages.header.producer_id.empty(),
        "packed messages do not depend on their topic");
  EncodeChunks(
      messages, AllRows(messages.bodies->size()), 0,
      [this](const ChunkInfo& info, std::string chunk) { chunks_.emplace_back(info, std::move(chunk)); });
  size_ += messages.bodies->size();
}

size_t Topics::Write(std::string_view path, const NewMessages& messages) {
  size_t written = 0;
  Commit(path, [&](TopicAppender& appender) { written = appender.Append(messages); });
  return written;
}

void Topics::Write(std::string_view path, const PackedMessages& messages) {
  Commit(path, [&](TopicAppender& appender) { appender.Append(messages); });
}

void Topics::Commit(std::string_view path, const std::function<void(TopicAppender&)>& append) {
  Store& store = catalog_.store();
  for (;;) {
    const ObjectId id = catalog_.Latest()->Topic(path).id;
    const ObjectLocks::Guard lock(catalog_.locks(), {id});
    const Snapshot snapshot = store.Read();
    const SchemaPtr schema = catalog_.At(snapshot);
    const TopicDef& topic = schema->Topic(path);
    if (topic.id != id) continue;
    if (topic.table != kNoObject || topic.source != kNoObject) {
      throw Error{.code = SqlState::kWrongObjectType,
                  .message = fmt::format("topic \"{}\" is a changefeed, which only its table writes", path),
                  .hint = "Change the table's rows, or make another topic with CREATE TOPIC."};
    }
    WriteBatch batch(store);
    TopicAppender appender(*this, topic, snapshot, batch, store.NextId());
    append(appender);
    return batch.Commit();
  }
}

void Topics::Notify(ObjectId topic, size_t bytes) {
  const std::scoped_lock lock(watches_mutex_);
  for (auto [watch, end] = watches_.equal_range(topic); watch != end; ++watch) watch->second(bytes);
}

Topics::Watch::Watch(Topics& topics, ObjectId topic, std::function<void(size_t)> on_commit)
    : topics_(topics) {
  const std::scoped_lock lock(topics_.watches_mutex_);
  entry_ = topics_.watches_.emplace(topic, std::move(on_commit));
}

Topics::Watch::~Watch() {
  const std::scoped_lock lock(topics_.watches_mutex_);
  topics_.watches_.erase(entry_);
}

TopicAppender::TopicAppender(Topics& topics, const TopicDef& topic, Snapshot snapshot, WriteBatch& batch,
                             ObjectId commit)
    : topic_(topic.id),
      snapshot_(std::move(snapshot)),
      batch_(batch),
      commit_(commit),
      partitions_(ReadPartitions(snapshot_, topic)),
      write_time_us_(topics.clock_.NowMicros() / 1000 * 1000) {
  for (const PartitionState& state : partitions_)
    write_time_us_ = std::max(write_time_us_, state.last_write_time_us);
  batch.OnCommit([&topics, id = topic_, bytes = appended_bytes_] { topics.Notify(id, *bytes); });
}

size_t TopicAppender::Append(const NewMessages& messages) {
  const size_t count = messages.bodies->size();
  size_t repeats = 0;
  uint64_t first_seq_no = 0;
  if (!messages.header.producer_id.empty() && count > 0) {
    const std::string key = StoreKey(topic_, Tag::kProducer) + messages.header.producer_id;
    const auto stored = snapshot_.Get(Space::kMeta, key);
    const uint64_t last = stored ? ByteReader(*stored).Varint() : 0;
    first_seq_no = messages.first_seq_no.value_or(last + 1);
    const uint64_t span = messages.shares_seq_no ? 0 : count - 1;
    if (first_seq_no > uint64_t{INT64_MAX} - span) {
      throw Error{.code = SqlState::kNumericValueOutOfRange,
                  .message = fmt::format("a sequence number would pass the limit of {}", INT64_MAX),
                  .hint = "Start from a lower number, under a new producer id."};
    }
    if (stored && first_seq_no <= last)
      repeats = first_seq_no + span <= last ? count : last - first_seq_no + 1;
    std::string new_last;
    AppendVarint(new_last, first_seq_no + span);
    if (repeats < count) batch_.Put(Space::kMeta, key, new_last);
  }
  const auto routed = Route(messages, repeats, partitions_.size());
  for (uint32_t partition = 0; partition < routed.size(); ++partition) {
    if (!routed[partition].empty()) AppendRows(partition, messages, routed[partition], first_seq_no);
  }
  return count - repeats;
}

void TopicAppender::Append(const PackedMessages& messages) {
  for (const auto& [info, chunk] : messages.chunks_) AppendChunk(0, info, chunk);
  WriteHead(0);
}

void TopicAppender::AppendToEveryPartition(std::string_view body) {
  const NewMessages message{.bodies = Column::Make(Kind::kString, 1)};
  message.bodies->SetBytes(0, body);
  for (uint32_t partition = 0; partition < partitions_.size(); ++partition) {
    AppendRows(partition, message, AllRows(1), 0);
  }
}

void TopicAppender::Rebase(const Snapshot& snapshot, const TopicDef& topic) {
  const std::vector<PartitionState> then = ReadPartitions(snapshot_, topic);
  const std::vector<PartitionState> now = ReadPartitions(snapshot, topic);
  for (uint32_t partition = 0; partition < partitions_.size(); ++partition) {
    Check(now[partition].end == then[partition].end,
          "a topic that is written without its lock has one writer");
    if (now[partition].begin == then[partition].begin) continue;
    PartitionState& state = partitions_[partition];
    state.begin = now[partition].begin;
    state.bytes -= then[partition].bytes - now[partition].bytes;
    state.stored_bytes -= then[partition].stored_bytes - now[partition].stored_bytes;
    WriteHead(partition);
  }
}

void TopicAppender::AppendRows(uint32_t partition, const NewMessages& messages, Rows rows,
                               uint64_t first_seq_no) {
  EncodeChunks(messages, rows, first_seq_no,
               [&](const ChunkInfo& info, std::string_view chunk) { AppendChunk(partition, info, chunk); });
  WriteHead(partition);
}

void TopicAppender::AppendChunk(uint32_t partition, ChunkInfo info, std::string_view chunk) {
  PartitionState& state = partitions_[partition];
  info.commit = commit_;
  info.write_time_us = state.last_write_time_us = write_time_us_;
  info.stored_bytes = chunk.size();
  batch_.Put(Space::kChunks, StoreKey(topic_, Tag::kChunk, partition, state.end), chunk);
  batch_.Put(Space::kMeta, StoreKey(topic_, Tag::kChunkInfo, partition, state.end), EncodeChunkInfo(info));
  state.end += info.count;
  state.bytes += info.bytes;
  *appended_bytes_ += info.bytes;
  state.stored_bytes += info.stored_bytes;
}

void TopicAppender::WriteHead(uint32_t partition) {
  batch_.Put(Space::kMeta, StoreKey(topic_, Tag::kPartitionHead, partition),
             EncodePartitionState(partitions_[partition]));
}

}  // namespace freshet
