#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "query/instance.h"
#include "query/memory_ceiling.h"

namespace freshet::sql {

// The locked instance that runs PostgreSQL clients' queries. Thread-safe.
class Runner {
 public:
  explicit Runner(size_t memory_bytes);

  const duck::Database& database() const { return instance_.database(); }
  // What json_serialize_sql() makes of the text: DuckDB's syntax tree, or its complaint. Nothing of it runs.
  std::string Parse(std::string_view text);

 private:
  duck::MemoryCeiling ceiling_;
  query::Instance instance_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<duck::Statement>> idle_parsers_;
};

// Throws DuckDB's message about a client's query as PostgreSQL would class it. A duck::Explainer.
void ExplainFailure(std::string_view message);

}  // namespace freshet::sql
