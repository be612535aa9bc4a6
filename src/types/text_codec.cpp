// Texts start with a varint: the number of entries in a dictionary, or 0. With a dictionary, its entries and
// a block of one-byte codes follow; without, the common prefix and suffix, and the middles. Entries and
// middles alike are their lengths, as numbers, and a block of their bytes.

#include "types/text_codec.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "base/short_text.h"
#include "types/block_codec.h"

namespace freshet {
namespace {

constexpr size_t kMaxEntries = 256;

// The suffix is one byte at most, such as a closing quote.
Affixes CommonAffixes(std::span<const std::string_view> texts) {
  const std::string_view first = texts[0];
  if (first.empty()) return {};
  size_t prefix = std::min(first.size(), kShortTextBytes);
  ShortText wanted(first.data(), prefix);
  size_t shortest = first.size();
  bool share_last = true;
  for (const std::string_view text : texts) {
    if (text.empty() || (prefix == 0 && !share_last)) return {};
    shortest = std::min(shortest, text.size());
    share_last &= text.back() == first.back();
    if (prefix == 0 || (text.size() >= prefix && ShortText(text.data(), prefix) == wanted)) [[likely]]
      continue;
    prefix = std::ranges::mismatch(first.substr(0, prefix), text).in2 - text.begin();
    wanted = ShortText(first.data(), prefix);
  }
  if (!share_last) return {.prefix = first.substr(0, prefix)};
  return {.prefix = first.substr(0, std::min(prefix, shortest - 1)),
          .suffix = first.substr(first.size() - 1)};
}

// A text's size and its first 15 bytes.
struct TextHead {
  static constexpr size_t kBytes = 15;

  static TextHead Of(std::string_view text) {
    static constexpr auto kMasks = [] {
      std::array<unsigned char, kBytes + 2 * sizeof(uint64_t)> masks{};
      std::fill_n(masks.begin(), kBytes, 0xFF);
      return masks;
    }();
    const size_t size = std::min(text.size(), kBytes);
    TextHead head{};
    if (size > 0 && MayReadAhead(text.data(), sizeof head)) [[likely]] {
      const unsigned char* const mask = kMasks.data() + kBytes - size;
      head = {LoadWord(text.data()) & LoadWord(mask), LoadWord(text.data() + 8) & LoadWord(mask + 8)};
    } else {
      std::array<char, sizeof head> copy{};
      text.copy(copy.data(), size);
      head = {LoadWord(copy.data()), LoadWord(copy.data() + 8)};
    }
    head.high |= uint64_t{text.size()} << 56;
    return head;
  }

  bool operator==(const TextHead&) const = default;

