#include "proxy/control/state/envelope.h"

#include <fmt/core.h>
#include <zlib.h>

#include "proxy/protocol/text.h"
#include "ring/xxh3.h"

namespace ketamux::state {
namespace {

// No stream of zlib's unpacks to more than this many times its size.
constexpr size_t kBestRatio = 1032;

std::string cbor_of(const Json& document) {
  std::string bytes;
  Json::to_cbor(document, bytes);
  return bytes;
}

}  // namespace

std::string seal(std::string_view kind, const Json& document) {
  const std::string plain = cbor_of(document);
  std::string sealed = fmt::format("ketamux {} {} {}\n", kind, kFormat, plain.size());
  const size_t start = sealed.size();
  uLongf size = compressBound(plain.size());
  sealed.resize(start + size);
  compress2(reinterpret_cast<Bytef*>(&sealed[start]), &size, reinterpret_cast<const Bytef*>(plain.data()), plain.size(),
            Z_BEST_SPEED);
  sealed.resize(start + size);
  return sealed;
}

Json unseal(std::string_view kind, std::string_view bytes) {
  std::string_view line = bytes.substr(0, bytes.find('\n'));
  const std::string_view packed = bytes.substr(std::min(line.size() + 1, bytes.size()));
  if (protocol::next_token(line) != "ketamux" || protocol::next_token(line) != kind)
    throw Unreadable("it is damaged, or was not written by ketamux");
  const auto format = protocol::parse_digits(protocol::next_token(line));
  if (format > kFormat)
    throw Unreadable(
        fmt::format("a newer release wrote it, in format {}, and this one reads up to {}", *format, kFormat));
  const auto size = protocol::parse_digits(protocol::next_token(line));
  if (!format || !size || *size > packed.size() * kBestRatio) throw Unreadable("it is damaged");

  std::string plain(*size, '\0');
  uLongf unpacked = plain.size();
  if (uncompress(reinterpret_cast<Bytef*>(plain.data()), &unpacked, reinterpret_cast<const Bytef*>(packed.data()),
                 packed.size()) != Z_OK)
    throw Unreadable("it is damaged");
  return Json::from_cbor(plain);
}

uint64_t hash_of(const Json& document) { return ring::xxh3(cbor_of(document)); }

}  // namespace ketamux::state
