#pragma once

// What every HTTP request that we make has in common.

#include <curl/curl.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/cancel.h"

namespace freshet::curl {

struct Outcome {
  CURLcode code = CURLE_OK;
  std::string cause;  // Of a code that is not CURLE_OK, in words.
  long status = 0;
  std::string content_type;

  // The request may then have taken effect.
  bool is_connection_lost() const;
  bool is_certificate_refused() const;
};

struct Request {
  std::string url;
  std::string ca_file;  // Empty for libcurl's own certificates.
  // Hangs up and throws once this is requested. It may be null.
  const Cancellation* cancellation = nullptr;
  // Takes the response's body as it arrives. What it throws is passed on.
  std::function<void(std::string_view)> receive;
};

// Makes the request, never through a proxy, with whatever further options `handle` has been given. Afterwards
// the handle has forgotten those, but keeps its connection.
Outcome Perform(CURL* handle, const Request& request);

// Of the response that is arriving; empty if it names none.
std::string_view ContentType(CURL* handle);

}  // namespace freshet::curl