  uint64_t low;
  uint64_t high;
};

struct Dictionary {
  std::vector<std::string_view> entries;  // None if the texts are too long or too various.
  std::unique_ptr<char[]> codes;
};

bool AreOneShortText(std::span<const std::string_view> texts) {
  const std::string_view first = texts[0];
  if (first.size() > TextHead::kBytes || first != texts.back()) return false;
  return std::ranges::all_of(texts, [head = TextHead::Of(first), size = first.size()](std::string_view text) {
    return text.size() == size && TextHead::Of({text.data(), size}) == head;
  });
}

Dictionary MakeDictionary(std::span<const std::string_view> texts) {
  if (texts.size() > 1 && AreOneShortText(texts)) return {{texts[0]}, std::make_unique<char[]>(texts.size())};
  constexpr int kSlotBits = 10;
  constexpr size_t kSlots = size_t{1} << kSlotBits;
  const size_t entries_on_trust = std::min<size_t>(48, 8 + texts.size() / 64);
  std::array<uint16_t, kSlots> slots{};  // An entry's number plus one.
  std::array<TextHead, kMaxEntries + 1> heads;
  std::array<uint32_t, kMaxEntries + 1> rows;
  size_t count = 0;
  auto codes = std::make_unique_for_overwrite<char[]>(texts.size());
  for (size_t row = 0; row < texts.size(); ++row) {
    const std::string_view text = texts[row];
    const TextHead head = TextHead::Of(text);
    const bool is_long = text.size() > TextHead::kBytes;
    uint64_t mixed = head.low + std::rotl(head.high, 29);
    if (is_long) {
      if (text.size() > kShortTextBytes) return {};
      mixed += std::rotl(LoadWord(text.data() + text.size() - 8), 13);
    }
    size_t slot = mixed * 0x9E3779B97F4A7C15 >> (64 - kSlotBits);
    size_t entry = 0;
    while ((entry = slots[slot]) != 0 && (heads[entry] != head || (is_long && texts[rows[entry]] != text)))
        [[unlikely]]
      slot = (slot + 1) % kSlots;
    if (entry == 0) [[unlikely]] {
      if (count >= std::min({kMaxEntries, texts.size() / 2, entries_on_trust + row / 2})) return {};
      slots[slot] = static_cast<uint16_t>(entry = ++count);
      heads[entry] = head;
      rows[entry] = static_cast<uint32_t>(row);
    }
    codes[row] = static_cast<char>(entry - 1);
  }
  std::vector<std::string_view> entries(count);
  for (size_t entry = 0; entry < count; ++entry) entries[entry] = texts[rows[entry + 1]];
  return {std::move(entries), std::move(codes)};
}

Search SearchFor(size_t average_bytes, Effort effort) {
  // Long values such as messages repeat in long stretches, which a coarser search finds as well: on change
  // records it takes a fifth less time for 6% more bytes.
  constexpr size_t kLongBytes = 128;
  if (average_bytes > kLongBytes) return Search::kCoarse;
  return average_bytes > kShortTextBytes || effort == Effort::kThorough ? Search::kFine : Search::kNone;
}

// Every text has the affixes, which are left out.
void AppendPlain(std::string& out, std::span<const std::string_view> texts, Affixes affixes, Effort effort) {
  const size_t front = affixes.prefix.size();
  const size_t both = front + affixes.suffix.size();
  std::vector<uint32_t> lengths(texts.size());
  size_t total = 0;
  for (size_t i = 0; i < texts.size(); ++i)
    total += lengths[i] = static_cast<uint32_t>(texts[i].size() - both);
  AppendNumbers<uint32_t>(out, lengths);
  const auto joined = std::make_unique_for_overwrite<char[]>(total + kShortTextBytes);
  char* next = joined.get();
  for (const std::string_view text : texts) next = CopyText(next, {text.data() + front, text.size() - both});
  AppendBlock(out, {joined.get(), total}, SearchFor(total / texts.size(), effort));
}

void AppendAffixes(std::string& out, Affixes affixes) {
  AppendSized(out, affixes.prefix);
  AppendSized(out, affixes.suffix);
}

constexpr size_t kCheckedPrefixBytes = 2 * sizeof(uint64_t);

// Returns the end of what it has joined; null if a text lacks the affixes or is long. The inner loop calls
// nothing, so all that it needs stays in registers.
[[gnu::noinline]] char* JoinMiddles(std::span<const std::string_view> texts, Affixes affixes,
                                    uint32_t* lengths, char* joined) {
  using Half [[gnu::vector_size(kCheckedPrefixBytes)]] = uint64_t;
  const size_t front = affixes.prefix.size();
  const size_t both = affixes.size();
  std::array<char, sizeof(Half)> bytes{};
  affixes.prefix.copy(bytes.data(), front);
  const auto prefix = std::bit_cast<Half>(bytes);
  std::fill_n(bytes.begin(), front, '\xFF');
  const auto prefix_mask = std::bit_cast<Half>(bytes);
  const char suffix = affixes.suffix.empty() ? '\0' : affixes.suffix[0];
  Half prefix_faults{};
  char suffix_faults = 0;
  for (const std::string_view *next = texts.data(), *const end = next + texts.size(); next != end; ++next) {
    for (; next != end; ++next) {
      const std::string_view text = *next;
      const size_t length = text.size() - both;
      if (length - 1 >= kShortTextBytes || !MayReadAhead(text.data(), sizeof(Half) + kShortTextBytes))
          [[unlikely]]
        break;
      Half start{};
      std::memcpy(&start, text.data(), sizeof start);
      prefix_faults |= start ^ prefix;
      suffix_faults = static_cast<char>(suffix_faults | (text.back() ^ suffix));
      std::memcpy(joined, text.data() + front, kShortTextBytes);
      *lengths++ = static_cast<uint32_t>(length);
      joined += length;
    }
    if (next == end) break;
    const size_t length = next->size() - both;
    if (length > kShortTextBytes || !next->starts_with(affixes.prefix) || !next->ends_with(affixes.suffix))
      return nullptr;
    joined += next->copy(joined, length, front);
    *lengths++ = static_cast<uint32_t>(length);
  }
  prefix_faults &= prefix_mask;
  return (prefix_faults[0] | prefix_faults[1]) != 0 || (suffix_faults != 0 && both > front) ? nullptr
                                                                                            : joined;
}

// Short texts take one pass, which trusts the affixes of a sample. False, with nothing appended, for a text
// that lacks them or is long.
bool AppendShortTexts(std::string& out, std::span<const std::string_view> texts, Effort effort) {
  std::array<std::string_view, 12> sample;
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = texts[i * (texts.size() - 1) / (sample.size() - 1)];
  const Affixes affixes = CommonAffixes(sample);
  if (affixes.prefix.size() > kCheckedPrefixBytes || sample[0].size() > affixes.size() + kShortTextBytes)
    return false;

  const auto lengths = std::make_unique_for_overwrite<uint32_t[]>(texts.size());
  const auto joined = std::make_unique_for_overwrite<char[]>(texts.size() * kShortTextBytes);
  char* const end = JoinMiddles(texts, affixes, lengths.get(), joined.get());
  if (end == nullptr) return false;
  AppendAffixes(out, affixes);
  AppendNumbers<uint32_t>(out, {lengths.get(), texts.size()});
  const std::string_view middles(joined.get(), end);
  AppendBlock(out, middles, SearchFor(middles.size() / texts.size(), effort));
  return true;
}

// Reads the lengths. Returns where each text starts in the block that follows, and last that block's size.
std::vector<uint32_t> ReadStarts(ByteReader& in, size_t count) {
  constexpr size_t kMostBytesPerStoredByte = 8 * 255;  // Packing to one bit, and then LZ4 at its best.
  constexpr size_t kMostConstantBytes = size_t{1} << 28;
  std::vector<uint32_t> starts(count + 1);
  const std::span<uint32_t> lengths = std::span(starts).subspan(1);
  ReadNumbers<uint32_t>(in, lengths);
  size_t total = 0;
  for (uint32_t& length : lengths) length = static_cast<uint32_t>(total += length);
  if (total > std::clamp<size_t>(in.rest().size() * kMostBytesPerStoredByte, kMostConstantBytes, UINT32_MAX))
    ThrowCorrupted("texts of an impossible size");
  return starts;
}

// Texts end to end. kShortTextBytes may be read from any of them.
class JoinedTexts {
 public:
  JoinedTexts(ByteReader& in, size_t count, Column& home)
      : starts_(ReadStarts(in, count)), bytes_(home.Allocate(total_bytes() + kShortTextBytes)) {
    ReadBlock(in, {bytes_, total_bytes()});
  }

