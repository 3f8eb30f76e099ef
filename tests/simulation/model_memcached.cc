#include "tests/simulation/model_memcached.h"

namespace ketamux::simulation {
namespace {

bool is_classic_store(std::string_view verb) {
  return verb == "set" || verb == "add" || verb == "replace" || verb == "append" || verb == "prepend" || verb == "cas";
}

}  // namespace

ModelMemcached::ModelMemcached(World& world, ItemStore::Watcher& watcher, const Personality& personality, Duration age,
                               size_t pid)
    : world_(world), personality_(personality), items_(world, watcher, personality, age), pid_(pid) {}

std::optional<size_t> ModelMemcached::body_size(std::string_view line, Words words) const {
  require(!words.empty(), "a backend got an empty line");
  require(line.size() <= personality_.longest_line() || words[0] == "get" || words[0] == "gets",
          "misread: memcached 1.6.{} may close the connection at a long {} line", personality_.release, words[0]);
  if (words[0] == "ms") {
    require(words.size() > 2 && starts_with_digit(words[2]) != personality_.has_first_meta_dialect(),
            "misread: memcached 1.6.{} would run the value of this ms as commands", personality_.release);
    return number_in(starts_with_digit(words[2]) ? words[2] : flag_in(words.subspan(2), 'S').value_or(""));
  }
  if (!is_classic_store(words[0])) return std::nullopt;
  require(words.size() == (words[0] == "cas" ? 6 : 5), "a backend got the bad line '{}'", line);
  return number_in(words[4]);
}

void ModelMemcached::run(Words words, std::string_view body, ByteQueue& reply) {
  const std::string_view verb = words[0];
  if (personality_.md_compares_with_zero()) world_.count(Event::commands_in_old_dialect);
  if (verb == "get" || verb == "gets" || verb == "gat" || verb == "gats") return retrieve(words, reply);
  if (verb.size() == 2 && verb[0] == 'm') return run_meta(words, body, reply);
  if (is_classic_store(verb)) return store_classic(words, body, reply);
  if (verb == "flush_all") return flush_all(words, reply);
  if (verb == "lru_crawler") return dump_keys(words, reply);
  if (verb == "stats" && words.size() == 1) return report_stats(reply);
  if (verb == "stats" && words[1] == "settings") return report_settings(reply);
  if (verb == "version") {
    reply << "VERSION 1.6." << personality_.release << "\r\n";
    return;
  }
  require((verb == "delete" && words.size() == 2) || ((verb == "touch" || verb == "incr") && words.size() == 3),
          "a backend got this {}, which is not modelled", verb);
  Item* const item = items_.find(words[1]);
  if (item == nullptr) {
    reply << "NOT_FOUND\r\n";
  } else if (verb == "delete") {
    items_.erase(words[1]);
    reply << "DELETED\r\n";
  } else if (verb == "touch") {
    item->expires = items_.expiry_for(number_in<int64_t>(words[2]));
    reply << "TOUCHED\r\n";
  } else if (const auto number = increment(words[1], *item, number_in(words[2]))) {
    reply << *number << "\r\n";
  } else {
    reply << kNotANumber;
  }
}

void ModelMemcached::retrieve(Words words, ByteQueue& reply) {
  const bool touches = words[0][1] == 'a';
  for (const std::string_view key : words.subspan(touches ? 2 : 1)) {
    Item* const item = items_.find(key);
    if (item == nullptr) continue;
    if (touches) item->expires = items_.expiry_for(number_in<int64_t>(words[1]));
    reply << "VALUE " << key << " " << item->flags << " " << item->value.size();
    if (words[0].back() == 's') reply << " " << item->cas;
    reply << "\r\n" << item->value << "\r\n";
    items_.note_read(key, *item);
  }
  reply << "END\r\n";
}

void ModelMemcached::store_classic(Words words, std::string_view body, ByteQueue& reply) {
  constexpr auto kReplies =
      std::to_array<std::string_view>({"STORED\r\n", "NOT_STORED\r\n", "EXISTS\r\n", "NOT_FOUND\r\n", kNoRoom});
  const Outcome outcome =
      store(words[0], words[1],
            {std::string(body), number_in<uint32_t>(words[2]), items_.expiry_for(number_in<int64_t>(words[3]))},
            words[0] == "cas" ? std::optional(number_in(words[5])) : std::nullopt);
  if (outcome == Outcome::no_room && words[0] == "set") items_.erase(words[1]);
  reply << kReplies[static_cast<size_t>(outcome)];
}

ModelMemcached::Outcome ModelMemcached::store(std::string_view verb, std::string_view key, Item item,
                                              std::optional<uint64_t> token) {
  if (!items_.has_room_for(item.value.size())) {
    world_.count(Event::stores_without_room);
    // A full server that is left without the item has as good as evicted it.
    if (verb == "set" || verb == "cas") items_.watcher().on_evicted(key);
    return Outcome::no_room;
  }
  const Item* const old = items_.find(key);
  if (verb == "cas" && old == nullptr) return Outcome::not_found;
  if (verb != "set" && (old != nullptr) == (verb == "add")) return Outcome::not_stored;
  if (token && !personality_.has_cas) items_.watcher().on_renumbered(key);  // no token fits there
  if (token && old != nullptr && (!personality_.has_cas || old->cas != *token)) return Outcome::exists;
  if (verb == "append" && item.value.empty()) {
    world_.count(Event::renewals);
    items_.watcher().on_renumbered(key);
  }
  items_.watcher().on_stored(key, item.value);
  // A client's value starts with a number.
  if (verb == "add" && !starts_with_digit(item.value)) world_.count(Event::placeholders);
  if (verb == "append") item = {old->value + item.value, old->flags, old->expires};
  if (verb == "prepend") item = {item.value + old->value, old->flags, old->expires};
  items_.put(key, std::move(item));
  return Outcome::stored;
}

// Unlike memcached, it keeps the text after the number, by which a value is known.
std::optional<uint64_t> ModelMemcached::increment(std::string_view key, Item& item, uint64_t amount) {
  const std::string_view digits = std::string_view(item.value).substr(0, item.value.find(' '));
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  const uint64_t number = number_in(digits) + amount;
  const std::string result = std::to_string(number);
  // A longer number takes a new item.
  if (result.size() > digits.size()) item.is_stale = item.is_being_recached = false;
  item.value.replace(0, digits.size(), result);
  items_.renumber(key, item);
  return number;
}

void ModelMemcached::flush_all(Words words, ByteQueue& reply) {
  require(words.size() == 1 || words[1] == "0", "a backend got a delayed flush_all, which is not modelled");
  if (personality_.allows_flush) items_.clear();
  reply << (personality_.allows_flush ? "OK\r\n" : "CLIENT_ERROR flush_all not allowed\r\n");
}

// Clients' keys need no encoding.
void ModelMemcached::dump_keys(Words words, ByteQueue& reply) {
  require(words.size() == 3 && words[1] == "metadump" && words[2] == "hash",
          "a backend got an lru_crawler that is not modelled");
  if (personality_.is_proxy) return reply.append("ERROR\r\n");
  if (!personality_.lists_keys) return reply.append("ERROR metadump not allowed\r\n");
  if (world_.one_in(6)) return reply.append("BUSY currently processing crawler request\r\n");
  world_.count(Event::key_dumps);
  if (personality_.release >= 45) reply << "OK\r\n";
  for (const std::string& key : items_.keys()) {
    if (const Item* const item = items_.find(key))
      reply << "key=" << key << " exp=-1 la=0 cas=" << item->cas << " fetch=no cls=1 size=" << item->value.size() + 64
            << "\n";
  }
  reply << "END\r\n";
}

// A proxy reports on its own cache, which is empty.
void ModelMemcached::report_stats(ByteQueue& reply) const {
  const auto stat = [&](std::string_view name, size_t value) { reply << "STAT " << name << " " << value << "\r\n"; };
  const ItemStore::Counters& counters = items_.counters();
  world_.count(Event::stats_readings);
  stat("pid", pid_);
  stat("uptime", items_.uptime());
  stat("time", items_.date());
  reply << "STAT version 1.6." << personality_.release << "\r\n";
  if (personality_.is_proxy) stat("proxy_conn_requests", bytes_read_ / 20);
  if (personality_.has_extstore) stat("recache_from_extstore", counters.recaches);
  stat("bytes_read", bytes_read_);
  stat("slab_reassign_rescues", counters.rescues);
  stat("slab_reassign_running", counters.is_moving_slab ? 1 : 0);
  stat("slabs_moved", counters.slabs_moved);
  if (personality_.has_extstore) stat("extstore_limit_maxbytes", size_t{1} << 30);
  stat("curr_items", personality_.is_proxy ? 0 : items_.size());
  stat("evictions", personality_.is_proxy ? 0 : counters.evictions);
  reply << "END\r\n";
}

// A server that was built with extstore shows its settings even when it is not in use.
void ModelMemcached::report_settings(ByteQueue& reply) const {
  reply << "STAT evictions " << (personality_.evicts ? "on" : "off") << "\r\n";
  reply << "STAT cas_enabled " << (personality_.has_cas ? "yes" : "no") << "\r\n";
  reply << "STAT flush_enabled " << (personality_.allows_flush ? "yes" : "no") << "\r\n";
  reply << "STAT ext_recache_rate 2000\r\nEND\r\n";
}

}  // namespace ketamux::simulation
