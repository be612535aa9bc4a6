#include "query/files/records.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/limits.h"
#include "base/names.h"
#include "types/json_reader.h"
#include "types/text.h"
#include "types/text_time.h"

namespace freshet::files {
namespace {

constexpr size_t kLinesAboveHeader = 100;
constexpr size_t kExcerptBytes = 60;
constexpr std::string_view kDelimiters = ",;\t|";

// DuckDB's strict mode refuses mixed line ends. In its lenient mode every CR and every LF ends a line, unless
// `line_end` is CRLF; but then it drops the character after a lone CR.
std::string ScanText(const Source& source, std::string_view dialect, size_t width,
                     std::string_view line_end = "\\n") {
  std::vector<std::string> columns;
  columns.reserve(width);
  for (size_t i = 0; i < width; ++i) columns.push_back(fmt::format("c{}: 'VARCHAR'", i));
  return fmt::format(
      "FROM read_csv({0}, auto_detect = false, header = false, strict_mode = false, parallel = false, "
      "max_line_size = {1}, buffer_size = {1}, encoding = {2}, new_line = '{3}', {4}, columns = {{{5}}})",
      source.Sql(), limits::kLineBytes, SqlText(source.options().encoding), line_end, dialect,
      fmt::join(columns, ", "));
}

// The lines of a text file that are not empty, after the first `skipped`.
class Lines {
 public:
  Lines(const Source& source, uint64_t skipped)
      : skipped_(skipped),
        numbers_(source, ScanText(source, kWholeLines, 1, "\\r\\n")),
        texts_(source, ScanText(source, kWholeLines, 1)) {}

  bool Next() {
    do {
      do {
        ++number_;
      } while (numbers_.Next() && !numbers_[0]);
      do {
        if (!texts_.Next()) return false;
        text_ = texts_[0].value_or("");
        bytes_ += text_.size() + 1;
      } while (text_.empty());
    } while (number_ <= skipped_);
    return true;
  }

  std::string_view text() const { return text_; }
  uint64_t number() const { return number_; }
  uint64_t bytes() const { return bytes_; }

 private:
  // The delimiter is one that no text has.
  static constexpr std::string_view kWholeLines = "delim = '\x01\x02\x03\x04', quote = '', escape = ''";

