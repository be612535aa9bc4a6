#include "client/remote_connection.h"

#include <algorithm>
#include <map>
#include <utility>

#include "server/api/batch_codec.h"
#include "server/api/json.h"
#include "server/api/messages.h"
#include "types/json_reader.h"

namespace freshet::client {
namespace {

// Keeps small results whole.
class Collected final : public ResultSink {
 public:
  void BeginResult(std::span<const Field> fields) override {
    last_fields.assign(fields.begin(), fields.end());
  }
  void AddRows(const Batch& more) override { rows.Append(more); }
  void EndResult() override {}

  std::string Text(size_t column, size_t row) const { return std::string(rows.columns[column]->Bytes(row)); }

  std::vector<Field> last_fields;
  Batch rows;
};

// The columns of GET /v1/tables' first result.
enum DescriptionColumn { kNameColumn, kTypeColumn, kKeyPositionColumn, kHasDefaultColumn };

class RemoteConnection final : public Connection {
 public:
  RemoteConnection(const ServerLogin& login, const SessionOptions& options)
      : http_(login, options.catch_up_timeout_us), options_(options) {
    OpenSession();
  }

  ~RemoteConnection() override {
    Cancellation patience;
    patience.SetDeadline(std::chrono::steady_clock::now() + kTidyingTime);
    try {
      http_.Send(
          {.method = "DELETE", .route = "/v1/sessions/", .argument = session_, .cancellation = &patience});
    } catch (...) {
      return;  // The server closes an idle session by itself.
    }
  }

  void SetParameter(std::string_view name, std::string text) override {
    parameters_.emplace_back(name, std::move(text));
  }
  std::vector<std::string> UndeclaredParameters() override { return undeclared_parameters_; }
  bool in_transaction() const override { return in_transaction_; }
  Cancellation& cancellation() override { return cancellation_; }
  bool SawTrouble() const override { return saw_trouble_; }

  void Run(SourceText script, ResultSink& sink) override {
    try {
      Fetch(ScriptRequest(std::move(script), &cancellation_), sink);
    } catch (const Error& error) {
      has_run_scripts_ = error.code != SqlState::kIdleSessionTimeout;
      // We hung up on the script. This waits until the server has cancelled it, and tells what that left.
      if (cancellation_.requested()) Tidy("");
      throw;
    }
    has_run_scripts_ = true;
  }

  void CatchUp() override { Collect({.method = "POST", .route = "/v1/catch-up"}); }
  void Finish() override {
    Collect({.method = "POST", .route = "/v1/catch-up", .query = {{"finish", "true"}}});
  }

  std::vector<StoppedTransfer> StoppedTransfersFedBy(std::string_view topic) override {
    const Collected result = Collect({.route = "/v1/stopped-transfers/", .argument = std::string(topic)});
    std::vector<StoppedTransfer> stopped(result.rows.rows);
    for (size_t row = 0; row < stopped.size(); ++row)
      stopped[row] = {result.Text(0, row), result.Text(1, row)};
    return stopped;
  }

  size_t WriteMessages(std::string_view topic, std::span<const OutgoingMessage> messages,
                       const MessageOrigin& origin) override {
    HttpRequest request{.method = "POST", .route = "/v1/topics/", .argument = std::string(topic)};
    if (!origin.producer.empty()) request.query.emplace_back("producer", origin.producer);
    if (origin.first_sequence) request.query.emplace_back("seq", std::to_string(*origin.first_sequence));
    for (const auto& [name, value] : origin.attributes)
      request.query.emplace_back("attribute." + name, value);
    const Batch rows = api::OutgoingRows(messages);
    for (size_t row = 0; row < rows.rows;) row = api::EncodeRows(request.body, rows, row);
    return Write(std::move(request));
  }

  void ReadMessages(std::string_view topic, const TopicReadOptions& options, ResultSink& sink) override {
    HttpRequest request{.route = "/v1/topics/",
                        .argument = std::string(topic),
                        .query = {{"from", std::to_string(options.from_offset)},
                                  {"follow", options.follow ? "true" : "false"}},
                        .cancellation = &cancellation_};
    if (options.partition) request.query.emplace_back("partition", std::to_string(*options.partition));
    if (options.limit) request.query.emplace_back("limit", std::to_string(*options.limit));
    Fetch(std::move(request), sink);
  }

