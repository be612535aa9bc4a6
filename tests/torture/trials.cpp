#include "torture/trials.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "store/backup.h"
#include "store/directory.h"
#include "support/back_up.h"
#include "support/temp_directory.h"
#include "torture/life.h"
#include "torture/power_cut.h"
#include "torture/processes.h"
#include "torture/sabotage.h"
#include "torture/stalled_flushes.h"

namespace freshet::torture {
namespace {

using testing::TempDirectory;

void RequireSound(Life& life) {
  life.Compare();
  if (const auto damage = life.Damage(); !damage.empty()) throw Violation{"check reports " + damage.front()};
}

// Runs `work`, and says where a failure happened.
void At(const std::string& place, const std::function<void()>& work) {
  try {
    work();
  } catch (const Violation& violation) {
    throw Violation{place + ": " + violation.what};
  } catch (const Error& error) {
    throw Violation{place + ": " + error.OneLine()};
  }
}

// A directory with the progress of the stories that wrote it.
struct Image {
  Tree files;
  Progress progress;
};

// An image laid out on disk.
struct Site {
  explicit Site(const Image& image = {}) : progress(image.progress) { WriteTree(image.files, root.path()); }

  TempDirectory root;
  LiveProgress progress;
};

// Cuts the power before each of those calls of the journal, which are in order. Returns the last outcome.
Image CutBefore(const std::vector<size_t>& calls, const std::vector<FileCall>& journal, Replay replay,
                uint64_t seed, Dice& dice) {
  Image image;
  size_t applied = 0;
  for (const size_t call : calls) {
    while (applied < call) replay.Apply(journal[applied++]);
    image = {replay.Cut(dice), journal[call].progress};
    Site site(image);
    At(fmt::format("after a power cut before call {}, on {}", call, journal[call].path), [&] {
      Life life(site.root.path(), seed, site.progress);
      RequireSound(life);
    });
  }
  return image;
}

void RequireWholeJournal(const Tree& before, const std::vector<FileCall>& journal, const Tree& after) {
  Replay replay(before);
  for (const FileCall& call : journal) replay.Apply(call);
  if (replay.Uncut() != after) throw Violation{"a file has changed through a call that is not watched"};
}

// From creating the store to writing after a second opening. `life` is left as an error finds it.
void LiveTwice(std::optional<Life>& life, Site& site, uint64_t seed) {
  for (const int steps : {4, 2}) {
    life.reset();
    life.emplace(site.root.path(), seed, site.progress);
    life->Compare();
    life->Run(steps);
  }
}

bool IsDamage(const Error& error, const std::string& path) {
  if (!path.ends_with("/FORMAT")) return error.code == SqlState::kDataCorrupted;
  return error.code == SqlState::kBadFileFormat || error.code == SqlState::kFeatureNotSupported;
}

// Whether opening or checking reports the damage. Reads must be right or fail, and fail only if it does.
bool IsReported(const Image& image, const std::string& path, uint64_t seed) {
  Site site(image);
  std::optional<Life> life;
  const auto fails = [&](const std::function<void()>& work) {
    try {
      work();
      return false;
    } catch (const Error& error) {
      if (!IsDamage(error, path)) throw;
      return true;
    }
  };
  if (fails([&] { life.emplace(site.root.path(), seed, site.progress); })) return true;
  const bool reads_fail = fails([&] { life->Compare(); });
  bool is_named = false;
  if (fails([&] { is_named = !life->Damage().empty(); }) || is_named) return true;
  if (reads_fail) throw Violation{"reads find damage that check does not"};
  return false;
}

void Restore(const Site& site) {
  BackupReader(site.root.path() + "/backup").RestoreTo(site.root.path() + "/data", [](size_t) {});
}

bool OpensAsNew(const std::string& data_directory) {
  try {
    const Store store(data_directory);
    return true;
  } catch (const Error& error) {
    if (error.code != SqlState::kObjectNotInPrerequisiteState) throw;
    return false;
  }
}

// Cuts the power before each call that `work` makes, and after the last. Unless what is left
// `is_refused` as unfinished, the data directory must then be sound.
void CutAllThrough(Site& site, const Round& round, const std::function<void()>& work,
                   const std::function<bool(Site&, std::span<const FileCall> made)>& is_refused) {
  Dice dice(round.seed, round.number);
  Replay replay(ReadTree(site.root.path()), CurrentSabotage().unsynced);
  std::vector<FileCall> journal;
  {
    const Disk disk(site.root.path(), site.progress);
    work();
    journal = disk.journal();
  }
  for (size_t call = 0; call <= journal.size(); ++call) {
    if (call > 0) replay.Apply(journal[call - 1]);
    Site after({replay.Cut(dice), site.progress.Copy()});
    At(fmt::format("after a power cut that follows {} of {} calls", call, journal.size()), [&] {
      ++round.tally.cuts_in_copies;
      if (is_refused(after, std::span(journal).first(call))) {
        if (call == journal.size()) throw Violation{"a finished copy is refused"};
        return;
      }
      Life life(after.root.path(), round.seed, after.progress);
      RequireSound(life);
    });
  }
}

}  // namespace

// Each life is killed at some call to the file system, and the next must find the stories where they stood.
void KillRound(const Round& round) {
  Dice dice(round.seed, round.number);
  const uint64_t seed = dice.Next();
  const TempDirectory root;
  auto& progress = MakeShared<LiveProgress>();
  auto& has_recovered = MakeShared<std::atomic<bool>>();
  for (int kills = 0; kills < kKillsPerRound; ++kills) {
    const bool is_early = dice.OneIn(3);
    const Fault fault{Fault::Kind::kKill, dice.Between<uint64_t>(0, is_early ? 80 : 200)};
    has_recovered = false;
    const pid_t child = StartChild(fmt::format("after {} kills", kills), [&] {
      Disk disk(root.path(), progress);
      if (is_early) disk.Arm(fault);
      Life life(root.path(), seed, progress);
      RequireSound(life);
      has_recovered = true;
      if (!is_early) disk.Arm(fault);
      life.Run(INT_MAX);
    });
    int status = 0;
    waitpid(child, &status, 0);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
      throw Violation{fmt::format("a life ended with the status {:#x} before it was killed", status)};
    ++round.tally.kills;
    if (!has_recovered) ++round.tally.kills_in_recovery;
  }
  Life life(root.path(), seed, progress);
  RequireSound(life);
}

// A run is recorded once and cut in many places. The next run begins with recovering from the last of them.
void PowerCutRound(const Round& round) {
  constexpr int kRuns = 5;
  Dice dice(round.seed, round.number);
  const uint64_t seed = dice.Next();
  Image image;
  for (int run = 0; run < kRuns; ++run) {
    Site site(image);
    std::vector<FileCall> journal;
    uint64_t recovery_calls = 0;
    {
      const Disk disk(site.root.path(), site.progress);
      {
        Life life(site.root.path(), seed, site.progress);
        life.Compare();
        recovery_calls = disk.calls();
        life.Run(10);
      }
      journal = disk.journal();
    }
    RequireWholeJournal(image.files, journal, ReadTree(site.root.path()));
    std::vector<size_t> calls(kCutsPerRound / kRuns);
    for (size_t& call : calls) call = dice.Between<size_t>(0, journal.size() - 1);
    std::ranges::sort(calls);
    image = CutBefore(calls, journal, Replay(image.files, CurrentSabotage().unsynced), seed, dice);
    round.tally.cuts += calls.size();
    round.tally.cuts_in_recovery += std::ranges::lower_bound(calls, recovery_calls) - calls.begin();
  }
}

void CountCalls(const Round& round) {
  Site site;
  const Disk disk(site.root.path(), site.progress);
  std::optional<Life> life;
  LiveTwice(life, site, round.seed);
  round.tally.calls = disk.calls();
}

// The power cut at the end finds a step that was acknowledged although its write or sync had failed.
void DiskErrorRound(const Round& round) {
  using enum Fault::Kind;
  const Fault::Kind kind =
      std::array{kFullOnce, kFullUntilMended, kIoErrorOnce}[round.number % kErrorsPerCall];
  Site site;
  Disk disk(site.root.path(), site.progress);
  disk.Arm({kind, round.number / kErrorsPerCall});
  const auto is_true = [kind](const Error& error) {
    return error.code == SqlState::kIoError || (error.code == SqlState::kDiskFull && kind != kIoErrorOnce);
  };
  std::optional<Life> life;
  try {
    LiveTwice(life, site, round.seed);
    while (!disk.struck_at()) life->Run(1);  // This run has needed fewer calls than the one that was counted.
  } catch (const Error& error) {
    if (!is_true(error) || !disk.struck_at()) throw;
    ++round.tally.errors_returned;
  }
  disk.Mend();
  // A flush or compaction that was struck stops writes only when it ends, so a few may succeed first.
  bool may_report_late = life.has_value();
  const auto go_on = [&] {
    if (const std::optional<SqlState> refusal = life ? life->Resume() : std::nullopt) {
      Tally& tally = round.tally;
      ++(kind == kIoErrorOnce            ? tally.restarts_for_errors
         : refusal == SqlState::kIoError ? tally.restarts_for_staged
                                         : tally.restarts_for_room);
      life.reset();
      may_report_late = false;
    }
    if (!life) life.emplace(site.root.path(), round.seed, site.progress);
    life->Compare();
    life->Run(1);
    RequireSound(*life);
  };
  At("with the disk mended", [&] {
    try {
      go_on();
    } catch (const Error& error) {
      if (!may_report_late || !is_true(error)) throw;
      go_on();
    }
  });
  life.reset();
  Dice dice(round.seed, round.number);
  const size_t call = dice.Between(*disk.struck_at(), disk.journal().size() - 1);
  CutBefore({call}, disk.journal(), Replay({}), round.seed, dice);
  ++round.tally.errors;
}

// A commit whose sync found the disk full may be whole in the log and absent from memory. The power is cut at
// each stage of the flush that follows, be it to resume or to open the store again.
void FailedSyncRound(const Round& round) {
  constexpr size_t kMostCuts = 6;
  Dice dice(round.seed, round.number);
  const uint64_t seed = dice.Next();
  Site site;
  Disk disk(site.root.path(), site.progress);
  {
    Life life(site.root.path(), seed, site.progress);
    life.Compare();
    life.Run(2);
    disk.Arm(
        {Fault::Kind::kFullOnce, dice.Between<uint64_t>(0, 60), /*waits_for_log=*/FileCall::Kind::kSync});
    try {
      while (!disk.struck_at()) life.Run(1);
    } catch (const Error& error) {
      if (!disk.struck_at() || (error.code != SqlState::kDiskFull && error.code != SqlState::kIoError)) throw;
    }
    life.Resume();
  }
  Life(site.root.path(), seed, site.progress).Compare();
  std::vector<FileCall> journal = disk.journal();
  journal.at(*disk.struck_at()).kind = FileCall::Kind::kSync;  // The bytes got there in spite of the error.
  std::vector<size_t> calls;
  for (size_t call = *disk.struck_at(); call + 1 < journal.size() && calls.size() < kMostCuts; ++call) {
    const bool is_stage =
        journal[call].kind == FileCall::Kind::kSync && journal[call].path.contains("MANIFEST");
    if (is_stage) calls.insert(calls.end(), {call, call + 1});
  }
  CutBefore(calls, journal, Replay({}), seed, dice);
  ++round.tally.failed_syncs;
  round.tally.cuts_after_failed_syncs += calls.size();
}

// Without its threads for flushing, RocksDB waits where it does when it has lost the flush that it resumes
// by.
void StuckResumeRound(const Round& round) {
  Site site;
  Disk disk(site.root.path(), site.progress);
  std::optional<Life> life;
  LiveTwice(life, site, round.seed);
  // So that there is something to flush, but too little for a flush to be due.
  life.emplace(site.root.path(), round.seed, site.progress);
  life->Resume();
  {
    const StalledFlushes stalled;
    disk.Arm({Fault::Kind::kFullOnce, 0, /*waits_for_log=*/FileCall::Kind::kWrite});
    if (life->Resume() != SqlState::kDiskFull) throw Violation{"no restart is asked for"};
    life.reset();
  }
  life.emplace(site.root.path(), round.seed, site.progress);
  life->Compare();
  life->Run(1);
  RequireSound(*life);
}

void CopyRound(const Round& round) {
  namespace fs = std::filesystem;
  Site original;
  {
    Life life(original.root.path(), round.seed, original.progress);
    life.Compare();
    life.Run(static_cast<int>(2 + round.number));
    life.Compare();
  }
  Site site({{}, original.progress.Copy()});
  const auto back_up = [&] {
    Store store(original.root.path() + "/data");
    testing::BackUp(store, site.root.path() + "/backup");
  };
  CutAllThrough(site, round, back_up, [](Site& after, std::span<const FileCall>) {
    if (!fs::exists(after.root.path() + "/backup/" + kBackupList)) return true;
    Restore(after);
    return false;
  });
  const auto restore = [&] { Restore(site); };
  CutAllThrough(site, round, restore, [](Site& after, std::span<const FileCall> made) {
    const std::string data = after.root.path() + "/data";
    if (HoldsStore(data)) return false;
    const auto copies = [](const FileCall& call) { return call.path.contains(".restoring/"); };
    if (std::ranges::any_of(made, copies) && OpensAsNew(data))
      throw Violation{"half a restore opens as empty"};
    Restore(after);
    return true;
  });
}

void FlipRound(const Round& round) {
  Dice dice(round.seed, round.number);
  const uint64_t seed = dice.Next();
  Site site;
  for (const int steps : {12, 3}) {
    Life life(site.root.path(), seed, site.progress);
    life.Compare();
    life.Run(steps);
    life.Compare();
  }
  Image image{ReadTree(site.root.path()), site.progress.Copy()};
  for (auto& [path, bytes] : image.files) {
    if (bytes.empty() || path.contains("/LOG")) continue;  // That one is RocksDB's diary.
    const auto offset = dice.Between<size_t>(0, bytes.size() - 1);
    const auto bits = static_cast<char>(dice.Between(1, UINT8_MAX));
    bytes[offset] = static_cast<char>(bytes[offset] ^ bits);
    At(fmt::format("with byte {} of {} flipped", offset, path), [&] {
      const bool is_reported = IsReported(image, path, seed);
      const bool is_all_in_use =
          path.ends_with(".log") || path.contains("MANIFEST") || path.ends_with("CURRENT");
      if (is_all_in_use && !is_reported) throw Violation{"nothing is reported"};
      round.tally.flips_reported += is_reported ? 1 : 0;
    });
    bytes[offset] = static_cast<char>(bytes[offset] ^ bits);
    ++round.tally.flips;
  }
}

}  // namespace freshet::torture
