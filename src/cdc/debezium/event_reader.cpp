#include "cdc/debezium/event_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/limits.h"
#include "base/names.h"
#include "cdc/debezium/members.h"

namespace freshet::debezium {
namespace {

using json::Node;

// The shredder's paths: these, then the fields of `after`, the key in `before`, and the sequence.
enum FixedPath : size_t {
  kBeside,  // The schema beside a wrapped envelope; for a bare one a "payload", which would outrank it.
  kOp,
  kBefore,
  kAfter,
  kMillis,
  kMicros,
  kSnapshot,
  kFixedPaths,
};

constexpr size_t kSampledMessages = 16;
// So few that their text is still in the processor's cache when their rows are built.
constexpr size_t kShreddedMessages = 500;

json::Path Join(json::Path path, const json::Path& more) {
  path.insert(path.end(), more.begin(), more.end());
  return path;
}

// The white space between the commas or braces that enclose a member. `value` is a view of its object.
size_t SpaceAround(Node value, size_t name_bytes) {
  size_t spaces = 0;
  const auto skip = [&](const char* at, ptrdiff_t step) {
    for (; static_cast<unsigned char>(*at) <= ' '; at += step) ++spaces;
    return at;
  };
  skip(std::to_address(value.end()), 1);
  const char* const colon = skip(value.data() - 1, -1);
  const char* const closing_quote = skip(colon - 1, -1);
  skip(closing_quote - name_bytes - 2, -1);
  return spaces;
}

}  // namespace

EventReader::EventReader(std::vector<std::string> key_columns, std::vector<json::Path> sequence_paths)
    : key_columns_(std::move(key_columns)), sequence_paths_(std::move(sequence_paths)) {
  Plan();
}

void EventReader::Plan() {
  std::vector<json::Path> paths = {{envelope_.empty() ? "payload" : "schema"}};
  const auto add = [&](const json::Path& path) { paths.push_back(Join(envelope_, path)); };
  for (const char* member : {"op", "before", "after"}) add({member});
  for (const char* member : {"ts_ms", "ts_us", "snapshot"}) add({"source", member});
  for (const std::string& name : names_) add({"after", name});
  for (const std::string& column : key_columns_) {
    auto spelling = std::ranges::find(names_, column);
    if (spelling == names_.end()) {
      spelling =
          std::ranges::find_if(names_, [&](const auto& name) { return EqualsIgnoringCase(name, column); });
    }
    add({"before", spelling == names_.end() ? column : *spelling});
  }
  for (const json::Path& path : sequence_paths_) add(path);
  shredder_ = std::make_unique<json::Shredder>(paths);
  std::vector<json::Need> needs(paths.size(), json::Need::kValue);
  needs[kBefore] = needs[kAfter] = json::Need::kSkeleton;
  stored_shredder_ = std::make_unique<json::StoredShredder>(paths, std::move(needs));
  found_.resize(paths.size());
}

void EventReader::LearnFrom(const Column& bodies) {
  for (size_t message = 0; message < std::min(bodies.size(), kSampledMessages); ++message) {
    const std::optional<Node> body =
        bodies.HasValue(message) ? json::Parse(bodies.Bytes(message)) : std::nullopt;
    if (!body) continue;
    const Node payload = MemberOf(*body, "payload");
    const Node after = MemberOf(payload.empty() ? *body : payload, "after");
    if (!IsObject(after)) continue;

    std::vector<std::string> names;
    for (json::Member& member : json::Members(after)) names.push_back(std::move(member.name));
    const json::Path envelope = payload.empty() ? json::Path() : json::Path{"payload"};
    if (names.size() > limits::kColumns) continue;
    if (envelope == envelope_ && std::ranges::includes(names_, names)) return;
    envelope_ = envelope;
    names_ = std::move(names);
    return Plan();
  }
}

void EventReader::Start(const Column& bodies) {
  LearnFrom(bodies);
  // Each path costs memory for every message, so one wide row must not set the plan for many short ones.
  if (names_.size() * bodies.size() > bodies.ByteSize()) {
    names_.clear();
    Plan();
  }
  bodies_ = &bodies;
  shredded_end_ = 0;
}

void EventReader::ShredFrom(uint32_t message) {
  const size_t count = std::min(kShreddedMessages, bodies_->size() - message);
  Column some(bodies_->type(), 0);
  some.Append(*bodies_, message, count);
  shredded_ = shredder_->Shred(some, AllRows(count));
  shredded_begin_ = message;
  shredded_end_ = message + count;
}

// True if the members that were found, with their punctuation and white space, are as long as the object. An
// escape in a name makes it false too, which costs only a walk.
bool EventReader::HoldsNothingElse(Node object, std::span<const Node> values) const {
  constexpr size_t kPunctuation = std::string_view(R"("":,)").size();
  size_t bytes = 1;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].empty()) bytes += names_[i].size() + kPunctuation + values[i].size();
  }
  if (bytes == object.size()) return true;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].empty()) bytes += SpaceAround(values[i], names_[i].size());
  }
  return bytes == object.size();
}

