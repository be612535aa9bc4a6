#pragma once

// A transfer's rows, memory, dead letters, counts and position go into one transaction, and so into one
// synced write. After a crash they are all there or all absent, and reading resumes at the position: each
// message takes effect exactly once. An outside target is written just before that commit, so at least once.

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/log.h"
#include "table/transaction.h"
#include "transfer/dead_letters.h"
#include "transfer/outside.h"
#include "transfer/plan.h"
#include "transfer/resynced_keys.h"
#include "transfer/services.h"
#include "transfer/source.h"

namespace freshet {

// At most one is set.
struct OutsideTarget {
  OutsideTable* table = nullptr;
  Publisher* publisher = nullptr;
};

// What ends a Load early. Each is thrown, and the Load must then be dropped.
struct StoppedByMessage {
  StopPoint point;
  TransferFailure failure;
};
struct TargetMustChange {
  TableDef wanted;
};
struct DefinitionsChanged {};
struct MustReadOwnWrites {};

// Rows that are too many to apply at once stream into a column table much more quickly if none is read back.
enum class OwnWrites : uint8_t { kUnreadIfPossible, kRead };

// One commit of a transfer, or a run of them. The tables are locked from when rows are first applied, which
// is at the end unless they are too many to hold or the rules read nothing. Not thread-safe.
class Load {
 public:
  // The messages in `rejected` fail with those errors.
  Load(const TransferServices& services, const TransferDef& transfer, TransferPlan& plan, Delivery delivery,
       const std::map<MessageId, Error>& rejected, OwnWrites own_writes, OutsideTarget outside);
  ~Load();

  // A message that fails becomes a dead letter, or under ON_ERROR = 'STOP' is thrown. One that fails again on
  // a retry stays a dead letter, and one that does not is no longer one.
  void Add(const Messages& messages) { Add(plan_.DecodeUnchecked(messages)); }
  void Add(DecodedPiece piece);
  void Add(const ChangeBatch& changes);
  void Discard(MessageId dead_letter);

  // These go into the commit.
  TransferState& state() { return state_; }
  void MoveTo(const ConsumerDef& consumer, Position position);

  // Whether CommitAndGoOn() usually can.
  bool OverlapsCommits() const;
  // If it can, it commits what has been added and takes the next batch while the disk works. Should this Load
  // then be dropped, the stored position tells how far it came.
  bool CommitAndGoOn();
  // Throws if the last of those commits fails.
  void WaitForCommit();
  void Commit();

 private:
  // The reason for each message of the batch that becomes a dead letter.
  std::map<uint32_t, std::string> Triage(const Messages& messages, const DecodedMessages& decoded);
  void DeleteVanishedKeys();
  // Whether the rules never look at the target.
  bool ReadsNothing() const { return transfer_.scd == 1 && transfer_.format == TransferFormat::kLambda; }
  bool NeedsOwnWrites() const;
  void Apply(bool is_last);
  void WriteOutside();
  void WriteProgress();
  void Begin(bool applies_once);
  Target& TargetAt(std::string_view path);

  const TransferServices& services_;
  const TransferDef& transfer_;
  TransferPlan& plan_;
  const Delivery delivery_;
  const std::map<MessageId, Error>& rejected_;
  const OwnWrites own_writes_;
  const OutsideTarget outside_;

  TransferState state_;
  const TransferState state_before_;
  std::optional<std::pair<ConsumerDef, Position>> position_;
  std::optional<MessageId> first_malformed_;
  ChangeBatch waiting_;
  std::vector<Publisher::Piece> unpublished_;
  std::vector<DeadLetter> waiting_letters_;
  std::vector<MessageId> resolved_letters_;
  size_t waiting_bytes_ = 0;
  std::optional<ResyncedKeys> resync_;
  std::optional<ChangeBatch::Origin> outside_resync_;  // Its start.
  const int64_t begun_us_ = services_.clock.NowMicros();
  bool has_applied_ = false;
  bool streams_on_trial_ = false;

  std::unique_ptr<Transaction> transaction_;
  std::map<std::string, std::unique_ptr<Target>, std::less<>> targets_;
  std::unique_ptr<Rules> rules_;
};

}  // namespace freshet
