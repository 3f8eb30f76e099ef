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

void DocumentWriter::add(const Json& value) { take_(cbor_of(value)); }

void DocumentWriter::add_entries(const Json& map) {
  for (const auto& entry : map.items()) {
    add(entry.key());
    add(entry.value());
  }
}

void DocumentWriter::add_list(std::string_view name, const std::vector<std::string>& texts) {
  add(name);
  open_list();
  for (const std::string& text : texts) add(text);
  close();
}

std::string seal_pieces(std::string_view kind, const std::function<void(DocumentWriter&)>& write) {
  size_t size = 0;
  DocumentWriter counter([&size](std::string_view piece) { size += piece.size(); });
  write(counter);
  std::string sealed = fmt::format("ketamux {} {} {}\n", kind, kFormat, size);
  sealed.reserve(sealed.size() + compressBound(size));  // what is not used of it is never resident

  z_stream stream{};
  if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK) throw std::bad_alloc();
  const auto pack = [&](std::string_view piece, int flush) {
    std::array<char, 4096> packed;
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
    stream.avail_in = static_cast<uInt>(piece.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(packed.data());
      stream.avail_out = packed.size();
      deflate(&stream, flush);
      sealed.append(packed.data(), packed.size() - stream.avail_out);
    } while (stream.avail_out == 0);
  };
  DocumentWriter packer([&pack](std::string_view piece) { pack(piece, Z_NO_FLUSH); });
  write(packer);
  pack("", Z_FINISH);
  deflateEnd(&stream);
  return sealed;
}

std::string seal(std::string_view kind, const Json& document) {
  return seal_pieces(kind, [&document](DocumentWriter& writer) { writer.add(document); });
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
