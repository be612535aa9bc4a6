#include "types/json_text.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "types/json_limits.h"
#include "types/json_reader.h"
#include "types/text.h"

namespace freshet {
namespace {

bool NeedsEscape(char c) { return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\'; }

void AppendEscape(std::string& out, char c) {
  constexpr std::string_view kCharacters = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '\\';
  if (const size_t index = kCharacters.find(c); index != std::string_view::npos) {
    out += kLetters[index];
  } else {
    out += fmt::format("u{:04x}", static_cast<int>(c));
  }
}

// Calls append(i) for i below `count`, with commas between and `brackets` around.
template <typename AppendItem>
void AppendJoined(std::string& out, std::string_view brackets, size_t count, AppendItem append) {
  out += brackets[0];
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) out += ',';
    append(i);
  }
  out += brackets[1];
}

bool AreNames(const Column& keys, ItemRange items) {
  if (!IsText(keys.kind()) && keys.kind() != Kind::kNull) return false;
  for (size_t row = items.begin; row < items.begin + items.size; ++row) {
    if (!keys.HasValue(row) || !IsValidUtf8(keys.Bytes(row))) return false;
  }
  return true;
}

void AppendItems(std::string& out, const Column& column, size_t row) {
  const ItemRange items = column.Values<ItemRange>()[row];
  const Column& first = *column.child(0);
  if (column.kind() == Kind::kList ||
      (column.child(1)->kind() == Kind::kNull && first.kind() != Kind::kNull)) {
    AppendJoined(out, "[]", items.size, [&](size_t i) { AppendJsonValue(out, first, items.begin + i); });
    return;
  }
  const bool as_object = AreNames(first, items);
  AppendJoined(out, as_object ? "{}" : "[]", items.size, [&](size_t i) {
    if (!as_object) out += '[';
    AppendJsonValue(out, first, items.begin + i);
    out += as_object ? ':' : ',';
    AppendJsonValue(out, *column.child(1), items.begin + i);
    if (!as_object) out += ']';
  });
}

void AppendFields(std::string& out, const Column& column, size_t row) {
  const bool named = column.kind() == Kind::kStruct;
  AppendJoined(out, named ? "{}" : "[]", column.child_count(), [&](size_t i) {
    if (named) {
      AppendJsonString(out, column.type().base().fields()[i].name);
      out += ':';
    }
    AppendJsonValue(out, *column.child(i), row);
  });
}

bool PrintsBare(const Column& column, size_t row) {
  if (column.kind() == Kind::kFloat) return std::isfinite(column.Values<float>()[row]);
  if (column.kind() == Kind::kDouble) return std::isfinite(column.Values<double>()[row]);
  return column.kind() == Kind::kBool || IsInteger(column.kind());
}

class CanonicalWriter {
 public:
  CanonicalWriter(std::string& out, std::string_view text, JsonNumbers numbers, NullMembers nulls)
      : out_(out), text_(text), numbers_(numbers), nulls_(nulls), outline_(reader_.Outline(text)) {
    if (outline_.empty()) CheckJsonValueCount(text);  // A JSON path can add values to a valid text.
    Check(!outline_.empty(), "the text was validated");
  }

  void Write(uint32_t position) {
    const std::string_view value = outline_[position].Value(text_);
    if (value[0] == '{') {
      WriteObject(position);
    } else if (value[0] == '[') {
      WriteArray(position);
    } else if (value[0] == '"') {
      AppendJsonString(out_, UnquoteJson(value, scratch_));
    } else if (value[0] > '9' ||
               (numbers_ == JsonNumbers::kExact && value.find_first_of(".eE") == value.npos)) {
      out_ += value;
    } else {
      AppendReal(out_, *ParseDouble(value));
    }
  }

 private:
  void WriteArray(uint32_t position) {
    out_ += '[';
    for (uint32_t item = position + 1; item < outline_[position].next; item = outline_[item].next) {
      if (item > position + 1) out_ += ',';
      Write(item);
    }
    out_ += ']';
  }

  void WriteObject(uint32_t position) {
    std::map<std::string, uint32_t> members;
    for (uint32_t member = position + 1; member < outline_[position].next; member = outline_[member].next) {
      members.emplace(UnquoteJson(outline_[member].QuotedName(text_), scratch_), member);
    }
    if (nulls_ == NullMembers::kDrop) {
      std::erase_if(members,
                    [&](const auto& member) { return outline_[member.second].Value(text_) == "null"; });
    }
    auto member = members.begin();
    AppendJoined(out_, "{}", members.size(), [&](size_t) {
      AppendJsonString(out_, member->first);
      out_ += ':';
      Write((member++)->second);
    });
  }

  std::string& out_;
  std::string_view text_;
  JsonNumbers numbers_;
  NullMembers nulls_;
  JsonReader reader_;
  std::span<const JsonExtent> outline_;
  std::string scratch_;
};

}  // namespace

void AppendJsonString(std::string& out, std::string_view text) {
  out += '"';
  for (;;) {
    const size_t plain = std::ranges::find_if(text, [](char c) { return NeedsEscape(c); }) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    AppendEscape(out, text[plain]);
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

void AppendJsonValue(std::string& out, const Column& column, size_t row) {
  const Kind kind = column.kind();
  if (!column.HasValue(row) || kind == Kind::kJsonOptions) {
    out += "null";
  } else if (column.layout() == Layout::kItems) {
    AppendItems(out, column, row);
  } else if (column.layout() == Layout::kFields) {
    AppendFields(out, column, row);
  } else if (kind == Kind::kString && !IsValidUtf8(column.Bytes(row))) {
    out += fmt::format(R"({{"base64":"{}"}})", absl::Base64Escape(column.Bytes(row)));
  } else if (IsText(kind)) {
    AppendJsonString(out, column.Bytes(row));
  } else if (column.layout() == Layout::kBytes) {
    AppendMinifiedJson(out, column.Bytes(row));
  } else if (PrintsBare(column, row)) {
    AppendText(out, column, row);
  } else {
    out += '"';
    AppendDisplay(out, column, row);
    out += '"';
  }
}

void AppendCanonicalJson(std::string& out, std::string_view text, JsonNumbers numbers, NullMembers nulls) {
  CanonicalWriter(out, text, numbers, nulls).Write(0);
}

}  // namespace freshet
