// Synthetic traffic in the shape of a production cluster: its sizes, commands, skew and miss ratio, in text.
//
// No command changes what a key holds, but for the counters, so every reply is known in advance but for its numbers.
// A miss or a delete names a key that is never stored, a cas has a wrong token, and a prepend is empty.
#pragma once

#include <array>

#include "tests/bench/workload.h"
#include "tests/bench/zipf.h"

namespace bench {

enum class Command : uint8_t { get, gets, set, add, cas, prepend, remove, incr };
inline constexpr std::array<std::string_view, 8> kCommandNames{"get", "gets",    "set",    "add",
                                                               "cas", "prepend", "delete", "incr"};

struct Shape {
  size_t key_bytes, value_bytes;
  uint32_t keyspace;
  double zipf_exponent, miss_ratio;
  std::vector<Command> mix;  // each as often as its share
};

class ShapedWorkload {
  enum class Kind : char { item = 'i', absent = 'a', counter = 'c' };
  struct Request {
    Command command;
    Kind kind;
    uint32_t number;
  };

 public:
  struct Batch {
    std::vector<Request> requests;
    size_t answered = 0, checked_bytes = 0;
  };

  ShapedWorkload(Shape shape, int depth)
      : shape_(std::move(shape)),
        depth_(depth),
        zipf_(shape_.keyspace, shape_.zipf_exponent),
        key_(std::string(kPrefix).append(shape_.key_bytes - kPrefix.size(), '0')),
        size_(std::to_string(shape_.value_bytes)),
        letters_(shape_.keyspace + shape_.value_bytes, ' ') {
    for (char& letter : letters_) letter = static_cast<char>('a' + random_() % 26);
  }

  size_t reads = 0;  // of keys

  size_t keys_to_store() const { return shape_.keyspace * (std::ranges::count(shape_.mix, Command::incr) > 0 ? 2 : 1); }

  void add_store(size_t index, Batch& batch, std::string& out) {
    const Kind kind = index < shape_.keyspace ? Kind::item : Kind::counter;
    add({Command::set, kind, static_cast<uint32_t>(index % shape_.keyspace)}, batch, out);
  }

  void compose(Batch& batch, std::string& out) {
    batch.requests.clear();
    batch.answered = batch.checked_bytes = 0;
    for (int i = 0; i < depth_; ++i) add(draw(), batch, out);
  }

  Verdict judge(Batch& batch, std::string_view in) {
    Reader reader{in.substr(batch.checked_bytes)};
    for (; batch.answered < batch.requests.size(); ++batch.answered) {
      if (!take_reply(batch.requests[batch.answered], reader)) return reader.failure;
      batch.checked_bytes = in.size() - reader.rest.size();
    }
    return reader.rest.empty() ? Verdict::right : Verdict::wrong;
  }

 private:
  static constexpr std::string_view kPrefix = "bench:";
  static constexpr size_t kDigits = 8;
  static constexpr uint32_t kAbsentKeys = 100'000'000;

  struct Reader {
    std::string_view rest;
    Verdict failure = Verdict::incomplete;

    bool take(std::string_view expected) {
      if (!rest.starts_with(expected)) {
        if (!expected.starts_with(rest)) failure = Verdict::wrong;
        return false;
      }
      rest.remove_prefix(expected.size());
      return true;
    }
    bool take_number() {
      const size_t digits = std::ranges::find_if(rest, [](char c) { return c < '0' || c > '9'; }) - rest.begin();
      if (digits == 0 && !rest.empty()) failure = Verdict::wrong;
      rest.remove_prefix(digits);
      return digits > 0;
    }
  };

  Request draw() {
    const uint64_t bits = random_();
    const Command command = shape_.mix[(bits >> 32) * shape_.mix.size() >> 32];
    const bool is_read = command == Command::get || command == Command::gets;
    if (is_read) ++reads;
    if (command == Command::remove || (is_read && static_cast<uint32_t>(bits) < shape_.miss_ratio * UINT32_MAX)) {
      return {command, Kind::absent, static_cast<uint32_t>(random_() % kAbsentKeys)};
    }
    return {command, command == Command::incr ? Kind::counter : Kind::item, zipf_.rank(random_())};
  }

  // Good until the next call.
  std::string_view key_of(const Request& request) {
    key_[kPrefix.size()] = static_cast<char>(request.kind);
    uint32_t number = request.number;
    for (size_t i = 1; i <= kDigits; ++i, number /= 10) key_[key_.size() - i] = static_cast<char>('0' + number % 10);
    return key_;
  }

  // Values overlap in one text, so that they differ and yet stay in the processor's cache.
  std::string_view value_of(const Request& request) const {
    return std::string_view(letters_).substr(request.number, shape_.value_bytes);
  }

  void add(const Request& request, Batch& batch, std::string& out) {
    batch.requests.push_back(request);
    const Command command = request.command;
    out.append(kCommandNames[static_cast<size_t>(command)]).append(" ").append(key_of(request));
    if (request.kind == Kind::counter) {
      out += command == Command::incr ? " 1" : " 0 0 1\r\n0";
    } else if (command == Command::prepend) {
      out += " 0 0 0\r\n";
    } else if (command == Command::set || command == Command::add || command == Command::cas) {
      out.append(" 0 0 ").append(size_).append(command == Command::cas ? " 999999999999\r\n" : "\r\n");
      out += value_of(request);
    }
    out += "\r\n";
  }

  bool take_reply(const Request& request, Reader& in) {
    switch (request.command) {
      case Command::get:
      case Command::gets: return (request.kind == Kind::absent || take_hit(request, in)) && in.take("END\r\n");
      case Command::add: return in.take("NOT_STORED\r\n");
      case Command::cas: return in.take("EXISTS\r\n");
      case Command::remove: return in.take("NOT_FOUND\r\n");
      case Command::incr: return in.take_number() && in.take("\r\n");
      default: return in.take("STORED\r\n");
    }
  }

  bool take_hit(const Request& request, Reader& in) {
    return in.take("VALUE ") && in.take(key_of(request)) && in.take(" 0 ") && in.take(size_) &&
           (request.command == Command::get || (in.take(" ") && in.take_number())) && in.take("\r\n") &&
           in.take(value_of(request)) && in.take("\r\n");
  }

  Shape shape_;
  int depth_;
  Zipf zipf_;
  std::mt19937_64 random_{1};
  std::string key_, size_, letters_;
};

}  // namespace bench
