#include "connectors/clickhouse/http.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <utility>

#include "connectors/http/request.h"
#include "types/text.h"

namespace freshet::clickhouse {
namespace {

constexpr long kConnectTimeoutS = 10;
// A server that sends nothing for so long counts as lost.
constexpr long kSilenceS = 600;
constexpr size_t kQuotedAnswerBytes = 600;

// The numbers are those of ClickHouse's ErrorCodes.cpp. Its HTTP statuses tell too little.
constexpr int kTooManyParts = 252;
constexpr std::array kPassingCodes = {
    3,     // UNEXPECTED_END_OF_FILE
    32,    // ATTEMPT_TO_READ_AFTER_EOF
    95,    // CANNOT_READ_FROM_SOCKET
    96,    // CANNOT_WRITE_TO_SOCKET
    159,   // TIMEOUT_EXCEEDED
    198,   // DNS_ERROR
    201,   // QUOTA_EXCEEDED
    202,   // TOO_MANY_SIMULTANEOUS_QUERIES
    203,   // NO_FREE_CONNECTION
    209,   // SOCKET_TIMEOUT
    210,   // NETWORK_ERROR
    225,   // NO_ZOOKEEPER
    236,   // ABORTED
    241,   // MEMORY_LIMIT_EXCEEDED
    242,   // TABLE_IS_READ_ONLY
    243,   // NOT_ENOUGH_SPACE
    279,   // ALL_CONNECTION_TRIES_FAILED
    285,   // TOO_FEW_LIVE_REPLICAS
    286,   // UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE
    319,   // UNKNOWN_STATUS_OF_INSERT
    394,   // QUERY_WAS_CANCELLED
    439,   // CANNOT_SCHEDULE_TASK
    473,   // DEADLOCK_AVOIDED
    517,   // CANNOT_ASSIGN_ALTER
    745,   // SERVER_OVERLOADED
    999,   // KEEPER_EXCEPTION
    1000,  // POCO_EXCEPTION, as for a reset connection to a shard
};
// UNKNOWN_USER, WRONG_PASSWORD, REQUIRED_PASSWORD, IP_ADDRESS_NOT_ALLOWED, AUTHENTICATION_FAILED
constexpr std::array kLoginCodes = {192, 193, 194, 195, 516};
// READONLY, DATABASE_ACCESS_DENIED, QUERY_IS_PROHIBITED, ACCESS_DENIED
constexpr std::array kRightsCodes = {164, 291, 392, 497};
constexpr int kUnknownDatabase = 81;

// The N of "Code: N"; 0 if there is none.
int CodeIn(std::string_view answer) {
  constexpr std::string_view kMark = "Code: ";
  const size_t mark = answer.find(kMark);
  int code = 0;
  if (mark != std::string_view::npos)
    std::from_chars(answer.data() + mark + kMark.size(), answer.data() + answer.size(), code);
  return code;
}

std::string Excerpt(std::string_view answer) {
  answer = answer.substr(
      0, std::min({answer.find(", e.what() ="), answer.find("Stack trace"), kQuotedAnswerBytes}));
  std::string text(absl::StripAsciiWhitespace(answer));
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  if (!IsValidUtf8(text)) std::ranges::replace_if(text, std::not_fn(absl::ascii_isascii), '?');
  return text;
}

}  // namespace

HttpPort::HttpPort(SourceDef system, std::string password, const Cancellation& cancellation)
    : system_(std::move(system)),
      password_(std::move(password)),
      cancellation_(cancellation),
      uses_tls_(system_.use_tls.value_or(!system_.ca_file.empty())),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw std::bad_alloc();
}

std::string HttpPort::Url(const Parameters& parameters) const {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const auto set = [&](CURLUPart part, const std::string& text, unsigned flags = 0) {
    if (const CURLUcode code = curl_url_set(url.get(), part, text.c_str(), flags); code != CURLUE_OK) {
      throw Error{.code = SqlState::kInvalidParameterValue,
                  .message = fmt::format("the LOCATION of data source \"{}\" is not an address: {}",
                                         system_.path, curl_url_strerror(code)),
                  .hint = "Give ClickHouse's host and HTTP port, as 'localhost:8123'."};
    }
  };
  set(CURLUPART_SCHEME, uses_tls_ ? "https" : "http");
  set(CURLUPART_HOST, system_.host.contains(':') ? "[" + system_.host + "]" : system_.host);
  set(CURLUPART_PORT, !system_.port.empty() ? system_.port : uses_tls_ ? "8443" : "8123");
  for (const auto& [name, value] : parameters)
    set(CURLUPART_QUERY, fmt::format("{}={}", name, value), CURLU_APPENDQUERY | CURLU_URLENCODE);
  char* text = nullptr;
  if (curl_url_get(url.get(), CURLUPART_URL, &text, 0) != CURLUE_OK) throw std::bad_alloc();
  return std::unique_ptr<char, void (*)(void*)>(text, curl_free).get();
}

