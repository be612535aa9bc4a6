#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/source.h"

namespace freshet::cli {

inline constexpr std::string_view kStandardInputPath = "-";

// A file or standard input, open for reading. Every failure throws an Error that names it.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& name() const { return name_; }
  // The bytes there were to read on opening. Only a regular file knows, and can be read twice.
  std::optional<uint64_t> size() const { return size_; }

  // Whether Read() would return without waiting, after waiting at most so long for that.
  bool WaitForInput(int timeout_ms) const;
  // Reads what is there, waiting for at least one byte. Returns 0 at the end.
  size_t Read(std::span<char> buffer);
  // Regular files only: where the next Read() starts, counted as size() is.
  void Seek(uint64_t position);

 private:
  [[noreturn]] void Fail(std::string_view action, int error_number) const;

  std::string name_;
  int descriptor_;
  uint64_t origin_ = 0;  // Standard input may be handed over partly read.
  std::optional<uint64_t> size_;
};

// Throws if the first bytes of a file announce something other than UTF-8 text.
void RefuseOtherThanText(std::string_view file_name, std::string_view first_bytes);

SourceText ReadScript(const std::string& path);

}  // namespace freshet::cli
