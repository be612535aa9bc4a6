#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"
#include "table/tables.h"
#include "transfer/services.h"
#include "transfer/state.h"

namespace freshet {

// How to wait for a transfer with an outside end, which may be out of reach.
enum class OutsideWait : uint8_t {
  kAlways,
  kIfReachable,  // At the first sign of trouble, warn and go on.
  kNever,
};

struct CatchUpOptions {
  int64_t timeout_us = 60'000'000;  // Without progress.
  std::optional<int64_t> total_timeout_us;
  const Cancellation* cancellation = nullptr;
  OutsideWait outside = OutsideWait::kAlways;
  bool names_outside_systems = true;  // Whether an error may tell of their addresses and logins.
};

struct Lag {
  uint64_t messages = 0;
  int64_t age_us = 0;            // Of the oldest.
  std::optional<Error> setback;  // What keeps a transfer with an outside end from going on at present.
};

// Runs every transfer of the catalog, each on a thread of its own. Thread-safe.
// Stops are written to the log as errors, and malformed messages as warnings.
class Transfers {
 public:
  explicit Transfers(const TransferServices& services);
  // Stops the threads. What they had not committed is read again after the next opening.
  ~Transfers();

  // Finishes initial scans; then, in dependency order, waits until each transfer has committed what its
  // source holds by then, or has stopped or is paused. The caller must hold no Transaction with locks.
  // `only`, if given, limits it to that transfer and those that feed it.
  void CatchUp(const CatchUpOptions& options, std::string_view only = {});

  const TransferServices& services() const;
  // For an outside topic, as of about a second ago or the last CatchUp(). `schema` is the snapshot's.
  Lag LagOf(const Snapshot& snapshot, const Schema& schema, const TransferDef& transfer,
            int64_t now_us) const;

  // How many times a transfer has stopped on an error since this object was made.
  uint64_t stop_count() const;

  // While it lives, the transfer's thread does not run, so its definition and state can be changed. When it
  // ends, the transfer starts as the catalog then defines it. Take it before the CatalogEdit.
  class Hold {
   public:
    Hold(Transfers& transfers, std::string path);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    Transfers& transfers_;
    std::string path_;
  };

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
