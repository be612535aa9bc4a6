// The Digest module. Every hash gives the same bits as in YDB.

#include <absl/strings/escaping.h>
#include <crc32c/crc32c.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <xxhash.h>

#include <array>

#include "expr/modules/modules.h"

namespace freshet::expr {
namespace {

std::string DigestOf(const EVP_MD* algorithm, std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest;
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, algorithm, nullptr) != 1) {
    throw Error{.code = SqlState::kFeatureNotSupported,
                .message = fmt::format("OpenSSL is set up without {}", EVP_MD_get0_name(algorithm))};
  }
  return {digest.begin(), digest.begin() + size};
}

// Takes up to one word of little-endian bytes.
template <typename Word>
Word TakeWord(std::string_view& bytes) {
  Word word = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof word));
  return word;
}

// FNV-1, which multiplies before it mixes in each byte.
template <typename Word, Word kPrime>
Word Fnv(std::string_view bytes, Word hash) {
  for (const unsigned char byte : bytes) hash = hash * kPrime ^ byte;
  return hash;
}

// Austin Appleby's MurmurHash2.
uint32_t Murmur32(std::string_view bytes, uint32_t seed) {
  constexpr uint32_t kMultiplier = 0x5bd1e995;
  uint32_t hash = seed ^ static_cast<uint32_t>(bytes.size());
  while (bytes.size() >= sizeof hash) {
    const uint32_t word = TakeWord<uint32_t>(bytes) * kMultiplier;
    hash = hash * kMultiplier ^ (word ^ word >> 24) * kMultiplier;
  }
  if (!bytes.empty()) hash = (hash ^ TakeWord<uint32_t>(bytes)) * kMultiplier;
  hash = (hash ^ hash >> 13) * kMultiplier;
  return hash ^ hash >> 15;
}

// His MurmurHash64A.
uint64_t Murmur64(std::string_view bytes, uint64_t seed) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t word) { return word ^ word >> 47; };
  uint64_t hash = seed ^ bytes.size() * kMultiplier;
  while (bytes.size() >= sizeof hash) {
    hash = (hash ^ fold(TakeWord<uint64_t>(bytes) * kMultiplier) * kMultiplier) * kMultiplier;
  }
  if (!bytes.empty()) hash = (hash ^ TakeWord<uint64_t>(bytes)) * kMultiplier;
  return fold(fold(hash) * kMultiplier);
}

// Most significant bit first, without a final inversion.
uint64_t Crc64(std::string_view bytes, uint64_t crc) {
  constexpr uint64_t kPolynomial = 0xE543279765927881;
  for (const unsigned char byte : bytes) {
    crc ^= uint64_t{byte} << 56;
    for (int bit = 0; bit < 8; ++bit) crc = crc << 1 ^ (crc >> 63) * kPolynomial;
  }
  return crc;
}

// Thomas Wang's 64-bit mix.
uint64_t NumericHash(uint64_t value) {
  const auto fold = [](uint64_t word, int shift) { return word ^ word >> shift; };
  value = fold(value + ~(value << 32), 22);
  value = fold(value + ~(value << 13), 8);
  value = fold(value * 9, 15);
  return fold(value + ~(value << 27), 31);
}

template <typename Word>
void AddSeeded(Registry& registry, std::string_view name, std::string_view documentation,
               Word (*hash)(std::string_view, Word), Word default_seed) {
  registry.Add(
      fmt::format("Digest::{0}(bytes: String, Init: Uint{1}? = NULL) -> Uint{1}", name, 8 * sizeof(Word)),
      documentation, Scalar([hash, default_seed](std::string_view bytes, std::optional<Word> seed) {
        return hash(bytes, seed.value_or(default_seed));
      }));
}

void AddRaw(Registry& registry, std::string_view name, std::string_view documentation,
            const EVP_MD* (*algorithm)()) {
  registry.Add(fmt::format("Digest::{}(bytes: String) -> String", name), documentation,
               Scalar([algorithm](std::string_view bytes) { return DigestOf(algorithm(), bytes); }));
}

}  // namespace

void AddDigestFunctions(Registry& registry) {
  registry.Section("Digest",
                   "`String::HexEncode` makes raw bytes readable. `Init` is a hash's seed or start value.");
  registry.Add(
      "Digest::Md5Hex(bytes: String) -> String", "MD5 as 32 lower-case hex digits.",
      Scalar([](std::string_view bytes) { return absl::BytesToHexString(DigestOf(EVP_md5(), bytes)); }));
  AddRaw(registry, "Md5Raw", "MD5 as 16 raw bytes.", EVP_md5);
  AddRaw(registry, "Sha1", "SHA-1 as 20 raw bytes.", EVP_sha1);
  AddRaw(registry, "Sha256", "SHA-256 as 32 raw bytes.", EVP_sha256);
  AddRaw(registry, "Sha512", "SHA-512 as 64 raw bytes.", EVP_sha512);
  registry.Add("Digest::Crc32c(bytes: String) -> Uint32", "CRC-32C (Castagnoli).",
               Scalar([](std::string_view bytes) { return crc32c::Crc32c(bytes.data(), bytes.size()); }));
  AddSeeded<uint64_t>(registry, "Crc64", "YDB's 64-bit CRC.", Crc64, UINT64_MAX);
  AddSeeded<uint32_t>(registry, "Fnv32", "32-bit FNV-1.", Fnv<uint32_t, 0x01000193>, 0x811c9dc5);
  AddSeeded<uint64_t>(registry, "Fnv64", "64-bit FNV-1.", Fnv<uint64_t, 0x100000001b3>, 0xcbf29ce484222325);
  AddSeeded<uint32_t>(registry, "MurMurHash32", "MurmurHash2.", Murmur32, 0);
  AddSeeded<uint64_t>(registry, "MurMurHash", "MurmurHash64A.", Murmur64, 0);
  registry.Add(
      "Digest::XXH3(bytes: String) -> Uint64", "64-bit XXH3, the quickest of these.",
      Scalar([](std::string_view bytes) -> uint64_t { return XXH3_64bits(bytes.data(), bytes.size()); }));
  registry.Add("Digest::NumericHash(value: Uint64) -> Uint64", "Mixes the bits of a number.",
               Scalar([](uint64_t value) { return NumericHash(value); }));
  for (const std::string_view name :
       {"CityHash", "CityHash128", "MurMurHash2A", "MurMurHash2A32", "Md5HalfMix", "Argon2", "Blake2B",
        "SipHash", "HighwayHash", "FarmHashFingerprint", "FarmHashFingerprint2", "FarmHashFingerprint32",
        "FarmHashFingerprint64", "FarmHashFingerprint128", "SuperFastHash", "IntHash64", "XXH3_128"}) {
    registry.Refuse(fmt::format("Digest::{}", name),
                    "Digest::XXH3, Digest::MurMurHash and Digest::Sha256 give the same values as in YDB.");
  }
}

}  // namespace freshet::expr
