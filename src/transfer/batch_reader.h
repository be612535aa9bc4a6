#pragma once

#include <deque>
#include <memory>

#include "base/helper.h"
#include "transfer/plan.h"
#include "transfer/source.h"

namespace freshet {

// Reads and decodes a pass over the source, batch by batch. The next batch can be decoded on a second thread
// while the last is applied and synced. The plan must outlive it. Not thread-safe.
class BatchReader {
 public:
  BatchReader(std::unique_ptr<Source> source, TransferPlan& plan, size_t batch_bytes)
      : source_(std::move(source)), plan_(plan), batch_bytes_(batch_bytes), room_(batch_bytes) {}

  // The batch's next messages; empty at its end, which is also the end of a source transaction.
  std::optional<DecodedPiece> Next();
  // The whole batch, which is then at its end, if all of it was read ahead; or else nothing.
  std::deque<DecodedPiece> TakeIfWhole();
  // After a batch's end: where it ended, and whether the pass ended with it.
  const Position& position() const { return source_->position(); }
  uint64_t mark() const { return source_->mark(); }
  bool AtEnd() const { return source_->AtEnd(); }

  // After a batch's end.
  void BeginBatch() { room_ = batch_bytes_; }
  // Decodes that batch in the background. Nothing else may use the plan's decoder until Wait() has returned
  // or this object is gone.
  void ReadAhead();
  void Wait() { ahead_.Wait(); }

 private:
  std::optional<DecodedPiece> Read();

  std::unique_ptr<Source> source_;
  TransferPlan& plan_;
  const size_t batch_bytes_;
  size_t room_;
  std::deque<DecodedPiece> read_ahead_;
  bool read_whole_batch_ = false;
  Helper ahead_;  // Last, so that its destructor waits for the thread first.
};

}  // namespace freshet
