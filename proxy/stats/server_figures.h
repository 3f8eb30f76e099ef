// What a memcached says of itself in its `stats`.
#pragma once

#include <mutex>

#include "proxy/protocol/stats_reply.h"
#include "proxy/stats/request_record.h"

namespace ketamux::stats {

struct ServerField {
  enum Use : uint8_t { shown = 1, summed = 2 };  // for each backend on the admin port; in the proxy's own `stats`

  Description description;
  unsigned uses = summed;
};

// The summed ones are those that memcached_exporter and libmemcached read, and that the proxy has no figure for.
constexpr auto kServerFields = std::to_array<ServerField>({
    {{"bytes", "Memory that its items take", true}, ServerField::shown | ServerField::summed},
    {{"limit_maxbytes", "Memory that its items may take", true}, ServerField::shown | ServerField::summed},
    {{"curr_items", "Items that it holds", true}, ServerField::shown | ServerField::summed},
    {{"evictions", "Items that it has dropped for room"}, ServerField::shown | ServerField::summed},
    {{"curr_connections", "Its connections, from all of its clients", true}, ServerField::shown},
    {{"max_connections", "Connections that it allows", true}, ServerField::shown},
    {{"uptime", "Seconds since it started", true}, ServerField::shown},
    {{"cmd_flush"}, 0},
    {{"connection_structures", "", true}},
    {{"total_items"}},
    {{"reclaimed"}},
    {{"expired_unfetched"}},
    {{"evicted_unfetched"}},
    {{"get_expired"}},
    {{"get_flushed"}},
    {{"cmd_touch"}},
    {{"delete_hits"}},
    {{"delete_misses"}},
    {{"incr_hits"}},
    {{"incr_misses"}},
    {{"decr_hits"}},
    {{"decr_misses"}},
    {{"cas_hits"}},
    {{"cas_misses"}},
    {{"cas_badval"}},
    {{"touch_hits"}},
    {{"touch_misses"}},
    {{"store_no_memory"}},
    {{"conn_yields"}},
    {{"listen_disabled_num"}},
    {{"direct_reclaims"}},
    {{"lru_crawler_starts"}},
    {{"crawler_items_checked"}},
    {{"crawler_reclaimed"}},
    {{"moves_to_cold"}},
    {{"moves_to_warm"}},
    {{"moves_within_lru"}},
});

struct ServerFigures {
  std::array<uint64_t, kServerFields.size()> values{};
  Time read_at;
  protocol::ServerProcess process;

  [[nodiscard]] uint64_t of(std::string_view name) const {
    const auto name_of_field = [](const ServerField& field) { return field.description.name; };
    return values.at(std::ranges::find(kServerFields, name, name_of_field) - kServerFields.begin());
  }
};

// When a server last lost items in each way, as far as its figures show.
struct Losses {
  // It happened between these.
  struct Span {
    Time after;
    Time before;
  };

  std::optional<Span> start;
  std::optional<Span> flush;
  std::optional<Span> eviction;
};

// The control thread writes it, and any thread reads it.
class LatestServerFigures {
 public:
  void set(const ServerFigures& figures) {
    const std::lock_guard lock(mutex_);
    note_losses(figures);
    figures_ = figures;
  }
  [[nodiscard]] Losses losses() const {
    const std::lock_guard lock(mutex_);
    return losses_;
  }
  [[nodiscard]] std::optional<ServerFigures> get() const {
    const std::lock_guard lock(mutex_);
    return figures_;
  }

 private:
  void note_losses(const ServerFigures& figures) {
    const auto uptime = std::chrono::seconds(std::min<uint64_t>(figures.of("uptime"), INT32_MAX));
    const bool is_new = !figures_ || figures.process != figures_->process;
    const Losses::Span span{is_new ? figures.read_at - uptime : figures_->read_at, figures.read_at};
    if (is_new) losses_ = {.start = span};
    // `stats reset` lowers a counter.
    const auto has_risen = [&](std::string_view name) {
      return figures.of(name) != 0 && (is_new || figures.of(name) != figures_->of(name));
    };
    if (has_risen("cmd_flush")) losses_.flush = span;
    if (has_risen("evictions")) losses_.eviction = span;
  }

  mutable std::mutex mutex_;
  Losses losses_;
  std::optional<ServerFigures> figures_;
};

}  // namespace ketamux::stats
