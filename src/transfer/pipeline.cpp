#include "transfer/pipeline.h"

#include <fmt/format.h>

#include "base/cores.h"
#include "catalog/rights.h"
#include "topic/reader.h"
#include "transfer/reshape.h"

namespace freshet {

Pipeline::Pipeline(const TransferServices& services, TransferDef transfer, const Cancellation& cancellation,
                   Inbox* inbox)
    : services_(services), transfer_(std::move(transfer)), cancellation_(cancellation), inbox_(inbox) {}

Pipeline::~Pipeline() = default;

size_t Pipeline::OutsidePartitions() const {
  return inbox_ != nullptr ? inbox_->partitions()
                           : ReadOutsidePosition(services_.store().Read(), transfer_).size();
}

OutsideFacts Pipeline::OpenOutsideEnds() {
  OutsideFacts facts;
  if (transfer_.outside_source) facts.partitions = OutsidePartitions();
  if (!transfer_.outside_target) return facts;
  const auto setup = [&] {
    try {
      return SetupFor(services_, transfer_, *transfer_.outside_target, cancellation_);
    } catch (Error& error) {
      error.retry = Retry::kMayHelp;  // A secret that this process lacks is no reason to store a stop.
      throw;
    }
  };
  if (transfer_.writes_outside_table()) {
    if (!outside_table_) outside_table_ = services_.connectors.open_table(setup());
    facts.table = DescribeTarget(*outside_table_, transfer_);
  } else if (!publisher_) {
    publisher_ = services_.connectors.open_publisher(setup());
  }
  return facts;
}

void Pipeline::Reshape(const TableDef& wanted) {
  if (!outside_table_) return ReshapeTarget(services_, transfer_, wanted);
  const auto fields = [&] {
    return plan_->layout() != nullptr ? plan_->layout()->table.Fields() : std::vector<Field>();
  };
  const std::vector<Field> before = fields();
  if (before.empty() && ReadTransferState(services_.store().Read(), transfer_).rows_written > 0) {
    throw Error{.code = SqlState::kUndefinedTable,
                .message = fmt::format("table \"{}\" has been dropped, and a new one would lack its rows",
                                       transfer_.TargetName()),
                .hint = "Restore the table, or create the transfer again and load it from the beginning."};
  }
  reading_ahead_.reset();
  plan_.reset();
  outside_table_->Reshape(wanted);
  Plan();
  if (fields() != before) return;
  throw Error{.code = SqlState::kObjectNotInPrerequisiteState,
              .message = fmt::format("table \"{}\" cannot take the columns that the messages need",
                                     transfer_.TargetName()),
              .detail = fmt::format("They need {}.", Type::Struct(wanted.Fields()).ToString()),
              .hint = "Alter the table, or set SCHEMA_CHANGES = 'IGNORE'."};
}

void Pipeline::Recover() {
  reading_ahead_.reset();
  if (!transfer_.outside_target) return;
  plan_.reset();
  outside_table_.reset();
  publisher_.reset();
}

TransferPlan& Pipeline::Plan() {
  reading_ahead_.reset();
  SchemaPtr schema = services_.catalog().Latest();
  // By its path, because during a rebuild `transfer_` writes to a draft of the target.
  if (const TransferDef* defined = schema->FindTransfer(transfer_.path)) CheckCreatorRights(schema, *defined);
  if (!plan_ || !plan_->Fits(*schema) ||
      (transfer_.outside_source && plan_->partitions() != OutsidePartitions())) {
    plan_.reset();
    ++plans_made_;
    plan_ = std::make_unique<TransferPlan>(std::move(schema), transfer_, services_.clock, services_.log,
                                           OpenOutsideEnds());
    if (outside_table_ && plan_->lambda()) outside_table_->CheckLambda(*plan_->lambda());
  }
  return *plan_;
}

void Pipeline::Commit(Delivery delivery, const std::function<void(Load&)>& fill) {
  std::map<MessageId, Error> rejected;
  for (OwnWrites own_writes = OwnWrites::kUnreadIfPossible;;) {
    cancellation_.ThrowIfRequested();
    try {
      TransferPlan& plan = Plan();
      Load load(services_, transfer_, plan, delivery, rejected, own_writes,
                {outside_table_.get(), publisher_.get()});
      try {
        fill(load);
        return load.Commit();
      } catch (...) {
        load.WaitForCommit();  // An earlier batch's error comes first.
        throw;
      }
    } catch (RejectedMessages& more) {
      const size_t known = rejected.size();
      rejected.merge(more.errors);
      Check(rejected.size() > known, "a rejected message does not reach the rules again");
    } catch (const TargetMustChange& change) {
      Reshape(change.wanted);
    } catch (const MustReadOwnWrites&) {
      own_writes = OwnWrites::kRead;
    } catch (const DefinitionsChanged&) {
      continue;
    }
  }
}

void Pipeline::Add(Load& load, DecodedPiece piece) {
  cancellation_.ThrowIfRequested();
  load.Add(std::move(piece));
  ++pieces_read_;
}

Pipeline::Filled Pipeline::Fill(Load& load, std::unique_ptr<BatchReader> reader, const ConsumerDef& consumer,
                                const std::optional<TransferFailure>& failure) {
  for (;; reader->Wait()) {
    // Added last, so that the next batch is decoded meanwhile.
    std::deque<DecodedPiece> whole = reader->TakeIfWhole();
    while (std::optional<DecodedPiece> piece = reader->Next()) Add(load, std::move(*piece));
    Filled filled{.mark = reader->mark(), .position = reader->position(), .at_end = reader->AtEnd()};
    load.MoveTo(consumer, filled.position);
    if (filled.at_end && failure) load.state().failure = failure;
    const bool goes_on = !filled.at_end && !failure;
    if (goes_on) reader->BeginBatch();
    // A load that waits for the disk leaves its own core to the helper.
    if (goes_on && (!load.OverlapsCommits() || HasSpareCore())) reader->ReadAhead();
    for (; !whole.empty(); whole.pop_front()) Add(load, std::move(whole.front()));
    if (goes_on && load.CommitAndGoOn()) continue;
    if (goes_on) reading_ahead_ = std::move(reader);
    return filled;
  }
}

BatchEnd Pipeline::RunBatch(const Snapshot& snapshot) {
  const SchemaPtr schema = services_.catalog().At(snapshot);
  const TopicDef* topic = transfer_.outside_source ? nullptr : &schema->Topic(transfer_.source);
  const ConsumerDef consumer = ConsumerOf(*schema, transfer_);
  TopicPass pass{.written_from_us = consumer.read_from_us};
  // The position is read at each attempt, because a failed one may have committed some batches.
  const auto read = [&] {
    pass.from = ReadPosition(services_.store().Read(), consumer).value_or(Position{});
    if (topic != nullptr) return ReadTopic(snapshot, *topic, pass);
    return inbox_->Read(pass.before.transform([](const StopPoint& stop) { return stop.message; }));
  };
  std::unique_ptr<BatchReader> ahead = std::move(reading_ahead_);
  if (ahead) ahead->Wait();
  if (read()->AtEnd()) return BatchEnd::kDrained;
  const BusyCore busy;
  const uint64_t plan_read_ahead = plans_made_;

  // After a failing message the batch is read again, up to that message's source transaction.
  std::optional<TransferFailure> failure;
  Filled filled;
  bool reads_older_snapshot = false;
  const auto fill = [&](Load& load) {
    std::unique_ptr<BatchReader> reader = std::move(ahead);
    reads_older_snapshot = reader && plans_made_ == plan_read_ahead;
    if (!reads_older_snapshot)
      reader = std::make_unique<BatchReader>(read(), *plan_, transfer_.batch_size_bytes);
    filled = Fill(load, std::move(reader), consumer, failure);
  };
  for (;;) {
    try {
      Commit(Delivery::kLog, fill);
      if (inbox_ != nullptr) inbox_->Acknowledge(filled.mark, filled.position);
      if (!filled.at_end || reads_older_snapshot) return BatchEnd::kFull;
      return failure ? BatchEnd::kStopped : BatchEnd::kDrained;
    } catch (StoppedByMessage& stop) {
      pass.before = topic == nullptr || topic->source == kNoObject
                        ? stop.point
                        : StartOfTransaction(snapshot, *topic, pass.from, stop.point, stop.failure.data);
      failure = std::move(stop.failure);
    } catch (...) {
      Recover();
      throw;
    }
  }
}

void Pipeline::Drain(const Snapshot& snapshot) {
  BatchEnd end = BatchEnd::kFull;
  while (end == BatchEnd::kFull) end = RunBatch(snapshot);
  if (end == BatchEnd::kStopped) CheckRunning(services_.store().Read(), transfer_);
}

}  // namespace freshet