  std::vector<TableColumn> DescribeTable(std::string_view table) override {
    const Collected result = Collect({.route = "/v1/tables/", .argument = std::string(table)});
    std::vector<TableColumn> columns(result.rows.rows);
    for (size_t row = 0; row < columns.size(); ++row) {
      columns[row] = {.field = result.last_fields.at(row),
                      .in_key = result.rows.columns[kKeyPositionColumn]->Values<uint32_t>()[row] != 0,
                      .has_default = result.rows.columns[kHasDefaultColumn]->Values<uint8_t>()[row] != 0};
    }
    return columns;
  }

  std::vector<std::string> KeyColumns(std::string_view table) override {
    const Collected result = Collect({.route = "/v1/tables/", .argument = std::string(table)});
    std::vector<std::string> names;
    for (size_t row = 0; row < result.rows.rows; ++row) {
      const size_t position = result.rows.columns[kKeyPositionColumn]->Values<uint32_t>()[row];
      names.resize(std::max(names.size(), position));
      if (position != 0) names[position - 1] = result.Text(kNameColumn, row);
    }
    return names;
  }

  // The batches go into a transaction, which holds no locks while we read the file and send it.
  uint64_t WriteRows(std::string_view table, std::span<const std::string> columns, WriteMode mode,
                     const std::function<std::optional<Batch>()>& next) override {
    const std::string encoded_fields = EncodedFields(table, columns);
    constexpr const char* kModes[] = {"insert", "upsert", "replace"};
    const auto send = [&](const std::string& rows) {
      return Write({.method = "POST",
                    .route = "/v1/rows/",
                    .argument = std::string(table),
                    .query = {{"mode", kModes[std::to_underlying(mode)]}},
                    .body = encoded_fields + rows});
    };
    Command("BEGIN", &cancellation_);
    has_run_scripts_ = true;
    uint64_t written = 0;
    try {
      send("");  // Checks the columns before the file is read.
      while (const std::optional<Batch> rows = next()) {
        for (size_t row = 0; row < rows->rows;) {
          std::string encoded;
          row = api::EncodeRows(encoded, *rows, row);
          written += send(encoded);
        }
      }
    } catch (...) {
      Tidy("ROLLBACK");
      throw;
    }
    Command("COMMIT", nullptr);
    return written;
  }

  void ReadRows(std::string_view table, ResultSink& sink) override {
    Fetch({.route = "/v1/rows/", .argument = std::string(table), .cancellation = &cancellation_}, sink);
  }

  void CheckData(ResultSink& sink) override {
    Fetch({.route = "/v1/check", .cancellation = &cancellation_}, sink);
  }
  void ReadBackup(ResultSink& sink) override {
    Fetch({.route = "/v1/backup", .cancellation = &cancellation_}, sink);
  }

  std::vector<std::string> KnownNames() override {
    const Collected result = Collect({.route = "/v1/names"});
    std::vector<std::string> names(result.rows.rows);
    for (size_t row = 0; row < names.size(); ++row) names[row] = result.Text(0, row);
    return names;
  }

 private:
  // For a request that only tidies up, after an error or at the end.
  static constexpr std::chrono::seconds kTidyingTime{30};

  void OpenSession() {
    const std::string answer =
        http_.Send({.method = "POST",
                    .route = "/v1/sessions",
                    .query = {{"catch_up", options_.catch_up == CatchUpRule::kAutomatic ? "true" : "false"},
                              {"timeout_ms", std::to_string((options_.catch_up_timeout_us + 999) / 1000)}}});
    session_ = api::JsonObject(answer, "the server's answer").Text("session");
    in_transaction_ = false;
  }

  // A session that has expired is replaced. That is an error only if scripts may have left something in it.
  std::string SendInSession(HttpRequest request) {
    request.query.emplace_back("session", session_);
    try {
      return http_.Send(request);
    } catch (const Error& error) {
      if (error.code != SqlState::kIdleSessionTimeout) throw;
      OpenSession();
      if (std::exchange(has_run_scripts_, false)) throw;
    }
    request.query.back().second = session_;
    return http_.Send(request);
  }

  HttpRequest ScriptRequest(SourceText script, const Cancellation* cancellation) {
    return {.method = "POST",
            .route = "/v1/query",
            .body = api::EncodeScript({.script = std::move(script), .parameters = parameters_}),
            .cancellation = cancellation};
  }

