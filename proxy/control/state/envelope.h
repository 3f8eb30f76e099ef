// The form of everything that is stored, on disk and in etcd: the line "ketamux KIND FORMAT SIZE", and then a document
// of SIZE bytes of CBOR, packed by zlib, whose checksum shows damage.
//
// A later release may add fields, which earlier ones ignore. Any other change takes a new format number.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "proxy/control/state/format.h"

namespace ketamux::state {

using Json = nlohmann::json;

// Writes a document piece by piece, so that one with many keys is never in memory unpacked.
class DocumentWriter {
 public:
  explicit DocumentWriter(std::function<void(std::string_view)> take) : take_(std::move(take)) {}

  // A value, or the name of the next one in a map.
  void add(const Json& value);
  void add_entries(const Json& map);
  void add_list(std::string_view name, const std::vector<std::string>& texts);
  void open_map() { take_("\xbf"); }
  void open_list() { take_("\x9f"); }
  void close() { take_("\xff"); }

 private:
  std::function<void(std::string_view)> take_;
};

// It calls `write` twice, first to learn the size.
std::string seal_pieces(std::string_view kind, const std::function<void(DocumentWriter&)>& write);
std::string seal(std::string_view kind, const Json& document);
// Throws Unreadable.
Json unseal(std::string_view kind, std::string_view bytes);

// Gives `read` the document, and turns any complaint about its shape into Unreadable.
auto read_sealed(std::string_view kind, std::string_view bytes, const auto& read) {
  try {
    return read(unseal(kind, bytes));
  } catch (const Json::exception&) {
    throw Unreadable("it is damaged");
  } catch (const std::logic_error&) {
    throw Unreadable("it is damaged");
  }
}

uint64_t hash_of(const Json& document);

}  // namespace ketamux::state
