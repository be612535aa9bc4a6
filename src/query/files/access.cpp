#include "query/files/access.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "base/limits.h"
#include "base/names.h"

namespace freshet::files {
namespace {

int OpenToRead(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) FailOnFile("open", path, errno);
  return descriptor;
}

uint64_t SizeOfRegularFile(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (fstat(file.number(), &status) != 0) FailOnFile("read", path, errno);
  if (S_ISDIR(status.st_mode)) FailOnFile("read", path, EISDIR);
  if (S_ISREG(status.st_mode)) return status.st_size;
  throw Error{.code = SqlState::kFeatureNotSupported,
              .message = fmt::format("cannot import \"{}\": it is not a regular file", path),
              .hint = "An import may read its file more than once. Save the stream to a file first."};
}

}  // namespace

std::optional<Format> FindFormat(std::string_view name) {
  const std::string lower = LowerCase(name);
  if (lower == "csv") return Format::kCsv;
  if (lower == "tsv" || lower == "tab") return Format::kTsv;
  if (lower == "jsonl" || lower == "ndjson" || lower == "json") return Format::kJsonLines;
  if (lower == "parquet") return Format::kParquet;
  return std::nullopt;
}

Format FormatOf(const FileOptions& options) {
  std::optional<Format> format = options.format;
  if (const size_t dot = options.path.rfind('.'); !format && dot != std::string::npos) {
    format = FindFormat(options.path.substr(dot + 1));
  }
  if (!format) {
    throw Error{.code = SqlState::kInvalidParameterValue,
                .message = fmt::format("cannot tell the format of \"{}\" from its name", options.path),
                .hint =
                    "Give --format csv, tsv, jsonl or parquet. Workbooks and compressed files are not "
                    "supported: save as CSV, or unpack, first."};
  }
  if (!IsDelimited(*format) && (options.delimiter || !options.null_text.empty() || options.spreadsheet)) {
    throw Error{.code = SqlState::kInvalidParameterValue,
                .message = "--delimiter, --null and --spreadsheet apply only to CSV"};
  }
  return *format;
}

bool IsHexCell(std::string_view text) {
  return text.size() > 2 && text.size() % 2 == 0 && text.starts_with("\\x") &&
         std::ranges::all_of(text.substr(2), absl::ascii_isxdigit);
}

bool LooksLikeFormula(std::string_view text) {
  const size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos && std::string_view("=+-@\t\r\n").contains(text[first]);
}

std::string SqlText(std::string_view text) { return "'" + absl::StrReplaceAll(text, {{"'", "''"}}) + "'"; }

std::string SqlName(std::string_view name) { return '"' + absl::StrReplaceAll(name, {{"\"", "\"\""}}) + '"'; }

void FailOnFile(std::string_view action, std::string_view path, int error_number) {
  throw Error{.code = SqlState::kIoError,
              .message = fmt::format("cannot {} \"{}\": {}", action, path, std::strerror(error_number))};
}

Descriptor::~Descriptor() { close(number_); }

std::string Descriptor::Sql() const { return fmt::format("'/dev/fd/{}'", number_); }

duck::Database OpenInstance(const std::string& spill_directory) {
  return duck::Database({{"temp_directory", spill_directory},
                         {"threads", "2"},
                         {"enable_external_file_cache", "false"},
                         {"memory_limit", fmt::format("{} MiB", duck::DefaultMemoryBytes() / limits::kMiB)}});
}

Source::Source(const ImportOptions& options, const Cancellation& cancellation)
    : options_(options),
      cancellation_(cancellation),
      file_(OpenToRead(options.file.path)),
      size_(SizeOfRegularFile(file_, options.file.path)),
      format_(FormatOf(options.file)),
      database_(OpenInstance("")) {
  if (options.no_header && !IsDelimited(format_)) throw Fault(0, "--no-header applies only to CSV");
  if (format_ == Format::kParquet && (options.skip_lines || options.encoding != ImportOptions().encoding)) {
    throw Fault(0, "--skip-lines and --encoding do not apply to Parquet");
  }
}

Error Source::Fault(uint64_t line, std::string_view what, std::string hint) const {
  const std::string place =
      line == 0 ? "" : fmt::format(", {} {}", format_ == Format::kParquet ? "row" : "line", line);
  return {.code = SqlState::kBadFileFormat,
          .message = fmt::format("{}{}: {}", options_.file.path, place, what),
          .hint = std::move(hint)};
}

// DuckDB tells these failures apart only by their text.
void Source::Explain(std::string_view duckdb_message) const {
  cancellation_.ThrowIfRequested();
  constexpr std::string_view kLineLabel = "CSV Error on Line: ";
  uint64_t line = 0;
  if (const size_t at = duckdb_message.find(kLineLabel); at != std::string_view::npos) {
    std::from_chars(duckdb_message.begin() + at + kLineLabel.size(), duckdb_message.end(), line);
  }
  if (duckdb_message.contains(fmt::format("is not {} encoded", options_.encoding))) {
    throw Fault(line, fmt::format("the text is not in the encoding {}", options_.encoding),
                "Name the file's encoding with --encoding utf-8, utf-16 or latin-1, or save it as UTF-8.");
  }
  if (duckdb_message.contains("aximum line size")) {
    Error error =
        Fault(line, fmt::format("a row is too long: the limit is {} MiB", limits::kLineBytes / limits::kMiB),
              format_ == Format::kJsonLines ? "Put each object on a line of its own."
                                            : "Look for a quote that is never closed.");
    error.code = SqlState::kProgramLimitExceeded;
    throw error;
  }
  Error error =
      Fault(line, format_ == Format::kParquet ? "cannot read it as Parquet" : "cannot read it as text",
            "If it is in another format, name that with --format.");
  error.detail = absl::StrReplaceAll(duckdb_message.substr(0, duckdb_message.find('\n')),
                                     {{Sql(), SqlText(options_.file.path)}});
  throw error;
}

Cursor::Cursor(const Source& source, const std::string& sql)
    : source_(source),
      result_(source.database_, sql, &source.cancellation_,
              [&source](std::string_view message) { source.Explain(message); }) {}

bool Cursor::Next() {
  for (++row_; row_ >= rows_; row_ = 0) {
    source_.cancellation_.ThrowIfRequested();
    chunk_ = result_.Fetch();
    if (chunk_.get() == nullptr) return false;
    rows_ = duckdb_data_chunk_get_size(chunk_.get());
    vectors_.resize(duckdb_data_chunk_get_column_count(chunk_.get()));
    for (size_t column = 0; column < vectors_.size(); ++column) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(chunk_.get(), column);
      vectors_[column] = {static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector)),
                          duckdb_vector_get_validity(vector)};
    }
  }
  return true;
}

std::optional<std::string_view> Cursor::operator[](size_t column) const {
  const auto [values, validity] = vectors_[column];
  if (validity != nullptr && !duckdb_validity_row_is_valid(validity, row_)) return std::nullopt;
  return std::string_view(duckdb_string_t_data(&values[row_]), duckdb_string_t_length(values[row_]));
}

}  // namespace freshet::files
