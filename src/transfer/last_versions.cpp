#include "transfer/last_versions.h"

#include <cstring>

#include "base/allocator.h"

namespace freshet {
namespace {

// What precedes the cells of a version in the file.
struct [[gnu::packed]] SpilledHead {
  Uint128 fingerprint;
  int64_t time;
  uint32_t closed_in;
  LastVersion::State state;
};

}  // namespace

std::vector<uint32_t> LastVersions::Number(const EncodedKeys& keys) {
  SpillIfLarge();
  std::vector<uint32_t> numbers = held_->numbers.Number(keys);
  for (size_t row = 0; row < keys.size(); ++row) {
    if (numbers[row] < held_->versions.size()) continue;
    held_->keys.Add(keys[row]);
    held_->versions.push_back(Fetch(keys[row]));
  }
  return numbers;
}

const LastVersion& LastVersions::Find(std::string_view key) {
  if (const auto number = held_->numbers.Find(key)) return held_->versions[*number];
  return found_ = Fetch(key);
}

LastVersion LastVersions::Fetch(std::string_view key) {
  const std::optional<std::string_view> stored = spilled_ ? spilled_->Get(key) : std::nullopt;
  if (!stored) return {};
  SpilledHead head{};
  std::memcpy(&head, stored->data(), sizeof head);
  return {head.fingerprint, std::string(stored->substr(sizeof head)), head.time, head.state, head.closed_in};
}

// Once most keys are in the file, holding many more saves few reads.
void LastVersions::SpillIfLarge() {
  constexpr size_t kBytesPerKey = sizeof(LastVersion) + 56;
  constexpr size_t kShareOnceSpilled = 16;
  for (Held& held = *held_; held.counted < held.versions.size(); ++held.counted)
    held.bytes +=
        kBytesPerKey + 2 * held.keys[held.counted].size() + held.versions[held.counted].cells.size();
  const bool is_first = !spilled_;
  if (held_->bytes <= most_held_bytes_ / (is_first ? 1 : kShareOnceSpilled)) return;

  if (is_first) spilled_.emplace(store_);
  std::string stored;
  for (size_t number = 0; number < held_->versions.size(); ++number) {
    const LastVersion& last = held_->versions[number];
    if (last.state == LastVersion::State::kNone) continue;
    const SpilledHead head{last.fingerprint, last.time, last.closed_in, last.state};
    stored.assign(reinterpret_cast<const char*>(&head), sizeof head);
    if (last.state == LastVersion::State::kOpen) stored += last.cells;
    spilled_->Put(held_->keys[number], stored);
  }
  held_ = std::make_unique<Held>();
  if (is_first)
    ReturnFreeMemory();  // The target's index, which goes on growing, cannot use malloc's free memory.
}

}  // namespace freshet
