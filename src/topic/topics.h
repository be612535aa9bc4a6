#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "topic/chunk_format.h"
#include "topic/messages.h"

namespace freshet {

class TopicAppender;

// A chunk is large enough to compress well and to spread the costs that each has, and small enough to be
// parsed from the processor's cache.
constexpr bool IsChunkFull(size_t messages, size_t bytes) {
  constexpr size_t kMessages = 4096;
  constexpr size_t kBytes = size_t{1536} << 10;
  return messages >= kMessages || bytes >= kBytes;
}

// Messages without keys or a producer, compressed ahead of their commit. That needs neither the topic nor its
// lock, so it can go on while an earlier commit waits for the disk.
class PackedMessages {
 public:
  void Add(const NewMessages& messages);
  size_t size() const { return size_; }

 private:
  friend class TopicAppender;
  std::vector<std::pair<ChunkInfo, std::string>> chunks_;
  size_t size_ = 0;
};

// Writes topics and applies their retention. All their state is in the store. Thread-safe.
class Topics {
 public:
  Topics(Catalog& catalog, const Clock& clock) : catalog_(catalog), clock_(clock) {}

  // One commit, durable on return. Returns how many messages were not repeats.
  size_t Write(std::string_view path, const NewMessages& messages);
  void Write(std::string_view path, const PackedMessages& messages);

  // Drops the chunks that retention no longer keeps. Store::ReclaimDisk() then gives the disk back.
  void ApplyRetention();

  // While it lives, calls `on_commit` on the writer's thread after each commit to the topic, with the bytes
  // of the new messages.
  class Watch {
   public:
    Watch(Topics& topics, ObjectId topic, std::function<void(size_t)> on_commit);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Topics& topics_;
    std::multimap<ObjectId, std::function<void(size_t)>>::iterator entry_;
  };

 private:
  friend class TopicAppender;
  void Commit(std::string_view path, const std::function<void(TopicAppender&)>& append);
  void Notify(ObjectId topic, size_t bytes);

  Catalog& catalog_;
  const Clock& clock_;
  std::mutex watches_mutex_;
  std::multimap<ObjectId, std::function<void(size_t)>> watches_;
};

// Adds messages to a topic as part of a larger commit. The caller holds the topic's lock until the batch is
// committed or dropped, took `snapshot` after the lock, and makes one appender per topic and batch.
class TopicAppender {
 public:
  TopicAppender(Topics& topics, const TopicDef& topic, Snapshot snapshot, WriteBatch& batch, ObjectId commit);

  // The write time of this commit's messages: whole milliseconds, never before an earlier commit's.
  int64_t write_time_us() const { return write_time_us_; }
  // Returns how many messages were not repeats.
  size_t Append(const NewMessages& messages);
  void Append(const PackedMessages& messages);
  void AppendToEveryPartition(std::string_view body);
  // A topic's only writer may append without the lock. It takes that just to commit, and then calls this
  // last, with a new snapshot, to allow for what retention has dropped meanwhile.
  void Rebase(const Snapshot& snapshot, const TopicDef& topic);

 private:
  void AppendRows(uint32_t partition, const NewMessages& messages, Rows rows, uint64_t first_seq_no);
  void AppendChunk(uint32_t partition, ChunkInfo info, std::string_view chunk);
  void WriteHead(uint32_t partition);

  ObjectId topic_;
  Snapshot snapshot_;
  WriteBatch& batch_;
  ObjectId commit_;
  std::vector<PartitionState> partitions_;
  int64_t write_time_us_;
  std::shared_ptr<size_t> appended_bytes_ = std::make_shared<size_t>();
};

}  // namespace freshet
