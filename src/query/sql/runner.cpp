#include "query/sql/runner.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <array>

#include "query/sql/native_functions.h"
#include "query/sql/values.h"
#include "query/wire.h"

namespace freshet::sql {
namespace {

constexpr size_t kMostIdleParsers = 16;

std::vector<duck::Setting> PostgresLikeSettings() {
  return {{"integer_division", "true"},
          {"default_null_order", "nulls_last_on_asc_first_on_desc"},
          {"allowed_configs", "[TimeZone, Calendar]"}};
}

// freshet_size() refuses at once a value that one call would make of any size.
// freshet_exact() takes the 15 digits of a double that PostgreSQL takes.
// No macro names a parameter twice, or nested calls would grow exponentially, unseen by the translator.
constexpr const char* kInstanceSetup = R"sql(
  SET GLOBAL TimeZone = 'UTC';
  SET GLOBAL Calendar = 'gregorian';
  CREATE MACRO freshet_size(value, size) AS CASE
    WHEN size > 16777216 THEN error('a value would have more than 16777216 characters or items') ELSE value END;
  CREATE MACRO freshet_exact(value) AS CAST(printf('%.15g', value) AS DECIMAL(35, 15));
  CREATE MACRO freshet_has_group(pattern) AS
    contains(regexp_replace(pattern, '\\.|\[[^\]]*\]|\(\?', '', 'g'), '(');
  CREATE MACRO freshet_members(names, items) AS
    list_transform(list_zip(names, items), lambda pair: {'key': pair[1], 'value': pair[2]});
  CREATE MACRO freshet_names(json) AS CAST(CAST(freshet_json_names(json) AS JSON) AS VARCHAR[]);
  CREATE MACRO freshet_step(key) AS '/' || replace(replace(key, '~', '~0'), '/', '~1');
  CREATE MACRO freshet_pointer(path) AS array_to_string(list_transform(path, lambda key: freshet_step(key)), '');
)sql";

// Casts between text and bytes as PostgreSQL does. DuckDB would read '\x0102' as the bytes 1, '0' and '2'.
template <Kind kTo>
bool CastBytes(duckdb_function_info info, idx_t count, duckdb_vector input, duckdb_vector output) {
  auto* const values = static_cast<duckdb_string_t*>(duckdb_vector_get_data(input));
  uint64_t* const validity = duckdb_vector_get_validity(input);
  const ColumnPtr bytes = Column::Make(Kind::kString, count);
  const ColumnPtr result = Column::Make(Type::Optional(Kind::kString), count);
  for (size_t row = 0; row < count; ++row) {
    if (!duckdb_validity_row_is_valid(validity, row)) {
      result->SetNull(row);
      continue;
    }
    const std::string_view value(duckdb_string_t_data(&values[row]), duckdb_string_t_length(values[row]));
    try {
      if (kTo == Kind::kString) {
        pg::ReadText(value, *result, row, {});
      } else {
        bytes->Values<std::string_view>()[row] = value;
        result->SetBytes(row, PostgresText(*bytes, row, pg::Oid::kBytea));
      }
    } catch (...) {
      result->SetNull(row);
      if (duckdb_cast_function_get_cast_mode(info) == DUCKDB_CAST_TRY) continue;
      duckdb_cast_function_set_error(info, CurrentError().message.c_str());
      return false;
    }
  }
  query::WriteVector(*result, 0, count, output);
  return true;
}

void RegisterCast(const duck::Connection& connection, duckdb_type from, duckdb_type to,
                  duckdb_cast_function_t cast) {
  const duck::Owned<duckdb_cast_function, duckdb_destroy_cast_function> owner(duckdb_create_cast_function());
  duckdb_cast_function_set_source_type(owner.get(),
                                       duck::LogicalType(duckdb_create_logical_type(from)).get());
  duckdb_cast_function_set_target_type(owner.get(), duck::LogicalType(duckdb_create_logical_type(to)).get());
  duckdb_cast_function_set_function(owner.get(), cast);
  Check(duckdb_register_cast_function(connection.get(), owner.get()) == DuckDBSuccess,
        "DuckDB takes our cast");
}

struct FailureClass {
  std::string_view kind;  // What DuckDB puts before " Error: ".
  std::string_view words;
  SqlState code;
};

// The first that fits.
constexpr auto kFailureClasses = std::to_array<FailureClass>({
    {"Binder", "Referenced column", SqlState::kUndefinedColumn},
    {"Binder", "does not have a column named", SqlState::kUndefinedColumn},
    {"Binder", "cannot be referenced before it is defined", SqlState::kUndefinedColumn},
    {"Binder", "Referenced table", SqlState::kUndefinedTable},
    {"Binder", "Ambiguous reference", SqlState::kAmbiguousColumn},
    {"Binder", "No function matches", SqlState::kUndefinedFunction},
    {"Binder", "Could not choose a best candidate", SqlState::kUndefinedFunction},
    {"Binder", "GROUP BY", SqlState::kGroupingError},
    {"Binder", "aggregate", SqlState::kGroupingError},
    {"Binder", "type", SqlState::kDatatypeMismatch},
    {"Binder", "", SqlState::kSyntaxError},
    {"Parser", "Max expression depth", SqlState::kProgramLimitExceeded},
    {"Parser", "", SqlState::kSyntaxError},
    {"Catalog", "Function", SqlState::kUndefinedFunction},
    {"Catalog", "", SqlState::kUndefinedObject},
    {"Conversion", "out of range", SqlState::kNumericValueOutOfRange},
    {"Conversion", "", SqlState::kInvalidTextRepresentation},
    {"Out of Range", "", SqlState::kNumericValueOutOfRange},
    {"Mismatch Type", "", SqlState::kDatatypeMismatch},
    {"Invalid type", "", SqlState::kDatatypeMismatch},
    {"Invalid Input", "a value would have more than", SqlState::kProgramLimitExceeded},
    {"Invalid Input", "a JSON value of over", SqlState::kProgramLimitExceeded},
    {"Invalid Input", "invalid input syntax", SqlState::kInvalidTextRepresentation},
    {"Invalid Input", "nested too deeply", SqlState::kProgramLimitExceeded},
    {"Invalid Input", "division by zero", SqlState::kDivisionByZero},
    {"Invalid Input", "is not supported", SqlState::kFeatureNotSupported},
    {"Invalid Input", "is out of range", SqlState::kNumericValueOutOfRange},
    {"Invalid Input", "Malformed JSON", SqlState::kInvalidTextRepresentation},
    {"Invalid Input", "", SqlState::kDataException},
    {"Invalid", "", SqlState::kDataException},
    {"Parameter Not Allowed", "", SqlState::kFeatureNotSupported},
    {"Not implemented", "", SqlState::kFeatureNotSupported},
});

}  // namespace