  uint64_t skipped_;
  Cursor numbers_;  // Counts CRLF as one line end, but cannot be trusted for the text.
  Cursor texts_;
  std::string_view text_;
  uint64_t number_ = 0;
  uint64_t bytes_ = 0;
};

// Where a CSV file's table starts.
struct CsvStart {
  uint64_t line = 0;  // 0 if the file is empty.
  char delimiter = ',';
  size_t width = 0;  // Counts delimiters inside quotes too.
  size_t known_names = 0;
  uint64_t title_lines = 0;
};

CsvStart ConsiderStart(const Lines& lines, char delimiter, const std::set<std::string>& wanted) {
  CsvStart start{.line = lines.number(), .delimiter = delimiter};
  std::set<std::string> found;
  for (const std::string_view cell : absl::StrSplit(lines.text(), delimiter)) {
    if (++start.width > limits::kColumns) break;
    std::string name = LooseName(absl::StripSuffix(absl::StripPrefix(Trim(cell), "\""), "\""));
    if (wanted.contains(name)) found.insert(std::move(name));
  }
  start.known_names = found.size();
  return start;
}

// The delimiter that Excel's first line "sep=;" names.
std::optional<char> DeclaredDelimiter(std::string_view line) {
  line = absl::StripPrefix(line, "\"");
  if (line.size() < 5 || !EqualsIgnoringCase(line.substr(0, 4), "sep=")) return std::nullopt;
  return line.find_first_not_of("\",;\t ", 5) == std::string_view::npos ? std::optional(line[4])
                                                                        : std::nullopt;
}

// The header is the first line that names most of the table's columns; its delimiter is the file's.
CsvStart FindStart(const Source& source, std::span<const TargetColumn> table) {
  const ImportOptions& options = source.options();
  std::set<std::string> wanted;
  for (const TargetColumn& column : table) wanted.insert(LooseName(column.field.name));
  std::optional<char> given = options.file.delimiter;
  CsvStart best;
  Lines lines(source, options.skip_lines.value_or(0));
  for (size_t seen = 0; seen <= kLinesAboveHeader && lines.Next();) {
    if (const std::optional<char> declared = DeclaredDelimiter(lines.text()); declared && seen == 0) {
      given = given.value_or(*declared);
      continue;
    }
    if (lines.text().find_first_not_of(",;\t| ") == std::string_view::npos) continue;
    const std::string delimiters =
        given ? std::string(1, *given) : UsualDelimiter(source.format()) + std::string(kDelimiters);
    for (const char delimiter : delimiters) {
      CsvStart start = ConsiderStart(lines, delimiter, wanted);
      start.title_lines = seen;
      if (best.line == 0 || start.known_names > best.known_names ||
          (start.line == best.line && start.known_names == best.known_names && start.width > best.width)) {
        best = start;
      }
    }
    ++seen;
    if (options.skip_lines || options.no_header || best.known_names == wanted.size()) break;
  }
  return best;
}

// Takes `value`, bare or in quotes, from the front of a row's text, which lacks its line breaks.
bool TakeCell(std::string_view& text, std::string_view value, bool& quoted) {
  quoted = absl::ConsumePrefix(&text, "\"") || absl::ConsumePrefix(&text, " \"");
  if (!quoted) return absl::ConsumePrefix(&text, value);
  for (const char letter : value) {
    if (letter == '\r' || letter == '\n') continue;
    if (!absl::ConsumePrefix(&text, letter == '"' ? "\"\"" : std::string_view(&letter, 1))) return false;
  }
  if (!absl::ConsumePrefix(&text, "\"")) return false;
  while (absl::ConsumePrefix(&text, " ")) continue;
  return true;
}

// How many lines after its first, not counting empty ones, a quoted value reaches into.
size_t FurtherLines(std::string_view value) {
  size_t count = 0;
  bool in_break = false;
  for (const char letter : value) {
    const bool was_in_break = std::exchange(in_break, letter == '\r' || letter == '\n');
    count += in_break && !was_in_break ? 1 : 0;
  }
  return count;
}

// Whether a space follows every delimiter, as in "id, name", and so is no part of the values either.
bool IsSpacedHeader(std::span<const std::string> names, std::span<const TargetColumn> table) {
  const auto is_spaced = [](const std::string& name) { return name.starts_with(' '); };
  return names.size() > 1 && std::ranges::all_of(names.subspan(1), is_spaced) &&
         std::ranges::none_of(table,
                              [&](const TargetColumn& column) { return is_spaced(column.field.name); });
}

// DuckDB splits the rows, but tells no line numbers, and leniently drops surplus cells and text around stray
// quotes. So the file's lines are read alongside, and each row must account for all the text of its lines.
class CsvReader final : public RecordReader {
 public:
  CsvReader(const Source& source, std::span<const TargetColumn> table, const CsvStart& start)
      : source_(source),
        delimiter_(1, start.delimiter),
        width_(std::max(start.width, table.size()) + 1),
        lines_(source, 0),
        rows_(source, ScanText(source,
                               fmt::format(R"(delim = {}, quote = '"', escape = '"', null_padding = true)",
                                           SqlText(delimiter_)),
                               width_)),
        first_line_(start.line == 0 ? UINT64_MAX : start.line),
        has_only_text_keys_(std::ranges::all_of(table, [](const TargetColumn& column) {
          return !column.in_key || IsText(column.field.type.base().kind());
        })) {
    total_units_ = source.size();
    title_lines_ = start.title_lines;
    implies_decimal_point_ = start.delimiter == ',' || start.delimiter == '\t';
    if (source.options().no_header) {
      for (const TargetColumn& column : table) names_.push_back(column.field.name);
    } else if (ReadRow()) {
      for (const Cell& cell : cells_) names_.emplace_back(cell.text);
      while (!names_.empty() && Trim(names_.back()).empty()) names_.pop_back();
      spaced_ = IsSpacedHeader(names_, table);
    }
  }

  bool Next() override {
    do {
      if (!ReadRow()) return false;
    } while (IsEmptyRow());
    const auto is_blank = [](const Cell& cell) { return Trim(cell.text).empty(); };
    while (cells_.size() > names_.size() && is_blank(cells_.back())) cells_.pop_back();
    if (cells_.size() != names_.size()) RefuseRaggedRow(cells_.size() < names_.size() ? "fewer" : "more");
    return true;
  }

 private:
  bool ReadRow() {
    do {
      const bool has_row = rows_.Next();
      if (!lines_.Next()) return false;
      line_ = lines_.number();
      text_.assign(lines_.text());
      if (!has_row) RefuseQuotes();
      for (size_t i = 0; text_.contains('"') && i < width_; ++i) {
        for (size_t more = FurtherLines(rows_[i].value_or("")); more > 0 && lines_.Next(); --more) {
          text_ += lines_.text();
        }
      }
      // A stray quote in a title must not take the table with it.
      if (line_ < first_line_ && lines_.number() >= first_line_) break;
    } while (line_ < first_line_);
    units_done_ = lines_.bytes();
    TakeCells();
    return true;
  }

