// A block starts with the number of bits that it keeps of each byte: 8, or else 0, 1, 2, 4 or 7 and the least
// byte, which is taken off all. That halves digits, lengths and codes, and leaves nothing of a constant. Then
// come a varint, which is the size of an LZ4 block or 0, and the packed bytes. Seven bits are for ASCII: of
// every eight words the last lies in the top bits of the others, and what is left over stays as it is.
//
// Numbers are a block for each byte position, so that their equal high bytes are constants.

#include "types/block_codec.h"

#include <lz4.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/short_text.h"
#include "types/layout.h"

namespace freshet {
namespace {

constexpr size_t kFewestBytesToSearch = 64;
constexpr uint8_t kAsciiBits = 7;
constexpr size_t kAsciiGroupBytes = 8 * sizeof(uint64_t);
constexpr uint64_t kTopBits = 0x8080808080808080;

struct Packing {
  uint8_t bits = 8;
  uint8_t least = 0;

  // The bytes are cut into parts of this size, and each part takes its own bits of the packed ones.
  size_t PackedBytes(size_t count) const {
    return bits == kAsciiBits ? count - count / kAsciiGroupBytes * sizeof(uint64_t) : (count * bits + 7) / 8;
  }
};

Packing NarrowestPacking(std::string_view bytes) {
  constexpr size_t kStride = 1024;
  uint8_t least = UINT8_MAX;
  uint8_t greatest = 0;
  for (size_t first = 0; first < bytes.size(); first += kStride) {
    for (const uint8_t byte : bytes.substr(first, kStride)) {
      least = std::min(least, byte);
      greatest = std::max(greatest, byte);
    }
    if (greatest - least >= 16) return {};
  }
  const unsigned width = std::bit_width<unsigned>(greatest - least);
  return {.bits = static_cast<uint8_t>(width == 3 ? 4 : width), .least = least};
}

std::string Pack(std::string_view bytes, Packing packing) {
  std::string packed(packing.PackedBytes(bytes.size()), '\0');
  char* const to = packed.data();
  for (unsigned shift = 0; !bytes.empty(); shift += packing.bits) {
    const std::string_view part = bytes.substr(0, packed.size());
    const auto factor = static_cast<uint8_t>(1U << shift);
    for (size_t i = 0; i < part.size(); ++i)
      to[i] = static_cast<char>(to[i] | static_cast<uint8_t>((part[i] - packing.least) * factor));
    bytes.remove_prefix(part.size());
  }
  return packed;
}

// False if a byte that it has packed is not ASCII.
bool PackAscii(std::string_view bytes, char* to) {
  uint64_t all_bits = 0;
  for (; bytes.size() >= kAsciiGroupBytes; bytes.remove_prefix(kAsciiGroupBytes)) {
    const uint64_t last = LoadWord(bytes.data() + kAsciiBits * sizeof last);
    all_bits |= last;
    for (unsigned i = 0; i < kAsciiBits; ++i, to += sizeof last) {
      uint64_t word = LoadWord(bytes.data() + i * sizeof word);
      all_bits |= word;
      word |= last << (kAsciiBits - i) & kTopBits;
      std::memcpy(to, &word, sizeof word);
    }
  }
  bytes.copy(to, bytes.size());
  return (all_bits & kTopBits) == 0;
}

void UnpackAscii(std::string_view packed, std::span<char> bytes) {
  const char* from = packed.data();
  char* to = bytes.data();
  for (size_t groups = bytes.size() / kAsciiGroupBytes; groups > 0; --groups, to += sizeof(uint64_t)) {
    uint64_t last = 0;
    for (unsigned i = 0; i < kAsciiBits; ++i, from += sizeof last, to += sizeof last) {
      uint64_t word = LoadWord(from);
      last |= (word & kTopBits) >> (kAsciiBits - i);
      word &= ~kTopBits;
      std::memcpy(to, &word, sizeof word);
    }
    std::memcpy(to, &last, sizeof last);
  }
  std::copy(from, packed.data() + packed.size(), to);
}

template <unsigned kBits, unsigned kShift = 0>
void Unpack(std::string_view packed, uint8_t least, std::span<char> bytes) {
  const size_t count = std::min(bytes.size(), packed.size());
  for (size_t i = 0; i < count; ++i)
    bytes[i] = static_cast<char>((static_cast<uint8_t>(packed[i]) >> kShift & ((1U << kBits) - 1)) + least);
  if constexpr (kShift + kBits < 8) Unpack<kBits, kShift + kBits>(packed, least, bytes.subspan(count));
}

void AppendCompressed(std::string& out, std::string_view bytes, Search search) {
  if (search != Search::kNone && bytes.size() >= kFewestBytesToSearch) {
    Check(bytes.size() <= LZ4_MAX_INPUT_SIZE, "callers keep a stored column under 2 GB");
    const int size = static_cast<int>(bytes.size());
    const int room = LZ4_compressBound(size);
    const auto compressed = std::make_unique_for_overwrite<char[]>(room);
    const int stored =
        LZ4_compress_fast(bytes.data(), compressed.get(), size, room, static_cast<int>(search));
    if (stored < size - size / 16) return AppendSized(out, {compressed.get(), static_cast<size_t>(stored)});
  }
  AppendVarint(out, 0);
  out.append(bytes);
}

void Decompress(std::string_view stored, std::span<char> bytes) {
  if (std::max(stored.size(), bytes.size()) > LZ4_MAX_INPUT_SIZE ||
      LZ4_decompress_safe(stored.data(), bytes.data(), static_cast<int>(stored.size()),
                          static_cast<int>(bytes.size())) != static_cast<int>(bytes.size())) {
    ThrowCorrupted("a block that does not decompress");
  }
}

void AppendPacking(std::string& out, Packing packing) {
  out.push_back(static_cast<char>(packing.bits));
  if (packing.bits < 8) out.push_back(static_cast<char>(packing.least));
}

// False, with nothing appended, if the bytes do not fit seven bits.
bool AppendAsciiBlock(std::string& out, std::string_view bytes) {
  const size_t before = out.size();
  AppendPacking(out, {kAsciiBits});
  AppendVarint(out, 0);
  const auto pack = [&, head = out.size()](char* start, size_t size) {
    return PackAscii(bytes, start + head) ? size : before;
  };
  out.resize_and_overwrite(out.size() + Packing{kAsciiBits}.PackedBytes(bytes.size()), pack);
  return out.size() > before;
}

Packing ReadPacking(ByteReader& in) {
  const auto bits = in.BigEndian<uint8_t>();
  if (bits > 8 || (std::popcount(bits) > 1 && bits != kAsciiBits))
    ThrowCorrupted("a block of an unknown form");
  return {.bits = bits, .least = bits < 8 ? in.BigEndian<uint8_t>() : uint8_t{0}};
}

void ReadPacked(ByteReader& in, Packing packing, std::span<char> bytes) {
  if (packing.bits == 0) return void(std::ranges::fill(bytes, static_cast<char>(packing.least)));
  const std::string_view compressed = in.Sized();
  if (packing.bits == 8 && !compressed.empty()) return Decompress(compressed, bytes);
  const size_t count = packing.PackedBytes(bytes.size());
  std::string decompressed(compressed.empty() ? 0 : count, '\0');
  if (!compressed.empty()) Decompress(compressed, decompressed);
  const std::string_view packed = compressed.empty() ? in.Bytes(count) : decompressed;
  if (packing.bits == 8) return void(packed.copy(bytes.data(), count));
  if (packing.bits == kAsciiBits) return UnpackAscii(packed, bytes);
  (packing.bits == 1 ? Unpack<1> : packing.bits == 2 ? Unpack<2> : Unpack<4>)(packed, packing.least, bytes);
}

}  // namespace

void AppendBlock(std::string& out, std::string_view bytes, Search search) {
  if (bytes.empty()) return;
  const Packing packing = NarrowestPacking(bytes);
  const bool may_be_ascii = packing.bits == 8 && search == Search::kNone && bytes.size() >= kAsciiGroupBytes;
  if (may_be_ascii && AppendAsciiBlock(out, bytes)) return;
  AppendPacking(out, packing);
  if (packing.bits == 8) return AppendCompressed(out, bytes, search);
  if (packing.bits > 0) AppendCompressed(out, Pack(bytes, packing), search);
}

void ReadBlock(ByteReader& in, std::span<char> bytes) {
  if (!bytes.empty()) ReadPacked(in, ReadPacking(in), bytes);
}

template <typename Unsigned>
void AppendNumbers(std::string& out, std::span<const Unsigned> numbers) {
  if (numbers.empty()) return;
  const Unsigned first = numbers[0];
  Unsigned varying = 0;
  for (const Unsigned number : numbers) varying |= number ^ first;
  const auto plane = std::make_unique_for_overwrite<char[]>(numbers.size());
  char* const bytes = plane.get();
  for (size_t shift = 0; shift < 8 * sizeof(Unsigned); shift += 8) {
    if (static_cast<uint8_t>(varying >> shift) == 0) {
      AppendPacking(out, {.bits = 0, .least = static_cast<uint8_t>(first >> shift)});
      continue;
    }
    for (size_t i = 0; i < numbers.size(); ++i) bytes[i] = static_cast<char>(numbers[i] >> shift);
    AppendBlock(out, {bytes, numbers.size()});
  }
}

template <typename Unsigned>
void ReadNumbers(ByteReader& in, std::span<Unsigned> numbers) {
  if (numbers.empty()) return;
  std::ranges::fill(numbers, 0);
  const auto plane = std::make_unique_for_overwrite<char[]>(numbers.size());
  const auto* const bytes = reinterpret_cast<const uint8_t*>(plane.get());
  Unsigned constant = 0;
  for (size_t shift = 0; shift < 8 * sizeof(Unsigned); shift += 8) {
    const Packing packing = ReadPacking(in);
    if (packing.bits == 0) {
      constant |= static_cast<Unsigned>(Unsigned{packing.least} << shift);
      continue;
    }
    ReadPacked(in, packing, {plane.get(), numbers.size()});
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] |= static_cast<Unsigned>(Unsigned{bytes[i]} << shift);
  }
  if (constant == 0) return;
  for (Unsigned& number : numbers) number |= constant;
}

template void AppendNumbers(std::string&, std::span<const uint8_t>);
template void AppendNumbers(std::string&, std::span<const uint16_t>);
template void AppendNumbers(std::string&, std::span<const uint32_t>);
template void AppendNumbers(std::string&, std::span<const uint64_t>);
template void AppendNumbers(std::string&, std::span<const Uint128>);
template void ReadNumbers(ByteReader&, std::span<uint8_t>);
template void ReadNumbers(ByteReader&, std::span<uint16_t>);
template void ReadNumbers(ByteReader&, std::span<uint32_t>);
template void ReadNumbers(ByteReader&, std::span<uint64_t>);
template void ReadNumbers(ByteReader&, std::span<Uint128>);

}  // namespace freshet