  size_t total_bytes() const { return starts_.back(); }
  // A function from a text's number to the text.
  auto Picker() const {
    return [bytes = bytes_, starts = starts_.data()](size_t i) {
      return std::string_view(bytes + starts[i], starts[i + 1] - starts[i]);
    };
  }

 private:
  std::vector<uint32_t> starts_;
  char* bytes_;
};

class CodedTexts {
 public:
  CodedTexts(ByteReader& in, size_t entry_count, size_t count, Column& home) : codes_(count) {
    if (entry_count > kMaxEntries) ThrowCorrupted("too large a dictionary");
    const JoinedTexts joined(in, entry_count, home);
    entries_.resize(entry_count);
    for (size_t i = 0; i < entry_count; ++i) entries_[i] = joined.Picker()(i);
    ReadNumbers<uint8_t>(in, codes_);
    uint8_t greatest = 0;
    for (const uint8_t code : codes_) greatest = std::max(greatest, code);
    if (greatest >= entry_count) ThrowCorrupted("a text that its dictionary lacks");
  }

  auto Picker() const {
    return [entries = entries_.data(), codes = codes_.data()](size_t i) { return entries[codes[i]]; };
  }

 private:
  std::vector<std::string_view> entries_;
  std::vector<uint8_t> codes_;
};

Affixes ReadAffixes(ByteReader& in) {
  const Affixes affixes{.prefix = in.Sized(), .suffix = in.Sized()};
  if (affixes.prefix.size() > kShortTextBytes || affixes.suffix.size() > 1)
    ThrowCorrupted("too long an affix");
  return affixes;
}

// Writes whole texts end to end.
class Attacher {
 public:
  Attacher(Affixes affixes, size_t count, size_t middle_bytes, Column& home)
      : prefix_bytes_(affixes.prefix.size()),
        suffix_bytes_(affixes.suffix.size()),
        suffix_(affixes.suffix.empty() ? '\0' : affixes.suffix[0]),
        next_(home.Allocate(count * (prefix_bytes_ + suffix_bytes_) + middle_bytes + kShortTextBytes)) {
    std::array<char, kShortTextBytes> padded{};
    affixes.prefix.copy(padded.data(), padded.size());
    prefix_ = padded;
  }