  void TakeCells() {
    cells_.clear();
    std::string_view rest = text_;
    do {
      if (cells_.size() == width_) {
        if (rest.find_first_not_of(delimiter_ + " ") == std::string_view::npos) return;
        RefuseRaggedRow("more");
      }
      const std::string_view value = rows_[cells_.size()].value_or("");
      bool quoted = false;
      if (!TakeCell(rest, value, quoted)) RefuseQuotes();
      cells_.push_back(MakeCell(value, quoted));
    } while (absl::ConsumePrefix(&rest, delimiter_));
    if (!rest.empty()) RefuseQuotes();
  }

  Cell MakeCell(std::string_view value, bool quoted) const {
    const FileOptions& options = source_.options().file;
    if (spaced_ && !quoted && !cells_.empty()) absl::ConsumePrefix(&value, " ");
    const bool is_marker = !options.null_text.empty() && Trim(value) == options.null_text;
    if (!quoted && (value.empty() || is_marker)) return {};
    if (options.spreadsheet && value.starts_with('\'') && LooksLikeFormula(value)) value.remove_prefix(1);
    return {Cell::Form::kCsv, value};
  }

  // A row of "" may be meant where empty text can be a key.
  bool IsEmptyRow() const {
    return std::ranges::all_of(
               text_, [&](char letter) { return letter == delimiter_[0] || absl::ascii_isblank(letter); }) ||
           (!has_only_text_keys_ && text_.contains('"') &&
            std::ranges::all_of(cells_, [](const Cell& cell) { return cell.text.empty(); }));
  }

  [[noreturn]] void RefuseRaggedRow(std::string_view comparison) const {
    if (names_.empty()) throw source_.Fault(line_, "the header has too many columns");
    throw source_.Fault(
        line_, fmt::format("{} has {} cells than the {} columns", Excerpt(text_), comparison, names_.size()),
        fmt::format(
            "Every row needs a cell for each column, and a value with {:?} in it needs quotes. If that is "
            "not the delimiter, give --delimiter.",
            delimiter_));
  }

  [[noreturn]] void RefuseQuotes() const {
    throw source_.Fault(
        line_, fmt::format("{} has a quote that is not closed at the end of its cell", Excerpt(text_)),
        "Inside quotes, a quote is written twice.");
  }

  const Source& source_;
  std::string delimiter_;
  size_t width_;
  Lines lines_;
  Cursor rows_;
  uint64_t first_line_;
  bool has_only_text_keys_;
  bool spaced_ = false;
  std::string text_;  // The row's lines, joined.
};

// DuckDB's own JSON reader would round long numbers and miscount lines, so it only supplies the lines.
class JsonLinesReader final : public RecordReader {
 public:
  // Reads the file once for the names, since any line may bring a new one.
  explicit JsonLinesReader(const Source& source) : source_(source) {
    total_units_ = source.size();
    const uint64_t skipped = source.options().skip_lines.value_or(0);
    for (Lines lines(source, skipped); ReadObject(lines);) continue;
    lines_.emplace(source, skipped);
  }

  bool Next() override { return ReadObject(*lines_); }

 private:
  bool ReadObject(Lines& lines) {
    do {
      if (!lines.Next()) return false;
    } while (Trim(lines.text()).empty());
    line_ = lines.number();
    units_done_ = lines.bytes();
    const std::string_view text = TrimJson(lines.text());
    const std::span<const JsonExtent> outline = json_.Outline(text);
    if (outline.empty() || !text.starts_with('{')) {
      throw source_.Fault(
          line_, fmt::format("{} is not {}", Excerpt(text), outline.empty() ? "valid JSON" : "a JSON object"),
          "Each line must hold one whole object. `jq -c '.[]'` turns an array into such lines.");
    }
    std::ranges::fill(cells_, Cell{});
    for (size_t i = 1; i < outline.size(); i = outline[i].next) {
      const size_t position = PositionOf(UnquoteJson(outline[i].QuotedName(text), scratch_));
      Cell& cell = cells_[position];
      if (!cell.text.empty())
        throw source_.Fault(line_, fmt::format("{} appears twice", Excerpt(names_[position])));
      cell.text = outline[i].Value(text);
      cell.form = cell.text == "null" ? Cell::Form::kNull : Cell::Form::kJson;
    }
    return true;
  }

  size_t PositionOf(std::string_view name) {
    if (const auto found = positions_.find(name); found != positions_.end()) return found->second;
    if (lines_) throw source_.Fault(line_, "the file changed while it was read");
    if (names_.size() == limits::kColumns) {
      throw source_.Fault(line_, fmt::format("the objects have over {} different members", limits::kColumns));
    }
    names_.emplace_back(name);
    cells_.emplace_back();
    return positions_[names_.back()] = names_.size() - 1;
  }