std::string HttpPort::Post(const Parameters& parameters, std::string_view body) {
  cancellation_.ThrowIfRequested();
  CURL* const handle = curl_.get();
  std::string answer;
  const curl::Request request{.url = Url(parameters),
                              .ca_file = system_.ca_file,
                              .cancellation = &cancellation_,
                              .receive = [&](std::string_view bytes) { answer += bytes; }};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/octet-stream"), "Expect:"),
      curl_slist_free_all);
  if (!system_.login.empty()) {
    curl_easy_setopt(handle, CURLOPT_USERNAME, system_.login.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, password_.c_str());
  }
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectTimeoutS);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kSilenceS);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.data());
  const curl::Outcome outcome = curl::Perform(handle, request);
  if (outcome.status > 200 && (outcome.code == CURLE_OK || CodeIn(answer) != 0))
    ThrowRefusal(outcome.status, answer);
  if (outcome.code != CURLE_OK) ThrowFailure(outcome);
  return answer;
}

void HttpPort::ThrowFailure(const curl::Outcome& outcome) const {
  Error error{
      .code = SqlState::kUnableToConnect,
      .message = fmt::format("cannot connect to ClickHouse \"{}\": {}", system_.path, outcome.cause),
      .hint = "Check that it is running, that LOCATION has its HTTP port, and that USE_TLS suits that port.",
      .retry = Retry::kMayHelp};
  if (outcome.is_certificate_refused()) {
    error.hint =
        "Name the certificate that signed the server's in CA_FILE, and the host as the server's has it.";
    error.retry = Retry::kNever;
  } else if (outcome.is_connection_lost()) {
    error.code = SqlState::kConnectionFailure;
    error.message =
        fmt::format("the connection to ClickHouse \"{}\" was lost: {}", system_.path, outcome.cause);
  }
  throw Error(std::move(error));
}

void HttpPort::ThrowRefusal(long status, std::string_view answer) const {
  const int code = CodeIn(answer);
  Error error{.code = SqlState::kObjectNotInPrerequisiteState,
              .message = fmt::format("ClickHouse \"{}\" answers: {}", system_.path, Excerpt(answer))};
  if (code == 0) {
    error.code = SqlState::kProtocolViolation;
    error.message = fmt::format("the answer from \"{}\", of status {}, is not ClickHouse's: {}", system_.path,
                                status, Excerpt(answer));
    error.hint = "LOCATION needs the HTTP port, which is usually 8123, or 8443 with TLS.";
    // A load balancer says so while it has no server.
    if (status >= 500 || status == 408 || status == 429) error.retry = Retry::kMayHelp;
  } else if (code == kTooManyParts && answer.contains("Too many partitions")) {
    // It shares the code, but no wait mends it.
    error.hint = "Give the table fewer partitions, or the login a higher max_partitions_per_insert_block.";
  } else if (code == kTooManyParts) {
    error.hint =
        "Its merges are behind. A longer FLUSH_INTERVAL and a larger BATCH_SIZE_BYTES make fewer parts.";
    error.retry = Retry::kMayHelp;
  } else if (std::ranges::contains(kPassingCodes, code)) {
    error.retry = Retry::kMayHelp;
  } else if (std::ranges::contains(kLoginCodes, code)) {
    error.code = SqlState::kInvalidPassword;
    error.hint = "Check the data source's AUTH_METHOD, LOGIN and password.";
  } else if (std::ranges::contains(kRightsCodes, code)) {
    error.code = SqlState::kInsufficientPrivilege;
    error.hint = "Give the data source a LOGIN that may do that and is not read-only.";
  } else if (code == kUnknownDatabase) {
    error.code = SqlState::kUndefinedObject;
    error.hint = "Create the database there, or mend DATABASE_NAME.";
  }
  throw Error(std::move(error));
}

}  // namespace freshet::clickhouse
