#include "types/json_reader.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <cmath>
#include <limits>
#include <new>
#include <vector>

#include "base/limits.h"
#include "types/json_limits.h"
#include "types/text.h"

namespace freshet {
namespace {

namespace ondemand = simdjson::ondemand;

// The per-thread parsers would keep the buffers of a text longer than this for good.
constexpr size_t kKeptBytes = limits::kMiB;

bool IsSpace(char c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t'); }

// simdjson's tokens include the white space after them.
[[gnu::always_inline]] inline std::string_view TrimEnd(std::string_view token) {
  while (!token.empty() && IsSpace(token.back())) token.remove_suffix(1);
  return token;
}

const char* SkipDigits(const char* at, const char* end) {
  while (at != end && *at >= '0' && *at <= '9') ++at;
  return at;
}

bool Succeeded(simdjson::error_code error) {
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  return error == simdjson::SUCCESS;
}

}  // namespace

// simdjson's On-Demand parser checks only what it is asked for, so this asks for everything. Its DOM parser
// would not tell where a value's text lies.
class JsonPass {
 public:
  enum class Goal { kValidity, kOutline };

  bool Run(std::string_view text, Goal goal) {
    goal_ = goal;
    has_escapes_ = text.contains('\\');
    values_ = 0;
    outline_.clear();
    // In brackets a scalar needs no special case, and every value has a token after it.
    padded_.resize(std::max(padded_.size(), text.size() + 2 + simdjson::SIMDJSON_PADDING));
    padded_[0] = '[';
    text.copy(&padded_[1], text.size());
    padded_[text.size() + 1] = ']';
    ondemand::array wrapper;
    if (!Succeeded(parser_.iterate(padded_.data(), text.size() + 2, padded_.size()).get(document_)) ||
        !Succeeded(document_.get_array().get(wrapper))) {
      return false;
    }
    return Items(wrapper, 0) == 1 && document_.at_end();
  }

  std::span<const JsonExtent> outline() const { return outline_; }
  bool has_too_many_values() const { return values_ > kJsonValues; }

 private:
  uint32_t Offset(const char* at) const { return static_cast<uint32_t>(at - padded_.data() - 1); }

  bool IsEscaped(std::string_view string) const { return has_escapes_ && string.contains('\\'); }

  // How many there are, if they are all valid.
  std::optional<size_t> Items(ondemand::array& array, size_t depth) {
    size_t count = 0;
    for (auto item : array) {
      if (!Succeeded(item.error()) || !Value(item.value_unsafe(), {}, depth)) return std::nullopt;
      ++count;
    }
    return count;
  }

  bool Members(ondemand::object& object, size_t depth) {
    for (auto member : object) {
      if (!Succeeded(member.error())) return false;
      ondemand::field& field = member.value_unsafe();
      const std::string_view name = TrimEnd(field.key_raw_json_token());
      if (IsEscaped(name) && !Succeeded(field.unescaped_key().error())) return false;
      if (!Value(field.value(), name, depth)) return false;
    }
    return true;
  }

  // The end of the array or object; null if it is invalid. The value is a copy, and all but the recursion is
  // inlined, so that simdjson's small objects stay in registers.
  [[gnu::noinline, gnu::flatten]] const char* Container(ondemand::value value, char bracket, size_t depth) {
    if (depth > limits::kJsonDepth) return nullptr;
    if (bracket == '[') {
      ondemand::array array;
      if (!Succeeded(value.get_array().get(array)) || !Items(array, depth)) return nullptr;
    } else {
      ondemand::object object;
      if (!Succeeded(value.get_object().get(object)) || !Members(object, depth)) return nullptr;
    }
    const char* next_token = nullptr;
    return Succeeded(document_.current_location().get(next_token)) ? next_token : nullptr;
  }

  bool Scalar(ondemand::value& value, std::string_view token) const {
    if (token.starts_with('"')) {
      return Succeeded(IsEscaped(token) ? value.get_string().error() : value.get_raw_json_string().error());
    }
    const char* const end = token.data() + token.size();
    return token == "null" || token == "true" || token == "false" || ScanJsonNumber(token.data(), end) == end;
  }