  // kShortTextBytes may be read from `middle`.
  std::string_view Add(std::string_view middle) {
    char* const begin = next_;
    constexpr size_t kHalf = kShortTextBytes / 2;
    std::memcpy(begin, prefix_.data(), kHalf);
    if (prefix_bytes_ > kHalf) [[unlikely]]
      std::memcpy(begin + kHalf, prefix_.data() + kHalf, kHalf);
    char* const end = CopyPadded(begin + prefix_bytes_, middle);
    *end = suffix_;
    next_ = end + suffix_bytes_;
    return {begin, next_};
  }

 private:
  std::array<char, kShortTextBytes> prefix_;
  size_t prefix_bytes_;
  size_t suffix_bytes_;
  char suffix_;
  char* next_;
};

}  // namespace

void AppendTexts(std::string& out, std::span<const std::string_view> texts, Effort effort) {
  if (texts.empty()) return;
  const Dictionary dictionary = MakeDictionary(texts);
  AppendVarint(out, dictionary.entries.size());
  if (!dictionary.entries.empty()) {
    AppendPlain(out, dictionary.entries, {}, effort);
    return AppendBlock(out, {dictionary.codes.get(), texts.size()});
  }
  if (AppendShortTexts(out, texts, effort)) return;
  const Affixes affixes = CommonAffixes(texts);
  AppendAffixes(out, affixes);
  AppendPlain(out, texts, affixes, effort);
}

void ReadTexts(ByteReader& in, size_t count, Moves moves, Column& column) {
  if (count == 0) return;
  const auto place = [moves, texts = column.Values<std::string_view>().data()](auto pick) {
    for (size_t i = 0; i < moves.from.size(); ++i) texts[moves.to[i]] = pick(moves.from[i]);
  };
  if (const uint64_t entry_count = in.Varint(); entry_count > 0)
    return place(CodedTexts(in, entry_count, count, column).Picker());
  const Affixes affixes = ReadAffixes(in);
  if (affixes.prefix.empty() && affixes.suffix.empty()) return place(JoinedTexts(in, count, column).Picker());

  Column passing(Kind::kString, 0);
  const JoinedTexts middles(in, count, passing);
  const auto middle_at = middles.Picker();
  size_t middle_bytes = 0;
  for (const uint32_t i : moves.from) middle_bytes += middle_at(i).size();
  place([middle_at, attacher = Attacher(affixes, moves.from.size(), middle_bytes, column)](size_t i) mutable {
    return attacher.Add(middle_at(i));
  });
}

Affixes ReadMiddles(ByteReader& in, std::span<std::string_view> middles, Column& home) {
  if (middles.empty()) return {};
  const auto place = [middles](auto pick) {
    for (size_t i = 0; i < middles.size(); ++i) middles[i] = pick(i);
  };
  if (const uint64_t entry_count = in.Varint(); entry_count > 0) {
    place(CodedTexts(in, entry_count, middles.size(), home).Picker());
    return {};
  }
  const Affixes affixes = ReadAffixes(in);
  place(JoinedTexts(in, middles.size(), home).Picker());
  return affixes;
}

void Attach(Affixes affixes, std::span<std::string_view> middles, Column& home) {
  if (affixes.prefix.empty() && affixes.suffix.empty()) return;
  size_t middle_bytes = 0;
  for (const std::string_view middle : middles) middle_bytes += middle.size();
  Attacher attacher(affixes, middles.size(), middle_bytes, home);
  for (std::string_view& text : middles) text = attacher.Add(text);
}

}  // namespace freshet
