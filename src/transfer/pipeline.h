#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/cancel.h"
#include "transfer/batch_reader.h"
#include "transfer/inbox.h"
#include "transfer/load.h"

namespace freshet {

enum class BatchEnd : uint8_t {
  kDrained,  // The snapshot holds nothing more.
  kFull,
  kStopped,  // The transfer's state now has the failure.
};

// Moves a transfer's messages into its target, a commit at a time. Only one may be at work for a transfer.
// Not thread-safe.
class Pipeline {
 public:
  // Batches from an outside topic need its inbox, which must outlive this object.
  Pipeline(const TransferServices& services, TransferDef transfer, const Cancellation& cancellation,
           Inbox* inbox = nullptr);
  ~Pipeline();

  const TransferDef& transfer() const { return transfer_; }
  // Grows while a batch is read, which for one large source transaction takes long. Any thread may ask.
  uint64_t pieces_read() const { return pieces_read_; }

  // Commits the next batch of the messages that `snapshot` or the inbox holds, and under a backlog perhaps a
  // few more. It throws if the transfer cannot run at all.
  BatchEnd RunBatch(const Snapshot& snapshot);
  // Runs batches until the snapshot is drained; throws the failure if the transfer stops.
  void Drain(const Snapshot& snapshot);

  // Commits what `fill` puts into a Load. It is called again with a fresh one if the definitions had to
  // change or the rules rejected messages.
  void Commit(Delivery delivery, const std::function<void(Load&)>& fill);
  // For the present definitions, with whatever was read ahead dropped. It lasts until the next call of any
  // function here.
  TransferPlan& Plan();

 private:
  // How far a load has been filled.
  struct Filled {
    uint64_t mark = 0;
    Position position;
    bool at_end = false;  // Of the reader.
  };

  OutsideFacts OpenOutsideEnds();
  size_t OutsidePartitions() const;
  void Add(Load& load, DecodedPiece piece);
  // Adds the reader's next batch, and more while the load can commit as it goes. A `failure` lies at the
  // reader's end, and is stored if that is reached.
  Filled Fill(Load& load, std::unique_ptr<BatchReader> reader, const ConsumerDef& consumer,
              const std::optional<TransferFailure>& failure);
  void Reshape(const TableDef& wanted);
  // Makes the next batch start afresh, with new connections.
  void Recover();

  const TransferServices services_;
  const TransferDef transfer_;
  const Cancellation& cancellation_;
  Inbox* const inbox_;
  std::unique_ptr<OutsideTable> outside_table_;
  std::unique_ptr<Publisher> publisher_;
  std::unique_ptr<TransferPlan> plan_;
  uint64_t plans_made_ = 0;
  std::unique_ptr<BatchReader> reading_ahead_;  // From where the last commit ended.
  std::atomic<uint64_t> pieces_read_ = 0;
};

}  // namespace freshet
