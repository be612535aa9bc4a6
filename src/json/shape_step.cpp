#include "json/shape_step.h"

#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <cstring>

#include "json/scalar_scan.h"

namespace freshet::json {
namespace {

using scan::kWindow;
using scan::Window;

constexpr uint32_t kNoScalar = UINT32_MAX;

class ShortLiteral {
 public:
  explicit ShortLiteral(std::string_view literal) : wanted_((uint64_t{1} << literal.size()) - 1) {
    literal.copy(bytes_.data(), bytes_.size());
  }
  FRESHET_AVX2 bool IsAt(const char* at) const {
    return (wanted_ & ~scan::EqualBytes(at, bytes_.data())) == 0;
  }

 private:
  uint32_t wanted_;
  std::array<char, kWindow> bytes_{};
};

class LongLiteral {
 public:
  explicit LongLiteral(std::string_view literal) : literal_(literal) {}
  FRESHET_AVX2 bool IsAt(const char* at) const {
    if (literal_.size() > 4 * kWindow) return std::memcmp(at, literal_.data(), literal_.size()) == 0;
    const size_t last = literal_.size() - kWindow;
    __m256i differences = Window(at + last) ^ Window(literal_.data() + last);
    for (size_t i = 0; i < last; i += kWindow) differences |= Window(at + i) ^ Window(literal_.data() + i);
    return _mm256_testz_si256(differences, differences) != 0;
  }

 private:
  std::string_view literal_;
};

// Sets the gap's end for those rows, or kNoScalar. Returns whether all have one.
FRESHET_AVX2 bool FindUnusualScalars(StepTexts texts, size_t literal_end, std::span<const uint32_t> rows) {
  bool all_found = true;
  for (const uint32_t row : rows) {
    const size_t begin = texts.last_gap_ends[row] + literal_end;
    const std::string_view rest(texts.texts[row].data() + begin, texts.texts[row].size() - begin);
    size_t size = scan::ShortNumberOrWordBytes(rest.data());
    if (size > rest.size()) size = scan::ScalarBytes(rest);
    texts.gap_ends[row] = size > 0 ? static_cast<uint32_t>(begin + size) : kNoScalar;
    all_found &= size > 0;
  }
  return all_found;
}

// The loop calls nothing, so that its constants stay in registers: it leaves the unusual scalars for later.
// Their rows fill `spare` from the back, and those that fail from the front.
template <typename Literal, Step::Then kThen>
FRESHET_AVX2 size_t Partition(const Step& step, StepTexts texts, std::span<uint32_t> rows, uint32_t* spare) {
  constexpr bool kHasGap = kThen == Step::Then::kStringGap || kThen == Step::Then::kNumberGap;
  const Literal literal(step.literal);
  const size_t literal_size = step.literal.size();
  const size_t literal_end = step.offset + literal_size;
  uint32_t* passed = rows.data();
  uint32_t* failed = spare;
  uint32_t* unusual = spare + rows.size();
  for (const uint32_t row : rows) {
    const std::string_view text = texts.texts[row];
    const size_t end = texts.last_gap_ends[row] + literal_end;
    if ((kThen == Step::Then::kEnd ? end != text.size() : end > text.size()) ||
        !literal.IsAt(text.data() + end - literal_size)) [[unlikely]] {
      *failed++ = row;
      continue;
    }
    *passed++ = row;
    if constexpr (kHasGap) {
      const size_t size = kThen == Step::Then::kStringGap ? scan::PlainStringBytes(text.data() + end)
                                                          : scan::PositiveIntegerBytes(text.data() + end);
      texts.gap_ends[row] = static_cast<uint32_t>(end + size);
      unusual[-1] = row;
      unusual -= size > text.size() - end;
    }
  }
  if (!kHasGap || FindUnusualScalars(texts, literal_end, {unusual, spare + rows.size()})) {
    std::copy(spare, failed, passed);
    return passed - rows.data();
  }
  uint32_t* const failed_at_literal = failed;
  passed = std::remove_if(rows.data(), passed, [&](uint32_t row) {
    if (texts.gap_ends[row] == kNoScalar) *failed++ = row;
    return texts.gap_ends[row] == kNoScalar;
  });
  std::merge(spare, failed_at_literal, failed_at_literal, failed, passed);
  return passed - rows.data();
}

template <typename Literal>
size_t PartitionBy(const Step& step, const StepTexts& texts, std::span<uint32_t> rows, uint32_t* spare) {
  using enum Step::Then;
  if (step.then == kStringGap) return Partition<Literal, kStringGap>(step, texts, rows, spare);
  if (step.then == kNumberGap) return Partition<Literal, kNumberGap>(step, texts, rows, spare);
  if (step.then == kAnotherStep) return Partition<Literal, kAnotherStep>(step, texts, rows, spare);
  return Partition<Literal, kEnd>(step, texts, rows, spare);
}

}  // namespace

bool CanTakeSteps() {
  static const bool can =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  return can;
}

size_t TakeStep(const Step& step, const StepTexts& texts, std::span<uint32_t> rows, uint32_t* spare) {
  return step.literal.size() <= kWindow ? PartitionBy<ShortLiteral>(step, texts, rows, spare)
                                        : PartitionBy<LongLiteral>(step, texts, rows, spare);
}

}  // namespace freshet::json

#else

namespace freshet::json {

bool CanTakeSteps() { return false; }

size_t TakeStep(const Step&, const StepTexts&, std::span<uint32_t>, uint32_t*) { return 0; }

}  // namespace freshet::json

#endif
