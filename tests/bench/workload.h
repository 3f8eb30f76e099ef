// What the load generator sends in each protocol, and the replies that it must get.
//
// A key always holds the same value, so every reply is known in advance.
#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

enum class Protocol : uint8_t { text, meta, binary };

enum class Verdict : uint8_t { incomplete, right, wrong };

struct Exchange {
  std::string request, reply;
};

struct Item {
  Exchange get, set;  // a text get is only its key and its hit, so that several fit in one command
};

inline std::string packet(char magic, char opcode, size_t extras, const std::string& key, const std::string& value) {
  std::string header(24 + extras, '\0');
  header[0] = magic;
  header[1] = opcode;
  header[3] = static_cast<char>(key.size());
  header[4] = static_cast<char>(extras);
  for (int i = 0; i < 4; ++i) header[11 - i] = static_cast<char>((extras + key.size() + value.size()) >> (8 * i));
  return header + key + value;
}

inline Item make_item(Protocol protocol, int index, size_t value_bytes) {
  const std::string number = std::to_string(index);
  const std::string key = "bench:item:" + std::string(9 - number.size(), '0') + number;
  std::string value;
  while (value.size() < value_bytes) value += number + ",";
  value.resize(value_bytes);
  const std::string size = std::to_string(value_bytes);
  const std::string body = "\r\n" + value + "\r\n";
  if (protocol == Protocol::text) {
    return {{" " + key, "VALUE " + key + " 0 " + size + body}, {"set " + key + " 0 0 " + size + body, "STORED\r\n"}};
  }
  if (protocol == Protocol::meta) {
    return {{"mg " + key + " v f\r\n", "VA " + size + " f0" + body},
            {"ms " + key + " " + size + " F0 T0" + body, "HD\r\n"}};
  }
  return {{packet('\x80', 0, 0, key, ""), packet('\x81', 0, 4, "", value)},
          {packet('\x80', 1, 8, key, value), packet('\x81', 1, 0, "", "")}};
}

struct Workload {
  // Commands that are sent together.
  struct Batch {
    std::vector<const std::string*> replies;
    size_t reply_bytes = 0;

    void add(const Exchange& exchange, std::string& out) {
      out += exchange.request;
      replies.push_back(&exchange.reply);
      reply_bytes += exchange.reply.size();
    }
  };

  Protocol protocol;
  std::vector<Item> items;
  int depth, keys_per_get, set_percent;
  size_t reads = 0;  // of keys
  std::minstd_rand random{1};
  Exchange end_of_get{"\r\n", "END\r\n"};

  size_t keys_to_store() const { return items.size(); }
  void add_store(size_t index, Batch& batch, std::string& out) const { batch.add(items[index].set, out); }

  void compose(Batch& batch, std::string& out) {
    batch.replies.clear();
    batch.reply_bytes = 0;
    for (int i = 0; i < depth; ++i) {
      if (static_cast<int>(random() % 100) < set_percent) {
        batch.add(items[random() % items.size()].set, out);
        continue;
      }
      reads += keys_per_get;
      if (protocol == Protocol::text) out += "get";
      for (int key = 0; key < keys_per_get; ++key) batch.add(items[random() % items.size()].get, out);
      if (protocol == Protocol::text) batch.add(end_of_get, out);
    }
  }

  Verdict judge(Batch& batch, std::string_view in) const {
    if (in.size() < batch.reply_bytes) return Verdict::incomplete;
    return is_answered_by(batch, in) ? Verdict::right : Verdict::wrong;
  }

  // Only a binary reply's CAS may differ, and the hits of one text get may come in any order.
  bool is_answered_by(Batch& batch, std::string_view in) const {
    const auto is_next = [&](const std::string* reply) {
      if (protocol != Protocol::binary) return in.starts_with(*reply);
      const std::string_view expected = *reply;
      return in.starts_with(expected.substr(0, 16)) && in.substr(24).starts_with(expected.substr(24));
    };
    if (in.size() != batch.reply_bytes) return false;
    for (auto reply = batch.replies.begin(); reply != batch.replies.end(); ++reply) {
      auto found = reply;
      while (!is_next(*found)) {
        if (!(*found)->starts_with("VALUE") || *++found == &end_of_get.reply) return false;
      }
      std::iter_swap(reply, found);
      in.remove_prefix((*reply)->size());
    }
    return true;
  }
};

}  // namespace bench
