#include "connectors/http/request.h"

#include <array>
#include <exception>

namespace freshet::curl {
namespace {

// Keep-alive probes find a server that has vanished, while a statement may run for as long as it needs.
constexpr long kProbeIntervalS = 10;

struct Download {
  const Request& request;
  std::exception_ptr failure;
};

size_t OnBytes(char* bytes, size_t /*one*/, size_t size, void* context) {
  Download& download = *static_cast<Download*>(context);
  try {
    download.request.receive({bytes, size});
    return size;
  } catch (...) {
    download.failure = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

int OnProgress(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  const Cancellation* const cancellation = static_cast<Download*>(context)->request.cancellation;
  return cancellation != nullptr && cancellation->requested() ? 1 : 0;
}

}  // namespace

bool Outcome::is_connection_lost() const {
  return code == CURLE_PARTIAL_FILE || code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR ||
         code == CURLE_RECV_ERROR;
}

bool Outcome::is_certificate_refused() const {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
}

Outcome Perform(CURL* handle, const Request& request) {
  Download download{.request = request};
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_PROXY, "");
  if (!request.ca_file.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, request.ca_file.c_str());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, kProbeIntervalS);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, kProbeIntervalS);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, OnBytes);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &download);

  Outcome outcome{.code = curl_easy_perform(handle)};
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &outcome.status);
  outcome.content_type = ContentType(handle);
  curl_easy_reset(handle);

  if (download.failure) std::rethrow_exception(download.failure);
  if (outcome.code == CURLE_ABORTED_BY_CALLBACK) request.cancellation->ThrowIfRequested();
  outcome.cause = cause[0] != '\0' ? cause.data() : curl_easy_strerror(outcome.code);
  return outcome;
}

std::string_view ContentType(CURL* handle) {
  const char* type = nullptr;
  curl_easy_getinfo(handle, CURLINFO_CONTENT_TYPE, &type);
  return type != nullptr ? type : "";
}

}  // namespace freshet::curl
