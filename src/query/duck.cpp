#include "query/duck.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "base/error.h"

namespace freshet::duck {
namespace {

constexpr std::chrono::milliseconds kCancellationPoll(20);

std::string FirstLine(std::string_view text) { return std::string(text.substr(0, text.find('\n'))); }

[[noreturn]] void ThrowFailure(const char* text) {
  const std::string detail = FirstLine(text != nullptr ? text : "");
  if (detail.starts_with("Out of Range Error") || detail.starts_with("Conversion Error")) {
    throw Error{
        .code = SqlState::kNumericValueOutOfRange, .message = "a value is out of range", .detail = detail};
  }
  throw Error{.code = SqlState::kInternalError, .message = "DuckDB failed", .detail = detail};
}

[[noreturn]] void ThrowOutOfMemory(const std::string& limit) {
  throw Error{.code = SqlState::kOutOfMemory,
              .message = limit.empty() ? "the query needs more memory than there is"
                                       : "the query needs more memory than the limit of " + limit,
              .detail = limit.empty() ? "" : "Queries that run at the same time share that limit.",
              .hint = "Joins, groups and sorts work in memory. Filter first, or select fewer columns."};
}

// The one thread that serves all watches. It keeps interrupting, because DuckDB forgets an interruption when
// a statement starts.
class Watcher {
 public:
  static Watcher& Get() {
    static Watcher watcher;
    return watcher;
  }

  void Add(const Watch* watch) {
    const std::scoped_lock lock(mutex_);
    watches_.push_back(watch);
    if (is_idle_) wake_.notify_one();
  }
  void Remove(const Watch* watch) {
    const std::scoped_lock lock(mutex_);
    std::erase(watches_, watch);
  }

 private:
  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      is_idle_ = true;
      wake_.wait(lock, stop, [&] { return !watches_.empty(); });
      is_idle_ = false;
      wake_.wait_for(lock, stop, kCancellationPoll, [] { return false; });
      for (const Watch* watch : watches_) watch->InterruptIfCancelled();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<const Watch*> watches_;
  bool is_idle_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

}  // namespace

size_t DefaultMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE) / 4; }

Database::Database(const std::vector<Setting>& settings) {
  Owned<duckdb_config, duckdb_destroy_config> config;
  Check(duckdb_create_config(config.out()) == DuckDBSuccess, "DuckDB makes a configuration");
  const auto set = [&](const char* name, const char* value) {
    Check(duckdb_set_config(config.get(), name, value) == DuckDBSuccess, "DuckDB takes the setting");
  };
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");
  set("allow_community_extensions", "false");
  for (const Setting& setting : settings) {
    set(setting.name.c_str(), setting.value.c_str());
    if (setting.name == "memory_limit") memory_limit_ = setting.value;
  }
  set("lock_configuration", "true");

  char* failure = nullptr;
  if (duckdb_open_ext(nullptr, handle_.out(), config.get(), &failure) == DuckDBSuccess) return;
  const std::unique_ptr<char, void (*)(void*)> text(failure, duckdb_free);
  ThrowFailure(text.get());
}

Connection::Connection(const Database& database) {
  if (duckdb_connect(database.get(), handle_.out()) != DuckDBSuccess) {
    ThrowFailure("It refused a connection.");
  }
}

void Connection::Execute(const std::string& sql) const {
  Owned<duckdb_result, duckdb_destroy_result> result;
  if (duckdb_query(get(), sql.c_str(), result.out()) != DuckDBSuccess) {
    ThrowFailure(duckdb_result_error(result.out()));
  }
}

Statement::Statement(const Database& database, Explainer explain)
    : database_(database), explain_(std::move(explain)), connection_(database) {}

// A connection that is closed while an exception is in flight does not wait for its tasks, which then use
// what has been freed. Starting another query does wait.
Statement::~Statement() {
  if (std::uncaught_exceptions() > 0) duckdb_query(connection_.get(), "SELECT 1", nullptr);
}

void Statement::Prepare(const std::string& sql) {
  result_ = {};
  prepared_ = {};
  if (duckdb_prepare(connection_.get(), sql.c_str(), prepared_.out()) != DuckDBSuccess) {
    Fail(duckdb_prepare_error(prepared_.get()));
  }
}

void Statement::Start() {
  result_ = {};
  if (duckdb_execute_prepared_streaming(prepared_.get(), result_.out()) != DuckDBSuccess) {
    Fail(duckdb_result_error(result_.out()));
  }
}

Chunk Statement::Fetch() {
  Chunk chunk(duckdb_fetch_chunk(result_.get()));
  if (chunk.get() != nullptr) return chunk;
  if (const char* text = duckdb_result_error(result_.out())) Fail(text);
  result_ = {};
  return chunk;
}

void Statement::Fail(const char* text) const {
  const std::string_view message = text != nullptr ? text : "";
  // The second is how DuckDB passes on a std::bad_alloc that one of our functions has caught.
  if (message.starts_with("Out of Memory Error") || message == "Invalid Input Error: out of memory")
    ThrowOutOfMemory(database_.memory_limit());
  if (explain_) explain_(message);
  ThrowFailure(text);
}

Watch::Watch(const Statement& statement, const Cancellation* cancellation)
    : statement_(statement), cancellation_(cancellation) {
  if (cancellation_ != nullptr) Watcher::Get().Add(this);
}

Watch::~Watch() {
  if (cancellation_ != nullptr) Watcher::Get().Remove(this);
}

void Watch::InterruptIfCancelled() const {
  if (cancellation_->requested()) duckdb_interrupt(statement_.connection().get());
}

Result::Result(const Database& database, const std::string& sql, const Cancellation* cancellation,
               Explainer explain)
    : statement_(database, std::move(explain)), watch_(statement_, cancellation) {
  statement_.Prepare(sql);
  statement_.Start();
}

}  // namespace freshet::duck
