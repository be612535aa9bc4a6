#include "database/source_waits.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/names.h"
#include "transfer/graph.h"

namespace freshet {
namespace {

enum class SourceNeed { kNone, kIfReachable, kAlways };

SourceNeed SourceNeedOf(const ast::Statement& statement) {
  if (const auto* create = statement.As<ast::CreateTransfer>()) {
    const auto is_start = [](const ast::Option& option) {
      return EqualsIgnoringCase(option.name.text, "START_FROM");
    };
    return create->if_exists == ast::IfExists::kAlter || std::ranges::any_of(create->options, is_start)
               ? SourceNeed::kAlways
               : SourceNeed::kNone;
  }
  if (const auto* alter = statement.As<ast::AlterExternalTable>()) {
    if (std::holds_alternative<ast::DropChangefeed>(alter->action)) return SourceNeed::kNone;
    return std::holds_alternative<ast::AddChangefeed>(alter->action) ? SourceNeed::kAlways
                                                                     : SourceNeed::kIfReachable;
  }
  if (const auto* drop = statement.As<ast::Drop>())
    return drop->kind == ast::ObjectKind::kTransfer ? SourceNeed::kIfReachable : SourceNeed::kNone;
  const bool meets_captured_rows = statement.As<ast::AlterTable>() != nullptr ||
                                   statement.As<ast::AlterTopic>() != nullptr ||
                                   statement.As<ast::AlterTransfer>() != nullptr;
  return meets_captured_rows ? SourceNeed::kAlways : SourceNeed::kNone;
}

std::optional<std::string> ChangefeedStopOf(Engine& engine, const Rights& rights, const TopicDef& topic) {
  if (topic.source == kNoObject) return std::nullopt;
  const CaptureStatus status = engine.captures.Status(topic.id);
  if (status.state != CaptureStatus::State::kStopped) return std::nullopt;
  if (!rights.Allows(Privilege::kSelect, topic.path))
    return "a changefeed of an external data source has stopped";
  return fmt::format("changefeed \"{}\" has stopped: {}", topic.path, status.error);
}

// Why a wait has failed can tell of a server, a login and tables that are not the user's to know.
void WaitAs(const Principal& user, const CatchUpOptions& options, const std::function<void()>& wait) {
  try {
    wait();
  } catch (const Error& error) {
    if (user.is_admin() || (options.cancellation != nullptr && options.cancellation->requested())) throw;
    throw Error{.code = error.code,
                .message = "cannot catch up with an external data source",
                .hint = "`.sys/changefeeds` shows the reason to those who may read the source's topics.",
                .retry = error.retry};
  }
}

}  // namespace

void SourceWaits::CatchUp() {
  has_failed_ = true;
  WaitAs(user_, options_, [&] { engine_.captures.CatchUp(options_); });
  has_failed_ = false;
}

void SourceWaits::PrepareToDefine(const ast::Statement& statement, Log& log) {
  // Either may be what mends the source.
  if (statement.As<ast::CreateSecret>() != nullptr || statement.As<ast::CreateSource>() != nullptr)
    has_failed_ = false;
  const SourceNeed need = SourceNeedOf(statement);
  if (need == SourceNeed::kNone || (need == SourceNeed::kIfReachable && has_failed_)) return;
  try {
    CatchUp();
  } catch (const Error& error) {
    if (need == SourceNeed::kAlways || options_.cancellation->requested()) throw;
    log.Write(Severity::kWarning, "going on without the source's latest changes: " + error.OneLine());
    has_failed_ = statement.As<ast::Drop>() != nullptr;
  }
}

void SourceWaits::Finish() {
  if (!has_failed_) CatchUp();
}

void AwaitSourcesOf(Engine& engine, const Principal& user, const std::string& transfer,
                    const CatchUpOptions& options) {
  const SchemaPtr schema = engine.catalog.Latest();
  std::set<ObjectId> awaited = {kNoObject};
  for (const TransferDef* feeder : InDependencyOrder(*schema, transfer)) {
    if (feeder->outside_source) continue;
    const TopicDef& topic = schema->Topic(feeder->source);
    if (awaited.insert(topic.source).second)
      WaitAs(user, options,
             [&] { engine.captures.CatchUp(options, schema->FindSource(topic.source)->path); });
    if (std::optional<std::string> stop = ChangefeedStopOf(engine, Rights(schema, user), topic))
      throw Error{.code = SqlState::kObjectNotInPrerequisiteState, .message = *std::move(stop)};
  }
}

void WarnOfStoppedChangefeeds(Engine& engine, const Principal& user, std::span<const std::string> read,
                              Log& log) {
  const SchemaPtr schema = engine.catalog.Latest();
  if (schema->sources.empty()) return;
  for (const auto& [name, transfer] : schema->transfers) {
    const auto target =
        std::ranges::find_if(read, [&](const std::string& path) { return MayWrite(*transfer, path); });
    if (target == read.end() || transfer->outside_source) continue;
    const Rights rights(schema, user);
    const std::optional<std::string> stop = ChangefeedStopOf(engine, rights, schema->Topic(transfer->source));
    if (!stop || !rights.Sees(*target)) continue;
    log.Write(Severity::kWarning, fmt::format("table \"{}\" may be out of date: {}", *target, *stop));
  }
}

}  // namespace freshet
