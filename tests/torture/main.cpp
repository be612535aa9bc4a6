// docs/reliability.md describes the trials.

#include <fmt/format.h>
#include <getopt.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "support/temp_directory.h"
#include "torture/processes.h"
#include "torture/sabotage.h"
#include "torture/trials.h"

namespace freshet::torture {
namespace {

constexpr std::string_view kUsage =
    "usage: torture [--one-in N] [--seed N] [--round N] [--jobs N]\n"
    "               [kills|cuts|errors|syncs|stuck|copies|flips|sabotage]...\n";

struct Plan {
  uint64_t seed = std::random_device()();
  uint64_t one_in = 1;  // The share of the rounds to run.
  std::optional<uint64_t> only_round;
  uint64_t jobs = std::thread::hardware_concurrency();
  Tally& tally = MakeShared<Tally>();
};

// Runs the plan's share of the rounds below `end`, and one at least, unless one fails.
bool RunRounds(const Plan& plan, std::string_view name, void (*run)(const Round&), uint64_t end) {
  // A multiple would give every round the same kind of error.
  const uint64_t stride = plan.one_in + (plan.one_in % kErrorsPerCall == 0 ? 1 : 0);
  const uint64_t first = plan.only_round.value_or(plan.seed % std::min(stride, end));
  if (plan.only_round) end = *plan.only_round + 1;
  std::map<pid_t, std::string> running;
  bool passed = true;
  for (uint64_t number = first; (passed && number < end) || !running.empty();) {
    if (passed && number < end && running.size() < plan.jobs) {
      const std::string command = fmt::format("torture --seed {} --round {} {}", plan.seed, number, name);
      running.emplace(StartChild(command, [&] { run({plan.seed, number, plan.tally}); }), command);
      number += stride;
      continue;
    }
    int status = 0;
    const std::string command = running.extract(wait(&status)).mapped();
    if (status != 0) fmt::print(stderr, "FAILED with the status {:#x}: {}\n", status, command);
    passed = passed && status == 0;
  }
  return passed;
}

int StatusOf(const std::string& label, const std::function<void()>& work) {
  int status = 0;
  waitpid(StartChild(label, work), &status, 0);
  return status;
}

bool Kills(const Plan& plan) {
  const bool passed = RunRounds(plan, "kills", KillRound, 1000 / kKillsPerRound);
  fmt::print("{} kills, {} of them while opening and catching up\n", plan.tally.kills.load(),
             plan.tally.kills_in_recovery.load());
  return passed;
}

bool Cuts(const Plan& plan) {
  const bool passed = RunRounds(plan, "cuts", PowerCutRound, 2000 / kCutsPerRound);
  fmt::print("{} power cuts, {} of them while opening and catching up\n", plan.tally.cuts.load(),
             plan.tally.cuts_in_recovery.load());
  return passed;
}

bool Errors(const Plan& plan) {
  const auto count_calls = [&] { CountCalls({plan.seed, 0, plan.tally}); };
  if (StatusOf(fmt::format("torture --seed {} errors", plan.seed), count_calls) != 0) return false;
  const Tally& tally = plan.tally;
  const bool passed = RunRounds(plan, "errors", DiskErrorRound, tally.calls * kErrorsPerCall);
  fmt::print("{} disk errors over {} calls, {} of them returned to a caller\n", tally.errors.load(),
             tally.calls.load(), tally.errors_returned.load());
  fmt::print(
      "  restarts asked for: {} by I/O errors, {} by full disks in a staged commit, {} by other full disks\n",
      tally.restarts_for_errors.load(), tally.restarts_for_staged.load(), tally.restarts_for_room.load());
  return passed;
}

bool Syncs(const Plan& plan) {
  const bool passed = RunRounds(plan, "syncs", FailedSyncRound, 300);
  fmt::print("{} failed syncs of the log, and {} power cuts after them\n", plan.tally.failed_syncs.load(),
             plan.tally.cuts_after_failed_syncs.load());
  return passed;
}

bool Stuck(const Plan& plan) {
  const bool passed = RunRounds(plan, "stuck", StuckResumeRound, 1);
  if (passed) fmt::print("a store that could not resume asked for a restart, and closed\n");
  return passed;
}

bool Copies(const Plan& plan) {
  const bool passed = RunRounds(plan, "copies", CopyRound, 6);
  fmt::print("{} power cuts in backups and restores\n", plan.tally.cuts_in_copies.load());
  return passed;
}

bool Flips(const Plan& plan) {
  const bool passed = RunRounds(plan, "flips", FlipRound, 50);
  fmt::print("{} flipped bytes, {} of them reported and the others without effect\n", plan.tally.flips.load(),
             plan.tally.flips_reported.load());
  return passed;
}

bool IsCaught(const Plan& plan, std::string_view name, const Sabotage& sabotage) {
  constexpr uint64_t kMostRounds = 40;
  for (uint64_t number = 0; number < kMostRounds; ++number) {
    const auto round = [&] {
      Tally uncounted;
      (sabotage.is_of_copies ? CopyRound : PowerCutRound)({plan.seed, number, uncounted});
    };
    const int status = StatusOf(fmt::format("caught, as it must be, {}", name), [&] {
      CurrentSabotage() = sabotage;
      round();
    });
    if (WIFEXITED(status) && WEXITSTATUS(status) == kFailedExitCode)
      return StatusOf("FAILED without the sabotage too", round) == 0;
  }
  fmt::print(stderr, "FAILED to notice {}: torture --seed {} sabotage\n", name, plan.seed);
  return false;
}

bool Sabotages(const Plan& plan) {
  std::vector<std::pair<std::string_view, Sabotage>> all = {
      {"no sync of the log", {.unsynced = ".log"}},
      {"a position committed after its rows", {.position = PositionCommit::kAfterRows}},
      {"a position committed before its rows", {.position = PositionCommit::kBeforeRows}},
      {"no sync of blob files", {.unsynced = ".blob"}},
      {"no sync of table files", {.unsynced = ".sst"}},
      {"no sync of the MANIFEST", {.unsynced = "MANIFEST"}},
      {"no sync of FORMAT", {.unsynced = "FORMAT"}},
      {"no sync of the store's folder", {.unsynced = "/store/"}},
      {"no sync of a backup's files", {.unsynced = "/files/", .is_of_copies = true}},
      {"no sync of restored files", {.unsynced = "/store.restoring/", .is_of_copies = true}}};
  all.resize(std::max<size_t>(2, all.size() / plan.one_in));
  return std::ranges::all_of(all,
                             [&](const auto& entry) { return IsCaught(plan, entry.first, entry.second); });
}

int Main(int count, char** arguments) {
  const std::array<option, 5> options = {{{"one-in", required_argument, nullptr, 'o'},
                                          {"seed", required_argument, nullptr, 's'},
                                          {"round", required_argument, nullptr, 'r'},
                                          {"jobs", required_argument, nullptr, 'j'}}};
  const std::map<std::string_view, bool (*)(const Plan&)> trials = {
      {"kills", Kills}, {"cuts", Cuts},     {"errors", Errors}, {"syncs", Syncs},
      {"stuck", Stuck}, {"copies", Copies}, {"flips", Flips},   {"sabotage", Sabotages}};
  Plan plan;
  bool is_understood = true;
  for (int letter = 0; (letter = getopt_long(count, arguments, "", options.data(), nullptr)) != -1;) {
    if (letter == 'o') plan.one_in = std::stoull(optarg);
    if (letter == 's') plan.seed = std::stoull(optarg);
    if (letter == 'r') plan.only_round = std::stoull(optarg);
    if (letter == 'j') plan.jobs = std::stoull(optarg);
    if (letter == '?') is_understood = false;
  }
  std::vector<std::string_view> names(arguments + optind, arguments + count);
  if (names.empty()) names = {"kills", "cuts", "errors", "syncs", "stuck", "copies", "flips", "sabotage"};
  if (!is_understood || plan.jobs == 0 || plan.one_in == 0 ||
      !std::ranges::all_of(names, [&](std::string_view name) { return trials.contains(name); })) {
    fmt::print(stderr, kUsage);
    return 2;
  }
  // So that a round that dies leaves nothing behind. Disk knows a file by its canonical path.
  const testing::TempDirectory scratch;
  setenv("TMPDIR", std::filesystem::canonical(scratch.path()).c_str(), 1);
  fmt::print("seed {}\n", plan.seed);
  return std::ranges::all_of(names, [&](std::string_view name) { return trials.at(name)(plan); }) ? 0 : 1;
}

}  // namespace
}  // namespace freshet::torture

int main(int count, char** arguments) { return freshet::torture::Main(count, arguments); }
