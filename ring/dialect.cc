#include "ring/dialect.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace ketamux::ring {

std::span<const Dialect> dialects() {
  using Label = Dialect::Label;
  using Order = Dialect::Order;
  using Points = Dialect::Points;
  constexpr Method ketama = Method::ketama;
  constexpr Method rendezvous = Method::rendezvous;
  constexpr Method modula = Method::modula;
  // libmemcached's hashes, which twemproxy has too.
  const auto legacy = [](Hash usual, std::initializer_list<Hash> more = {}) {
    std::vector hashes{Hash::one_at_a_time, Hash::md5,      Hash::crc32, Hash::fnv1_64, Hash::fnv1a_64,
                       Hash::fnv1_32,       Hash::fnv1a_32, Hash::hsieh, Hash::murmur,  Hash::jenkins};
    std::iter_swap(hashes.begin(), std::ranges::find(hashes, usual));
    std::ranges::copy(more, std::back_inserter(hashes));
    return hashes;
  };
  // clang-format off
  static const std::vector<Dialect> all{
      {"native", Label::as_written, Order::by_label, Points::native, {ketama, rendezvous, modula}, {Hash::xxh3}},
      {"twemproxy", Label::without_default_port, Order::by_label_length, Points::md5_stepwise, {ketama, modula},
       legacy(Hash::fnv1a_64, {Hash::crc16, Hash::crc32a}), ":"},
      {"libmemcached", Label::without_default_port, Order::first_listed, Points::key_hash, {ketama, modula},
       legacy(Hash::one_at_a_time), ":0"},
      {"libmemcached-weighted", Label::without_default_port, Order::first_listed, Points::md5_stepwise, {ketama},
       legacy(Hash::md5), ":0"},
      {"spymemcached", Label::host_and_port, Order::last_listed, Points::md5_spymemcached, {ketama}, {Hash::md5}},
      {"libketama", Label::host_and_port, Order::first_listed, Points::md5_libketama, {ketama}, {Hash::md5}},
      {"dalli", Label::host_and_port, Order::last_listed, Points::sha1, {ketama}, {Hash::crc32a}},
      {"pymemcache", Label::host_and_port, Order::by_label, Points::none, {rendezvous}, {Hash::murmur3_32}},
      {"gomemcache", Label::as_written, Order::first_listed, Points::none, {modula}, {Hash::crc32a}},
      {"mcrouter", Label::as_written, Order::first_listed, Points::none, {Method::furc, modula},
       {Hash::murmur64a, Hash::crc32a}},
  };
  // clang-format on
  return all;
}

std::string Dialect::label_of(const std::string& written, const std::string& host, uint16_t port) const {
  if (label == Label::as_written) return written;
  if (port == 0) return host + std::string(after_path);
  return label == Label::without_default_port && port == 11211 ? host : host + ':' + std::to_string(port);
}

std::vector<size_t> Dialect::sorted(std::span<const Member> members) const {
  std::vector<size_t> indexes(members.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  if (order == Order::last_listed) std::ranges::reverse(indexes);
  if (order == Order::first_listed || order == Order::last_listed) return indexes;
  std::ranges::stable_sort(indexes, {}, [&](size_t index) {
    const std::string_view text = members[index].hashed_name();
    return std::pair(order == Order::by_label_length ? text.size() : 0, text);
  });
  return indexes;
}

}  // namespace ketamux::ring
