// The binary protocol's packets and opcodes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

constexpr char kRequestMagic = '\x80';
constexpr size_t kHeaderBytes = 24;

// clang-format off
enum class Action : uint8_t {
  unknown, get, gat, touch, set, add, replace, append, prepend, del, incr, decr, flush, noop, version, stat, quit,
  list_mechanisms, authenticate
};
// clang-format on

struct Operation {
  Action action = Action::unknown;
  bool is_quiet = false;  // says nothing of a miss if it is a lookup, and else nothing of success
  bool returns_key = false;
};

// By opcode.
// clang-format off
constexpr auto kOperations = std::to_array<Operation>({
    {Action::get}, {Action::set}, {Action::add}, {Action::replace},
    {Action::del}, {Action::incr}, {Action::decr}, {Action::quit},
    {Action::flush}, {Action::get, true}, {Action::noop}, {Action::version},
    {Action::get, false, true}, {Action::get, true, true}, {Action::append}, {Action::prepend},
    {Action::stat}, {Action::set, true}, {Action::add, true}, {Action::replace, true},
    {Action::del, true}, {Action::incr, true}, {Action::decr, true}, {Action::quit, true},
    {Action::flush, true}, {Action::append, true}, {Action::prepend, true}, {Action::unknown},
    {Action::touch}, {Action::gat}, {Action::gat, true}, {Action::unknown},
    {Action::list_mechanisms}, {Action::authenticate}, {Action::authenticate}, {Action::gat, false, true},
    {Action::gat, true, true},
});
// clang-format on

constexpr Operation operation_of(BinaryTag tag) {
  return tag.opcode < kOperations.size() ? kOperations[tag.opcode] : Operation();
}

enum class BinaryStatus : uint8_t {
  success,
  not_found,
  exists,
  too_large,
  invalid,
  not_stored,
  non_numeric,
  refused = 0x20,
  unknown_command = 0x81,
  out_of_memory = 0x82,
  temporary_failure = 0x86,
};

// As on the wire, so its numbers are big-endian.
struct Header {
  char magic;
  uint8_t opcode;
  uint16_t key_bytes;
  uint8_t extras_bytes;
  uint8_t data_type;
  uint16_t status;
  uint32_t body_bytes;
  uint32_t opaque;
  uint64_t cas;
};
static_assert(sizeof(Header) == kHeaderBytes);

template <typename Plain>
std::string_view bytes_of(const Plain& plain) {
  return {reinterpret_cast<const char*>(&plain), sizeof plain};
}

}  // namespace ketamux::protocol
