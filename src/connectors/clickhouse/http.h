#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/cancel.h"
#include "catalog/definitions.h"

namespace freshet::curl {
struct Outcome;
}

namespace freshet::clickhouse {

// A server's HTTP port. Not thread-safe.
class HttpPort {
 public:
  using Parameters = std::map<std::string, std::string>;

  // The cancellation must outlive it.
  HttpPort(SourceDef system, std::string password, const Cancellation& cancellation);

  // The answer to a statement, which an INSERT's data may follow. After an error it may or may not have taken
  // effect.
  std::string Post(const Parameters& parameters, std::string_view body);
  // Throws the error that the server's answer holds.
  [[noreturn]] void ThrowRefusal(long status, std::string_view answer) const;

 private:
  std::string Url(const Parameters& parameters) const;
  [[noreturn]] void ThrowFailure(const curl::Outcome& outcome) const;

  const SourceDef system_;
  const std::string password_;
  const Cancellation& cancellation_;
  const bool uses_tls_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace freshet::clickhouse