  // Runs a statement of ours, whose text the user never saw.
  void Command(std::string statement, const Cancellation* cancellation) {
    Collected ignored;
    try {
      Fetch(ScriptRequest({.text = std::move(statement)}, cancellation), ignored);
    } catch (Error& error) {
      error.span = {};
      throw;
    }
  }

  void Tidy(std::string statement) {
    Cancellation patience;
    patience.SetDeadline(std::chrono::steady_clock::now() + kTidyingTime);
    try {
      Command(std::move(statement), &patience);
    } catch (const Error&) {
      return;  // The error that led here says more.
    }
  }

  Collected Collect(HttpRequest request) {
    Collected result;
    request.cancellation = &cancellation_;
    Fetch(std::move(request), result);
    return result;
  }

  size_t Write(HttpRequest request) {
    cancellation_.ThrowIfRequested();
    const api::JsonObject answer(SendInSession(std::move(request)), "the server's answer");
    for (const std::string& notice : answer.Items("notices")) TakeNotice({notice, "a notice"});
    return answer.Number("written").value_or(0);
  }

  void Fetch(HttpRequest request, ResultSink& sink) {
    if (request.cancellation != nullptr) request.cancellation->ThrowIfRequested();
    std::string unread;
    std::vector<Field> fields;
    std::optional<api::JsonObject> last_event;
    request.query.emplace_back("format", "batches");
    request.stream = [&](std::string_view bytes) {
      std::string_view rest = unread.append(bytes);
      while (const auto frame = api::TakeFrame(rest)) {
        ByteReader in(frame->second);
        if (frame->first == api::Frame::kFields) {
          fields = api::DecodeFields(in);
          sink.BeginResult(fields);
        } else if (frame->first == api::Frame::kRows) {
          sink.AddRows(api::DecodeRows(in, fields));
        } else {
          TakeEvent(last_event.emplace(frame->second, "an event"), sink);
        }
      }
      unread.erase(0, unread.size() - rest.size());
    };
    SendInSession(std::move(request));
    if (last_event && last_event->Has("error")) throw api::ErrorFromJson(last_event->Object("error"));
    if (!last_event || !last_event->Has("done"))
      throw Error{.code = SqlState::kConnectionFailure, .message = "the server's answer ended early"};
  }

  void TakeEvent(const api::JsonObject& event, ResultSink& sink) {
    if (event.Has("end")) sink.EndResult();
    if (event.Has("script")) sink.AddScript(event.Text("script"));
    if (event.Has("notice")) TakeNotice(event.Object("notice"));
    if (!event.Has("session")) return;
    const api::JsonObject state = event.Object("session");
    in_transaction_ = state.IsTrue("in_transaction");
    saw_trouble_ |= state.IsTrue("differences_left");
    undeclared_parameters_.clear();
    std::string scratch;
    for (const std::string& name : state.Items("undeclared_parameters"))
      undeclared_parameters_.emplace_back(UnquoteJson(name, scratch));
  }

  void TakeNotice(const api::JsonObject& notice) {
    const auto* const name = std::ranges::find(api::kSeverityNames, notice.Text("severity"));
    const Severity severity = name != std::end(api::kSeverityNames)
                                  ? static_cast<Severity>(name - std::begin(api::kSeverityNames))
                                  : Severity::kWarning;
    saw_trouble_ |= severity == Severity::kError;
    options_.log->Write(severity, notice.Text("message"));
  }

  std::string EncodedFields(std::string_view table, std::span<const std::string> names) {
    std::map<std::string, Type> types;
    for (const TableColumn& column : DescribeTable(table))
      types.emplace(column.field.name, column.field.type);
    std::vector<Field> fields;
    for (const std::string& name : names) fields.push_back({name, types[name]});
    std::string encoded;
    api::EncodeColumnNames(encoded, fields);
    return encoded;
  }

  HttpClient http_;
  const SessionOptions options_;
  Cancellation cancellation_;
  std::vector<std::pair<std::string, std::string>> parameters_;
  bool saw_trouble_ = false;

  std::string session_;
  bool has_run_scripts_ = false;
  bool in_transaction_ = false;
  std::vector<std::string> undeclared_parameters_;
};

}  // namespace

std::unique_ptr<Connection> ConnectToServer(const ServerLogin& login, const SessionOptions& options) {
  return std::make_unique<RemoteConnection>(login, options);
}

}  // namespace freshet::client