bool EventReader::ReadEnvelope(const Node* fixed, Event& event) const {
  event.action = ActionOf(fixed[kOp], fixed[kSnapshot]).value_or(Action::kNothing);
  event.schema = fixed[kBeside];
  event.before = HasValue(fixed[kBefore]) ? fixed[kBefore] : Node();
  event.after = HasValue(fixed[kAfter]) ? fixed[kAfter] : Node();
  const int64_t commit_us = CommitTime(fixed[kMicros], fixed[kMillis]).value_or(0);
  event.commit_us.emplace(commit_us);
  const bool has_its_image =
      event.is_write() ? IsObject(event.after) : event.action == Action::kDelete && event.after.empty();
  return has_its_image && (event.before.empty() || IsObject(event.before)) && commit_us != 0 &&
         (!envelope_.empty() || event.schema.empty());
}

Event* EventReader::Read(uint32_t message) {
  const std::string_view body = bodies_->HasValue(message) ? bodies_->Bytes(message) : "";
  if (body.empty()) return &(event_ = {.action = Action::kTombstone});
  if (message >= shredded_end_) ShredFrom(message);
  const uint32_t row = message - shredded_begin_;
  if (std::ranges::binary_search(shredded_.malformed, row)) return nullptr;
  for (size_t path = 0; path < found_.size(); ++path) found_[path] = NodeAt(*shredded_.columns[path], row);
  Event& event = event_;
  if (!ReadEnvelope(found_.data(), event)) return &(event_ = ReadEvent(TrimJson(body)));

  const std::span<const Node> found = std::span(found_).subspan(kFixedPaths);
  const std::span<const Node> values = found.first(names_.size());
  event.shape = Shape::kEnvelope;
  event.body = body;
  event.payload = {};
  event.after_values = event.is_write() && HoldsNothingElse(event.after, values) ? values : values.first(0);
  event.before_key = found.subspan(names_.size(), key_columns_.size());
  event.sequence = found.last(sequence_paths_.size());
  return &event;
}

// False unless every write has the same fields, and all are among names_. Messages of one shape share their
// skeleton, so few are walked.
bool EventReader::FindFields(const Column& afters, PlainEvents& events) const {
  std::array<const char*, 64> seen{};
  std::vector<uint32_t> fields;
  for (const uint32_t row : events.writes) {
    const Node after = NodeAt(afters, row);
    const char*& slot = seen[std::bit_cast<uintptr_t>(after.data()) % (seen.size() - 3)];
    if (std::exchange(slot, after.data()) == after.data()) continue;
    fields.clear();
    for (json::Cursor member(after); member.Next();) {
      const auto name = std::ranges::lower_bound(names_, member.name());
      if (name == names_.end() || *name != member.name()) return false;
      fields.push_back(name - names_.begin());
    }
    std::ranges::sort(fields);
    if (row == events.writes.front()) events.fields = fields;
    if (fields != events.fields) return false;
  }
  return true;
}

std::optional<PlainEvents> EventReader::ReadStored(const json::StoredMessages& messages) {
  const size_t count = messages.size();
  // Messages that are stored as text would be shredded twice if this failed.
  if (names_.empty() || messages.other_rows().size() > count / 4) return std::nullopt;
  std::optional<json::StoredPaths> paths = stored_shredder_->Shred(messages);
  if (!paths) return std::nullopt;
  const std::vector<uint32_t> all = AllRows(count);
  std::array<ColumnPtr, kFixedPaths> fixed;
  for (size_t path = 0; path < kFixedPaths; ++path) fixed[path] = paths->Read(path, all);

  PlainEvents events{.paths = *std::move(paths),
                     .first_field_path = kFixedPaths,
                     .first_key_path = kFixedPaths + names_.size(),
                     .first_sequence_path = kFixedPaths + names_.size() + key_columns_.size(),
                     .schema = NodeAt(*fixed[kBeside], 0),
                     .schema_owner = fixed[kBeside],
                     .actions = std::vector<Action>(count),
                     .commit_times_us = std::vector<int64_t>(count)};
  events.writes.reserve(count);
  events.updates.reserve(count);
  std::array<Node, kFixedPaths> nodes;
  Event event;
  for (uint32_t row = 0; row < count; ++row) {
    for (size_t path = 0; path < kFixedPaths; ++path) nodes[path] = NodeAt(*fixed[path], row);
    if (!ReadEnvelope(nodes.data(), event)) return std::nullopt;
    if (event.schema.data() != events.schema.data() && event.schema != events.schema) return std::nullopt;
    events.actions[row] = event.action;
    events.commit_times_us[row] = *event.commit_us;
    (event.is_write() ? events.writes : events.deletes).push_back(row);
    if (event.is_write() && !event.before.empty()) events.updates.push_back(row);
  }
  if (!FindFields(*fixed[kAfter], events)) return std::nullopt;
  return events;
}

}  // namespace freshet::debezium
