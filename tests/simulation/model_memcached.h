// One memcached process, from its start to its end: a command in, its reply out. A command that the real one would
// misread fails the run, and so does one that is not modelled.
#pragma once

#include "tests/simulation/item_store.h"
#include "tests/simulation/words.h"

namespace ketamux::simulation {

class ModelMemcached {
 public:
  ModelMemcached(World& world, ItemStore::Watcher& watcher, const Personality& personality, Duration age, size_t pid);

  // Of the value that follows this line, if one does.
  [[nodiscard]] std::optional<size_t> body_size(std::string_view line, Words words) const;
  void run(Words words, std::string_view body, ByteQueue& reply);
  void count_bytes_read(size_t bytes) { bytes_read_ += bytes; }

  [[nodiscard]] const Personality& personality() const { return personality_; }
  [[nodiscard]] size_t pid() const { return pid_; }
  ItemStore& items() { return items_; }

 private:
  enum class Outcome : uint8_t { stored, not_stored, exists, not_found, no_room };

  void retrieve(Words words, ByteQueue& reply);
  void store_classic(Words words, std::string_view body, ByteQueue& reply);
  Outcome store(std::string_view verb, std::string_view key, Item item, std::optional<uint64_t> token);
  std::optional<uint64_t> increment(std::string_view key, Item& item, uint64_t amount);
  void flush_all(Words words, ByteQueue& reply);
  void dump_keys(Words words, ByteQueue& reply);
  void report_stats(ByteQueue& reply) const;
  void report_settings(ByteQueue& reply) const;

  // In meta_commands.cc.
  void run_meta(Words words, std::string_view body, ByteQueue& reply);
  void meta_get(std::string_view key, Words flags, ByteQueue& reply);
  void meta_set(std::string_view key, Words flags, std::string_view body, ByteQueue& reply);
  void meta_delete(std::string_view key, Words flags, ByteQueue& reply);
  void meta_arithmetic(std::string_view key, Words flags, ByteQueue& reply);
  void meta_debug(std::string_view key, ByteQueue& reply);
  void end_meta_line(std::string_view key, Words flags, const Item* item, ByteQueue& reply,
                     std::string_view last_flags = {}) const;
  [[nodiscard]] std::string_view success_code() const { return personality_.has_first_meta_dialect() ? "OK" : "HD"; }

  static constexpr std::string_view kNoRoom = "SERVER_ERROR out of memory storing object\r\n";
  static constexpr std::string_view kNotANumber = "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n";

  World& world_;
  Personality personality_;
  ItemStore items_;
  size_t pid_;
  size_t bytes_read_ = 0;
};

}  // namespace ketamux::simulation