Runner::Runner(size_t memory_bytes)
    : ceiling_(memory_bytes), instance_(PostgresLikeSettings(), query::Threads::kAll, memory_bytes) {
  const duck::Connection connection(database());
  RegisterNativeFunctions(connection);
  connection.Execute(kInstanceSetup);
  RegisterCast(connection, DUCKDB_TYPE_VARCHAR, DUCKDB_TYPE_BLOB, CastBytes<Kind::kString>);
  RegisterCast(connection, DUCKDB_TYPE_BLOB, DUCKDB_TYPE_VARCHAR, CastBytes<Kind::kUtf8>);
}

std::string Runner::Parse(std::string_view text) {
  std::unique_ptr<duck::Statement> parser;
  if (const std::scoped_lock lock(mutex_); !idle_parsers_.empty()) {
    parser = std::move(idle_parsers_.back());
    idle_parsers_.pop_back();
  }
  if (!parser) {
    parser = std::make_unique<duck::Statement>(database(), ExplainFailure);
    // With the parameter as its own argument, the statement would be planned anew each time.
    parser->Prepare("SELECT encode(json_serialize_sql(sql)) FROM (SELECT CAST($1 AS VARCHAR) AS sql)");
  }
  duckdb_bind_varchar_length(parser->get(), 1, text.data(), text.size());
  parser->Start();
  std::string tree(query::ReadChunk(parser->Fetch().get(), 0, {Kind::kString}).columns.front()->Bytes(0));
  parser->Fetch();

  const std::scoped_lock lock(mutex_);
  if (idle_parsers_.size() < kMostIdleParsers) idle_parsers_.push_back(std::move(parser));
  return tree;
}

void ExplainFailure(std::string_view message) {
  // The excerpt that follows is of our SQL, not of the client's.
  message = message.substr(0, message.find("\n\nLINE "));
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(message, absl::MaxSplits(" Error: ", 1));
  const std::pair<std::string, std::string_view> lines =
      absl::StrSplit(parts.second, absl::MaxSplits('\n', 1));
  const std::vector<std::string_view> words =
      absl::StrSplit(lines.first, absl::ByAnyChar(" \""), absl::SkipEmpty());
  if (parts.first == "Binder" && lines.first.contains("is a table function")) {
    throw Error{.code = SqlState::kUndefinedFunction,
                .message = fmt::format("function {} is not available", words.at(1)),
                .detail = "Queries read Freshet's tables and views only, and never the server's files."};
  }
  if (parts.first == "Catalog" && lines.first.contains("Function with name")) {
    throw Error{.code = SqlState::kUndefinedFunction,
                .message = fmt::format("function {} does not exist", words.at(4))};
  }
  for (const FailureClass& failure : kFailureClasses) {
    if (failure.kind != parts.first || !lines.first.contains(failure.words)) continue;
    Error error{.code = failure.code,
                .message = lines.first,
                .detail = std::string(absl::StripAsciiWhitespace(lines.second))};
    if (error.message.size() > 1 && absl::ascii_islower(error.message[1])) {
      error.message[0] = absl::ascii_tolower(error.message[0]);
    }
    throw Error(std::move(error));
  }
}

}  // namespace freshet::sql
