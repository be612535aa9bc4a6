#include "client/local_connection.h"

#include "server/api/messages.h"

namespace freshet::client {
namespace {

class LocalConnection final : public Connection {
 public:
  LocalConnection(Database& database, const SessionOptions& options) : session_(database, options) {}

  void SetParameter(std::string_view name, std::string text) override {
    session_.SetParameter(name, std::move(text));
  }
  std::vector<std::string> UndeclaredParameters() override { return session_.UndeclaredParameters(); }
  void Run(SourceText script, ResultSink& sink) override { session_.Run(std::move(script), sink); }
  bool in_transaction() const override { return session_.in_transaction(); }
  Cancellation& cancellation() override { return session_.cancellation(); }

  void CatchUp() override { session_.CatchUp(); }
  void Finish() override { session_.Finish(); }
  bool SawTrouble() const override {
    return session_.AnyTransferStopped() || session_.AnyVerificationFailed();
  }
  std::vector<StoppedTransfer> StoppedTransfersFedBy(std::string_view topic) override {
    return session_.StoppedTransfersFedBy(topic);
  }

  size_t WriteMessages(std::string_view topic, std::span<const OutgoingMessage> messages,
                       const MessageOrigin& origin) override {
    return session_.WriteMessages(topic, messages, origin);
  }
  std::function<void(std::string_view, const PackedMessages&)> PackedWriter() override {
    return std::bind_front(&Session::WritePacked, &session_);
  }
  void ReadMessages(std::string_view topic, const TopicReadOptions& options, ResultSink& sink) override {
    api::ReadMessageRows(session_, topic, options, sink);
  }

  std::vector<TableColumn> DescribeTable(std::string_view table) override {
    return session_.DescribeTable(table);
  }
  std::vector<std::string> KeyColumns(std::string_view table) override { return session_.KeyColumns(table); }
  uint64_t WriteRows(std::string_view table, std::span<const std::string> columns, WriteMode mode,
                     const std::function<std::optional<Batch>()>& next) override {
    return session_.WriteRows(table, columns, mode, next);
  }
  void ReadRows(std::string_view table, ResultSink& sink) override { session_.ReadRows(table, sink); }

  void CheckData(ResultSink& sink) override { session_.CheckData(sink); }
  void ReadBackup(ResultSink& sink) override { session_.ReadBackup(sink); }

  std::vector<std::string> KnownNames() override { return session_.KnownNames(); }

 private:
  Session session_;
};

}  // namespace

std::unique_ptr<Connection> ConnectLocally(Database& database, const SessionOptions& options) {
  return std::make_unique<LocalConnection>(database, options);
}

}  // namespace freshet::client