  const Source& source_;
  std::optional<Lines> lines_;
  JsonReader json_;
  std::map<std::string, size_t, std::less<>> positions_;
  std::string scratch_;
};

class ParquetReader final : public RecordReader {
 public:
  explicit ParquetReader(const Source& source) {
    const std::string from = fmt::format("FROM read_parquet({})", source.Sql());
    std::vector<std::string> selected;
    for (Cursor columns(source, "DESCRIBE " + from); columns.Next();) {
      names_.emplace_back(columns[0].value_or(""));
      carriers_.push_back(CarrierOf(columns[1].value_or("")));
      selected.push_back(Select(carriers_.back(), fmt::format("#{}", names_.size())));
    }
    Cursor count(source, "SELECT count(*)::VARCHAR " + from);
    if (count.Next()) total_units_ = ParseInteger(count[0].value_or("")).value_or(0);
    cells_.resize(names_.size());
    texts_.resize(names_.size());
    rows_.emplace(source, fmt::format("SELECT {} {}", fmt::join(selected, ", "), from));
  }

  bool Next() override {
    if (!rows_->Next()) return false;
    units_done_ = ++line_;
    for (size_t i = 0; i < cells_.size(); ++i) {
      const std::optional<std::string_view> value = (*rows_)[i];
      cells_[i] = value ? MakeCell(carriers_[i], *value, texts_[i]) : Cell{};
    }
    return true;
  }

 private:
  // How a Parquet column reaches us as text. Times come as microseconds, since DuckDB would print them in the
  // local zone and in another calendar's notation.
  enum class Carrier { kString, kBytes, kPrinted, kNested, kDate, kInstant, kInterval };

  static Carrier CarrierOf(std::string_view type) {
    if (IsNestedType(type)) return Carrier::kNested;
    if (type == "VARCHAR") return Carrier::kString;
    if (type == "BLOB") return Carrier::kBytes;
    if (type == "DATE") return Carrier::kDate;
    if (type == "INTERVAL") return Carrier::kInterval;
    return type.starts_with("TIMESTAMP") && type != "TIMESTAMP_NS" ? Carrier::kInstant : Carrier::kPrinted;
  }

  static std::string Select(Carrier carrier, const std::string& column) {
    if (carrier == Carrier::kBytes) return column;
    if (carrier == Carrier::kNested) return fmt::format("to_json({})::VARCHAR", column);
    if (carrier < Carrier::kDate) return column + "::VARCHAR";
    const std::string_view countable =
        carrier == Carrier::kInterval ? "year({0}) = 0 AND month({0}) = 0" : "isfinite({0})";
    return fmt::format("CASE WHEN {1} THEN epoch_us({0})::VARCHAR ELSE {0}::VARCHAR END", column,
                       fmt::format(fmt::runtime(countable), column));
  }

  static Cell MakeCell(Carrier carrier, std::string_view value, std::string& text) {
    if (carrier == Carrier::kString) return {Cell::Form::kString, value};
    const std::optional<Int128> count = carrier >= Carrier::kDate ? ParseInteger(value) : std::nullopt;
    if (!count) return {Cell::Form::kExact, value};
    const auto micros = static_cast<int64_t>(*count);
    text.clear();
    if (carrier == Carrier::kInterval) {
      AppendInterval(text, micros);
    } else {
      AppendInstant(text, micros, carrier == Carrier::kDate ? InstantForm::kDate : InstantForm::kShortest);
      PadYear(text);
    }
    return {Cell::Form::kExact, text};
  }

  std::vector<Carrier> carriers_;
  std::vector<std::string> texts_;
  std::optional<Cursor> rows_;
};

}  // namespace

std::unique_ptr<RecordReader> ReadRecords(const Source& source, std::span<const TargetColumn> table) {
  if (source.format() == Format::kParquet) return std::make_unique<ParquetReader>(source);
  if (source.format() == Format::kJsonLines) return std::make_unique<JsonLinesReader>(source);
  const CsvStart start = FindStart(source, table);
  if (start.line == 0 && !source.options().no_header) throw source.Fault(0, "there is no header line");
  return std::make_unique<CsvReader>(source, table, start);
}

std::string LooseName(std::string_view name) {
  std::string loose = LowerCase(Trim(name));
  std::erase_if(loose,
                [](char letter) { return absl::ascii_isspace(letter) || letter == '_' || letter == '-'; });
  return loose;
}

std::string Excerpt(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, kExcerptBytes), text.size() > kExcerptBytes ? "..." : "");
}

}  // namespace freshet::files
