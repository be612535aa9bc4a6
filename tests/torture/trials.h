#pragma once

// Each call is one round, to be run in a process of its own. It throws at the first broken promise. The seed
// and the round's number fix the steps and the faults, but not how threads take turns.

#include <atomic>
#include <cstdint>

namespace freshet::torture {

struct Tally {
  using Count = std::atomic<uint64_t>;

  Count kills, kills_in_recovery;
  Count cuts, cuts_in_recovery;
  Count calls;  // To the file system, in a run without a fault.
  Count errors, errors_returned, restarts_for_errors, restarts_for_staged, restarts_for_room;
  Count failed_syncs, cuts_after_failed_syncs;
  Count cuts_in_copies;
  Count flips, flips_reported;
};

struct Round {
  uint64_t seed;
  uint64_t number;
  Tally& tally;
};

inline constexpr int kKillsPerRound = 20;
void KillRound(const Round& round);

inline constexpr int kCutsPerRound = 50;
void PowerCutRound(const Round& round);

// Sets tally.calls. Then the rounds up to kErrorsPerCall times that give each kind of error to each call.
void CountCalls(const Round& round);
inline constexpr int kErrorsPerCall = 3;
void DiskErrorRound(const Round& round);

void FailedSyncRound(const Round& round);

// The disk is full once, and RocksDB never resumes. It takes the store's 20 seconds of patience.
void StuckResumeRound(const Round& round);

// A power cut at each call of a backup, and of restoring it.
void CopyRound(const Round& round);

// A flip in each file.
void FlipRound(const Round& round);

}  // namespace freshet::torture