  // `depth` counts the containers around the value.
  bool Value(ondemand::value& value, std::string_view name, size_t depth) {
    if (++values_ > kJsonValues) return false;
    std::string_view text = TrimEnd(value.raw_json_token());
    const size_t position = outline_.size();
    if (goal_ == Goal::kOutline) outline_.emplace_back();
    if (text == "{" || text == "[") {
      const char* const end = Container(value, text[0], depth + 1);
      if (end == nullptr) return false;
      text = TrimEnd({text.data(), end});
    } else if (!Scalar(value, text)) {
      return false;
    }
    if (goal_ == Goal::kOutline) {
      outline_[position] = {.begin = Offset(text.data()),
                            .size = static_cast<uint32_t>(text.size()),
                            .name_begin = name.empty() ? 0 : Offset(name.data()),
                            .name_size = static_cast<uint32_t>(name.size()),
                            .next = static_cast<uint32_t>(outline_.size())};
    }
    return true;
  }

  Goal goal_ = Goal::kValidity;
  bool has_escapes_ = false;
  size_t values_ = 0;
  std::string padded_;
  ondemand::parser parser_;
  ondemand::document document_;
  std::vector<JsonExtent> outline_;
};

class JsonReader::Pass : public JsonPass {};

JsonReader::JsonReader() : pass_(std::make_unique<Pass>()) {}
JsonReader::~JsonReader() = default;

bool JsonReader::Validate(std::string_view text) { return pass_->Run(text, Pass::Goal::kValidity); }

std::span<const JsonExtent> JsonReader::Outline(std::string_view text) {
  return pass_->Run(text, Pass::Goal::kOutline) ? pass_->outline() : std::span<const JsonExtent>{};
}

bool IsValidJson(std::string_view text) {
  thread_local JsonReader kept;
  return text.size() > kKeptBytes ? JsonReader().Validate(text) : kept.Validate(text);
}

std::optional<Error> TooManyJsonValues(std::string_view text) {
  if (text.size() <= 2 * kJsonValues) return std::nullopt;
  JsonPass pass;
  if (pass.Run(text, JsonPass::Goal::kValidity) || !pass.has_too_many_values()) return std::nullopt;
  return Error{.code = SqlState::kProgramLimitExceeded,
               .message = fmt::format("the JSON has more than {} values", kJsonValues),
               .hint = "Split it into smaller documents."};
}

void CheckJsonValueCount(std::string_view text) {
  if (std::optional<Error> error = TooManyJsonValues(text)) throw Error(*std::move(error));
}

// Declared in text.h, and here so that only one file compiles simdjson.h.
bool IsValidUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

std::string_view TrimJson(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  return TrimEnd(text);
}

std::string_view UnquoteJson(std::string_view quoted, std::string& scratch) {
  if (!quoted.contains('\\')) return quoted.substr(1, quoted.size() - 2);
  thread_local simdjson::dom::parser kept;
  simdjson::dom::parser passing;
  std::string_view content;
  const auto parsed = (quoted.size() > kKeptBytes ? passing : kept).parse(quoted.data(), quoted.size());
  Check(Succeeded(parsed.get(content)), "the string was validated");
  return scratch.assign(content);
}

void AppendMinifiedJson(std::string& out, std::string_view text) {
  const size_t begin = out.size();
  out.resize(begin + text.size() + simdjson::SIMDJSON_PADDING);
  size_t size = 0;
  Check(Succeeded(simdjson::minify(text.data(), text.size(), &out[begin], size)), "the text was validated");
  out.resize(begin + size);
}

const char* ScanJsonNumber(const char* begin, const char* end) {
  const char* const digits = begin != end && *begin == '-' ? begin + 1 : begin;
  const char* at = SkipDigits(digits, end);
  if (at == digits || (*digits == '0' && at - digits > 1)) return nullptr;
  bool may_overflow = at - digits > std::numeric_limits<double>::max_exponent10;
  if (at != end && *at == '.') {
    const char* const fraction = at + 1;
    at = SkipDigits(fraction, end);
    if (at == fraction) return nullptr;
  }
  if (at != end && (*at == 'e' || *at == 'E')) {
    const char* const exponent = at + 1 != end && (at[1] == '+' || at[1] == '-') ? at + 2 : at + 1;
    at = SkipDigits(exponent, end);
    if (at == exponent) return nullptr;
    may_overflow = true;
  }
  return may_overflow && std::isinf(*ParseDouble({begin, at})) ? nullptr : at;
}

}  // namespace freshet
