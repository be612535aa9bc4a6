#include "server/http/routes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "database/system_view.h"
#include "server/api/batch_codec.h"
#include "server/api/json.h"
#include "server/api/messages.h"
#include "server/console/files.h"
#include "server/http/result_writer.h"

#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"
#endif

namespace freshet::http {
namespace {

constexpr unsigned char kOpenApi[] = {
#embed "openapi.json"
};

constexpr uint64_t kLongestCatchUpMs = 1'000'000'000'000;

Response Health(const Call&) { return {.content_type = "text/plain", .body = "ok\n"}; }

Response ConsoleAsset(const Call& call) {
  const ConsoleFile& file = *std::ranges::find(ConsoleFiles(), call.request.path, &ConsoleFile::path);
  return {.content_type = std::string(file.content_type), .body = std::string(file.content)};
}

Response Description(const Call&) {
  return {.content_type = "application/json", .body = std::string(std::begin(kOpenApi), std::end(kOpenApi))};
}

Response Metrics(const Call& call) {
  const Sessions::Lease lease(call.sessions, call.request);
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = call.metrics(lease.session())};
}

Response Identity(const Call& call) {
  return JsonResponse(fmt::format(R"({{"user":{},"version":{}}})", api::Quoted(call.request.user),
                                  api::Quoted(call.version)));
}

api::ScriptRequest ReadScriptRequest(const Request& request) {
  api::ScriptRequest read;
  if (request.MediaType() == api::kBatchContentType) {
    read = api::DecodeSent([&] { return api::DecodeScript(request.body); });
  } else if (request.MediaType() == "application/json") {
    const api::JsonObject body(request.body, "the request's body");
    body.RefuseOthersThan({"script", "parameters"});
    read.script.text = body.Text("script");
    const api::JsonObject parameters = body.Object("parameters");
    for (const auto& [name, json] : parameters.all_members())
      read.parameters.emplace_back(name, json.starts_with('"') ? parameters.Text(name) : json);
  } else {
    read.script.text = request.body;
  }
  read.parameters.append_range(request.Prefixed("param."));
  return read;
}

Response RunScript(const Call& call) {
  const bool has_session = call.request.Text("session").has_value();
  const auto work = [has_session, &request = call.request](Session& session, ResultWriter& writer) {
    auto [script, parameters] = ReadScriptRequest(request);
    for (auto& [name, value] : parameters) session.SetParameter(name, std::move(value));
    session.Run(std::move(script), writer);
    if (has_session) return;
    if (session.in_transaction()) {
      throw Error{.code = SqlState::kInvalidTransactionState,
                  .message = "the open transaction was rolled back, because no COMMIT ended it",
                  .hint = "End it with COMMIT, or use a session from POST /v1/sessions."};
    }
    for (const std::string& name : session.UndeclaredParameters())
      writer.Warn(fmt::format("parameter {0} was not used: the script has no DECLARE {0} AS ...", name));
  };
  return AnswerWithResults(call.sessions, call.request, work);
}

Response ReadTopic(const Call& call) {
  const Request& request = call.request;
  const TopicReadOptions options{.partition = request.Number("partition", UINT32_MAX),
                                 .from_offset = request.Number("from").value_or(0),
                                 .limit = request.Number("limit"),
                                 .follow = request.Choice("follow", {"false", "true"}) == 1};
  const auto work = [options, topic = call.argument](Session& session, ResultWriter& writer) {
    if (options.follow) {
      session.ReadMessages(topic, {.partition = options.partition, .limit = 0}, {});
      writer.StopHolding();
    }
    api::ReadMessageRows(session, topic, options, writer);
  };
  return AnswerWithResults(call.sessions, request, work);
}

void WriteResult(ResultSink& sink, std::span<const Field> fields,
                 const std::function<void(RowBuilder&)>& fill) {
  RowBuilder rows(fields);
  fill(rows);
  sink.BeginResult(fields);
  sink.AddRows(rows.batch());
  sink.EndResult();
}

Response ListStoppedTransfers(const Call& call) {
  const auto work = [topic = call.argument](Session& session, ResultWriter& writer) {
    const Field fields[] = {{"name", Kind::kUtf8}, {"error", Kind::kString}};
    WriteResult(writer, fields, [&](RowBuilder& rows) {
      for (const auto& [name, error] : session.StoppedTransfersFedBy(topic)) rows.Add(name, error);
    });
  };
  return AnswerWithResults(call.sessions, call.request, work);
}

Response DescribeTable(const Call& call) {
  const auto work = [table = call.argument](Session& session, ResultWriter& writer) {
    const std::vector<TableColumn> columns = session.DescribeTable(table);
    const std::vector<std::string> key = session.KeyColumns(table);
    std::vector<Field> own_fields;
    const Field fields[] = {{"name", Kind::kUtf8},
                            {"type", Kind::kUtf8},
                            {"key_position", Kind::kUint32},
                            {"has_default", Kind::kBool}};
    WriteResult(writer, fields, [&](RowBuilder& rows) {
      for (const auto& [field, in_key, has_default] : columns) {
        const auto position = in_key ? std::ranges::find(key, field.name) - key.begin() + 1 : 0;
        rows.Add(field.name, field.type.ToString(), position, has_default);
        own_fields.push_back(field);
      }
    });
    writer.BeginResult(own_fields);
    writer.EndResult();
  };
  return AnswerWithResults(call.sessions, call.request, work);
}

Response ReadTableRows(const Call& call) {
  return AnswerWithResults(
      call.sessions, call.request,
      [table = call.argument](Session& session, ResultWriter& writer) { session.ReadRows(table, writer); });
}

Response ListNames(const Call& call) {
  return AnswerWithResults(call.sessions, call.request, [](Session& session, ResultWriter& writer) {
    const Field fields[] = {{"name", Kind::kUtf8}};
    WriteResult(writer, fields, [&](RowBuilder& rows) {
      for (const std::string& name : session.KnownNames()) rows.Add(name);
    });
  });
}

Response CheckData(const Call& call) {
  return AnswerWithResults(call.sessions, call.request,
                           [](Session& session, ResultWriter& writer) { session.CheckData(writer); });
}

Response ReadBackup(const Call& call) {
  return AnswerWithResults(call.sessions, call.request,
                           [](Session& session, ResultWriter& writer) { session.ReadBackup(writer); });
}

Response CatchUp(const Call& call) {
  const bool finishes = call.request.Choice("finish", {"false", "true"}) == 1;
  return AnswerWithResults(call.sessions, call.request, [finishes](Session& session, ResultWriter&) {
    return finishes ? session.Finish() : session.CatchUp();
  });
}

Response OpenSession(const Call& call) {
  const bool catches_up = call.request.Choice("catch_up", {"false", "true"}) == 1;
  SessionOptions options{.catch_up = catches_up ? CatchUpRule::kAutomatic : CatchUpRule::kOnAwait,
                         .user = call.request.user};
  if (const std::optional<uint64_t> timeout_ms = call.request.Number("timeout_ms", kLongestCatchUpMs))
    options.catch_up_timeout_us = static_cast<int64_t>(*timeout_ms) * 1000;
  return JsonResponse(fmt::format(R"({{"session":"{}"}})", call.sessions.Open(options)));
}

Response CloseSession(const Call& call) {
  call.sessions.Close(call.argument, call.request.user);
  return JsonResponse("{}");
}

std::vector<Route> MakeRoutes() {
  std::vector<Route> routes = {
      {"GET", kHealthPath, {}, Health},
      {"GET", "/metrics", {}, Metrics},
      {"GET", "/v1/openapi.json", {}, Description},
      {"GET", "/v1/me", {}, Identity},
      {"POST", "/v1/query", {"format", "session", "max_rows", "param."}, RunScript},
      {"POST",
       "/v1/topics/{path}",
       {"session", "producer", "seq", "key", "key_separator", "attribute."},
       AppendToTopic},
      {"GET", "/v1/topics/{path}", {"format", "session", "partition", "from", "limit", "follow"}, ReadTopic},
      {"POST", "/v1/sessions", {"catch_up", "timeout_ms"}, OpenSession},
      {"DELETE", "/v1/sessions/{id}", {}, CloseSession},
      {"POST", "/v1/catch-up", {"format", "session", "finish"}, CatchUp},
      {"GET", "/v1/stopped-transfers/{path}", {"format", "session"}, ListStoppedTransfers},
      {"GET", "/v1/tables/{path}", {"format", "session"}, DescribeTable},
      {"GET", "/v1/rows/{path}", {"format", "session"}, ReadTableRows},
      {"POST", "/v1/rows/{path}", {"session", "mode"}, WriteTableRows},
      {"GET", "/v1/names", {"format", "session"}, ListNames},
      {"GET", "/v1/check", {"format", "session"}, CheckData},
      {"GET", "/v1/backup", {"format", "session"}, ReadBackup},
  };
  for (const ConsoleFile& file : ConsoleFiles()) routes.push_back({"GET", file.path, {}, ConsoleAsset});
  return routes;
}

}  // namespace

std::optional<std::string_view> Route::Match(std::string_view requested) const {
  const std::string_view fixed = path.substr(0, path.find('{'));
  if (!requested.starts_with(fixed) || (fixed == path) != (fixed == requested)) return std::nullopt;
  return requested.substr(fixed.size());
}

std::span<const Route> Routes() {
  static const std::vector<Route> routes = MakeRoutes();
  return routes;
}

}  // namespace freshet::http
