#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/limits.h"
#include "server/api/batch_codec.h"
#include "server/api/json.h"
#include "server/api/messages.h"
#include "server/http/routes.h"
#include "types/json_limits.h"
#include "types/json_reader.h"

namespace freshet::http {
namespace {

// Bounds the memory that a body of tiny messages takes.
constexpr size_t kRequestMessages = size_t{1} << 20;

[[noreturn]] void RefuseWrite(std::string message, std::string hint = "") {
  throw Error{.code = SqlState::kInvalidParameterValue,
              .message = std::move(message),
              .detail = "Nothing was written.",
              .hint = std::move(hint)};
}

void CheckMessageCount(size_t count) {
  if (count <= kRequestMessages) return;
  throw Error{.code = SqlState::kProgramLimitExceeded,
              .message = fmt::format("the request has more than {} messages", kRequestMessages),
              .detail = "Nothing was written.",
              .hint = "Send them in several requests."};
}

std::vector<OutgoingMessage> MessagesOfLines(std::string_view body, std::string_view key_separator) {
  if (body.starts_with("\xFF\xFE") || body.starts_with("\xFE\xFF"))
    RefuseWrite("the body is UTF-16", "Send it as UTF-8.");
  std::vector<OutgoingMessage> messages;
  for (size_t number = 1; !body.empty(); ++number) {
    const std::string_view raw = body.substr(0, body.find('\n'));
    body.remove_prefix(std::min(body.size(), raw.size() + 1));
    const std::optional<std::string_view> line = api::MessageLine(raw);
    if (!line) continue;
    const std::optional<OutgoingMessage> message = api::SplitMessage(*line, key_separator);
    if (!message) RefuseWrite(fmt::format("line {} lacks the key separator {:?}", number, key_separator));
    messages.push_back(*message);
    CheckMessageCount(messages.size());
  }
  return messages;
}

// The messages point into the request, or into `decoded`.
std::vector<OutgoingMessage> MessagesOf(const Request& request, std::vector<Batch>& decoded) {
  const std::string type = request.MediaType();
  const bool has_lines = type != "application/json" && type != api::kBatchContentType;
  const std::optional<std::string> separator = request.Text("key_separator");
  if (separator && (separator->empty() || !has_lines || request.Text("key")))
    RefuseWrite("key_separator needs some text, a message per line, and no key parameter");
  if (has_lines) return MessagesOfLines(request.body, separator.value_or(""));
  if (type == "application/json") {
    const std::string_view json = api::WithoutByteOrderMark(request.body);
    if (IsValidJson(json)) return {{.body = json}};
    CheckJsonValueCount(json);
    RefuseWrite("the body is not one JSON value",
                "For a message per line, use another Content-Type, such as application/x-ndjson.");
  }
  std::vector<OutgoingMessage> messages;
  for (ByteReader in(request.body); !in.done();) {
    decoded.push_back(api::DecodeSent([&] { return api::DecodeRows(in, api::OutgoingColumns()); }));
    if (decoded.back().rows == 0) RefuseWrite("a batch of messages is empty");
    messages.append_range(api::OutgoingMessages(decoded.back()));
    CheckMessageCount(messages.size());
  }
  return messages;
}

Response Written(const Sessions::Lease& lease, size_t written, size_t duplicates) {
  const std::vector<Notice> notices = lease.mailbox().Take();
  std::string json = fmt::format(R"({{"written":{},"duplicates":{})", written, duplicates);
  if (!notices.empty())
    json += fmt::format(R"(,"notices":[{}])", fmt::join(notices | std::views::transform(&Notice::Json), ","));
  return JsonResponse(json + '}');
}

}  // namespace

Response AppendToTopic(const Call& call) {
  const Request& request = call.request;
  // Numbering the request serves clients that count requests as well as those that count messages. Only
  // `freshet topic write` numbers each message, because a second run may cut its input up differently.
  const MessageOrigin origin{.producer = request.Text("producer").value_or(""),
                             .first_sequence = request.Number("seq", INT64_MAX),
                             .shares_sequence = request.MediaType() != api::kBatchContentType,
                             .attributes = request.Prefixed("attribute.")};
  const Sessions::Lease lease(call.sessions, request);
  std::vector<Batch> decoded;
  std::vector<OutgoingMessage> messages = MessagesOf(request, decoded);
  const std::optional<std::string> key = request.Text("key");
  for (OutgoingMessage& message : messages) {
    if (key) message.key = *key;
  }
  const size_t written = lease.session().WriteMessages(call.argument, messages, origin);
  return Written(lease, written, messages.size() - written);
}

Response WriteTableRows(const Call& call) {
  constexpr WriteMode kModes[] = {WriteMode::kUpsert, WriteMode::kInsert, WriteMode::kReplace};
  const WriteMode mode = kModes[call.request.Choice("mode", {"upsert", "insert", "replace"})];
  const Sessions::Lease lease(call.sessions, call.request);
  const std::vector<TableColumn> table = lease.session().DescribeTable(call.argument);
  if (call.request.MediaType() != api::kBatchContentType)
    RefuseWrite("this route takes only what freshet import sends", "Send an UPSERT to /v1/query.");

  ByteReader in(call.request.body);
  std::vector<std::string> names;
  std::vector<Field> fields;
  for (const api::ColumnName& sent : api::DecodeSent([&] { return api::DecodeColumnNames(in); })) {
    const auto column =
        std::ranges::find_if(table, [&](const TableColumn& other) { return other.field.name == sent.name; });
    if (column == table.end() || column->field.type.ToString() != sent.type)
      RefuseWrite(fmt::format("the table has no column {:?} of type {}", sent.name, sent.type));
    names.push_back(sent.name);
    fields.push_back(column->field);
  }
  const uint64_t rows = lease.session().WriteRows(call.argument, names, mode, [&]() -> std::optional<Batch> {
    if (in.done()) return std::nullopt;
    return api::DecodeSent([&] { return api::DecodeRows(in, fields); });
  });
  return Written(lease, rows, 0);
}

}  // namespace freshet::http
