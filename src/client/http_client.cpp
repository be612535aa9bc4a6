#include "client/http_client.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/http/request.h"
#include "server/api/batch_codec.h"
#include "server/api/json.h"

namespace freshet::client {
namespace {

std::string Escaped(std::string_view text) {
  if (text.empty()) return "";  // To libcurl, a length of 0 means "look for the end".
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

const char* ConnectionHint(const curl::Outcome& outcome) {
  if (outcome.is_certificate_refused())
    return "Name the certificate that signed the server's with --ca-file.";
  switch (outcome.code) {
    case CURLE_SSL_CONNECT_ERROR:
      return "Use http:// unless the server has --tls-cert, and its HTTP port.";
    case CURLE_UNSUPPORTED_PROTOCOL:  // The answer is not HTTP.
    case CURLE_WEIRD_SERVER_REPLY:
      return "Give the server's HTTP port, not the one for PostgreSQL clients.";
    default:
      return "Check the URL, and that freshet serve is running.";
  }
}

}  // namespace

HttpClient::HttpClient(ServerLogin login, int64_t connect_timeout_us)
    : login_(std::move(login)),
      connect_timeout_us_(connect_timeout_us),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw std::bad_alloc();
}

std::string HttpClient::Send(const HttpRequest& request) {
  CURL* const handle = curl_.get();
  std::string body;
  const auto is_streamed = [&](std::string_view type) {
    return request.stream && type == api::kBatchContentType;
  };
  const curl::Request sent{.url = Url(request),
                           .ca_file = login_.ca_file,
                           .cancellation = request.cancellation,
                           .receive = [&](std::string_view bytes) {
                             if (is_streamed(curl::ContentType(handle))) return request.stream(bytes);
                             body += bytes;
                           }};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, fmt::format("Content-Type: {}", api::kBatchContentType).c_str()),
      curl_slist_free_all);
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle, CURLOPT_USERNAME, login_.user.c_str());
  curl_easy_setopt(handle, CURLOPT_PASSWORD, login_.password.c_str());
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, std::max<long>(connect_timeout_us_ / 1000, 1000));
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method);
  if (std::string_view(request.method) == "POST") {
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  const curl::Outcome outcome = curl::Perform(handle, sent);
  if (outcome.code != CURLE_OK) ThrowFailure(outcome);
  if (!is_streamed(outcome.content_type) && (outcome.status != 200 || request.stream))
    ThrowRefusal(outcome.status, body);
  return body;
}

std::string HttpClient::Url(const HttpRequest& request) const {
  std::string url =
      login_.url.substr(0, login_.url.find_last_not_of('/') + 1) + request.route + Escaped(request.argument);
  for (const auto& parameter : request.query) {
    url += fmt::format("{}{}={}", &parameter == request.query.data() ? '?' : '&', Escaped(parameter.first),
                       Escaped(parameter.second));
  }
  return url;
}

void HttpClient::ThrowFailure(const curl::Outcome& outcome) const {
  if (outcome.is_connection_lost()) {
    throw Error{.code = SqlState::kConnectionFailure,
                .message = fmt::format("the connection to {} was lost: {}", login_.url, outcome.cause),
                .detail = "The last request may or may not have taken effect.",
                .hint =
                    "Check that the server is running, and that the URL begins with https:// just if it "
                    "has TLS.",
                .retry = Retry::kMayHelp};
  }
  throw Error{.code = SqlState::kUnableToConnect,
              .message = fmt::format("cannot connect to {}: {}", login_.url, outcome.cause),
              .hint = ConnectionHint(outcome),
              .retry = Retry::kMayHelp};
}

void HttpClient::ThrowRefusal(long status, const std::string& body) const {
  Error error;
  try {
    error = api::ErrorFromJson(api::JsonObject(body, "the answer").Object("error"));
  } catch (const Error&) {
    error = {.code = SqlState::kProtocolViolation,
             .message = fmt::format("the answer from {}, of status {}, is not Freshet's", login_.url, status),
             .hint = "Give the URL of the server's HTTP port."};
  }
  if (error.code == SqlState::kInvalidPassword)
    error.hint = "The user is --user, and the password comes from FRESHET_PASSWORD.";
  throw Error(std::move(error));
}

}  // namespace freshet::client
