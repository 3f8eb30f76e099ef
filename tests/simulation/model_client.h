// A client that pipelines commands, and checks that each gets its own reply, once and in order.
#pragma once

#include <unordered_map>

#include "tests/simulation/ledger.h"
#include "tests/simulation/peer.h"
#include "tests/simulation/verbs.h"
#include "tests/simulation/words.h"

namespace ketamux::simulation {

using Keys = std::vector<Key*>;

// What clients may assume of the servers, and so of the proxy's answers.
struct Expectations {
  enum class Flushes : uint8_t { allowed, refused_by_some, refused_by_all };

  Flushes flushes = Flushes::allowed;
  bool has_several_proxies = false;  // a write that fails then hides nothing
  bool has_old_dialects = false;
  bool sets_must_succeed = false;
  bool hides_read_errors = false;  // as misses
};

struct Details {
  size_t padding = 0;
  bool silent = false;
  std::optional<int> lifetime;  // else every second key has none, and the rest a long one
};

class ModelClient final : public Peer {
 public:
  ModelClient(World& world, Ledger& ledger, const Expectations& expectations, size_t number, size_t machine,
              std::unique_ptr<net::Socket> socket)
      : Peer(std::move(socket)),
        world_(world),
        ledger_(ledger),
        expectations_(expectations),
        number_(number),
        machine_(machine) {}

  // Each queues one command, which leaves with end_batch() or sooner. act() draws one, on some of `keys`.
  void act(const Keys& keys, size_t most_padding);
  void store(Verb verb, Key& key, const Details& details = {});
  void command(Verb verb, Key& key, const Details& details = {});
  void retrieve(Verb verb, const Keys& keys, const Details& details = {});
  // Any of those three, or flush_all().
  void send(Verb verb, Key& key, const Details& details = {});
  void flush_all();
  // Ends with a command that is answered, so that every noreply before it is known to be over.
  void end_batch();
  // Closes the connection without waiting for its replies.
  void leave();

  [[nodiscard]] size_t number() const { return number_; }
  [[nodiscard]] size_t awaited() const { return awaited_.size(); }
  [[nodiscard]] size_t hits() const { return hits_; }

 private:
  struct Token {
    uint64_t cas;
    const Operation* read;
  };
  struct Awaited {
    Verb verb;
    size_t operations;  // of those in operations_
    bool silent = false;
    size_t passed = 0;  // of those, by the hits so far
  };

  Operation& begin(Verb verb, Key& key, const Details& details);
  [[nodiscard]] int64_t exptime_of(const Operation& operation) const;
  void end_line(bool silent);

  // In model_client_replies.cc.
  void on_input() override;
  void on_end() override { fail("the proxy closed a client"); }
  void take_value(std::string_view value);
  void take_ending(std::string_view line, std::string_view value);
  void take_error(std::string_view line);
  [[nodiscard]] Result result_of_miss(size_t index) const;
  void take_success(Operation& operation, std::string_view value);
  void check_meta_flags(const Operation& operation) const;
  void see(Operation& reader, std::string_view value, std::string_view flags);
  void see_number(Operation& finder, uint64_t number);
  [[noreturn]] void fail_about(const Operation& operation, std::string_view fault) const;
  void end_command(Result result);

  // A value's client flags follow from its origin, so that a copy's can be checked.
  static uint32_t flags_for(size_t origin) { return origin % 3 == 0 ? 0 : static_cast<uint32_t>(origin); }

  World& world_;
  Ledger& ledger_;
  const Expectations& expectations_;
  size_t number_;
  size_t machine_;
  std::deque<Awaited> awaited_;
  std::deque<Operation*> operations_;
  std::unordered_map<const Key*, Token> tokens_;
  Key* last_token_read_ = nullptr;
  std::vector<std::string_view> words_;  // of the reply in hand
  size_t hits_ = 0;
};

}  // namespace ketamux::simulation
