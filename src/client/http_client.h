#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/cancel.h"

namespace freshet::curl {
struct Outcome;
}

namespace freshet::client {

struct ServerLogin {
  std::string url;  // http:// or https://, perhaps with a path that a proxy serves it under.
  std::string user = "admin";
  std::string password;
  std::string ca_file;  // Empty for libcurl's own certificates.
};

struct HttpRequest {
  const char* method = "GET";
  std::string route;     // As "/v1/topics/".
  std::string argument;  // Is escaped, and follows the route.
  std::vector<std::pair<std::string, std::string>> query;
  std::string body;  // Of api::kBatchContentType.
  // Hangs up once this is requested. A request without one waits for its answer, so that its effect is known.
  const Cancellation* cancellation = nullptr;
  // If set, takes a response of api::kBatchContentType as it arrives. What it throws is passed on.
  std::function<void(std::string_view)> stream;
};

// One connection to a server, made again when needed, and never through a proxy. One thread at a time.
class HttpClient {
 public:
  HttpClient(ServerLogin login, int64_t connect_timeout_us);

  // Returns what was not streamed of the response's body. Throws the server's error, or else one of class 08.
  std::string Send(const HttpRequest& request);

 private:
  std::string Url(const HttpRequest& request) const;
  [[noreturn]] void ThrowFailure(const curl::Outcome& outcome) const;
  [[noreturn]] void ThrowRefusal(long status, const std::string& body) const;

  const ServerLogin login_;
  const int64_t connect_timeout_us_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace freshet::client
