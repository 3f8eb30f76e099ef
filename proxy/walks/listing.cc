#include "proxy/walks/listing.h"

#include <fmt/core.h>

#include "proxy/backend/key_dump.h"
#include "proxy/pool/inspection.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::walks {
namespace {

using namespace std::chrono_literals;
using pool::ServerId;
using pool::Trust;

constexpr size_t kListedAtOnce = 128;
constexpr auto kLongestBusy = 30s;
constexpr auto kBetweenTries = 100ms;

std::string cannot_list(const pool::ServerView& server, std::string_view cause) {
  return fmt::format("cannot list the keys of backend {}: {}", server.name, cause);
}

// Empties the lines that this server is not to give.
class ChoiceJob final : public Job {
 public:
  ChoiceJob(std::shared_ptr<const pool::PoolView> its_view, ServerId its_server, std::vector<std::string> its_lines)
      : view(std::move(its_view)), server(its_server), lines(std::move(its_lines)) {}

  [[nodiscard]] size_t size() const override { return lines.size(); }
  base::Task<> run(const Workplace& place, size_t index) override;

  std::shared_ptr<const pool::PoolView> view;
  ServerId server;
  std::vector<std::string> lines;
  std::string error;
};

// A listing is no use of an item.
backend::Call peek_at(pool::KeyPlaces& places, const pool::Place& place) {
  if (!places.may_hold_placeholder(place) || !places.answers_meta(place))
    return look_at(places, place, places.may_hold_placeholder(place));
  backend::Call look = places.housekeep(place, protocol::peek_command, true);
  look.limit_value_to(sizeof(protocol::PlaceholderBody));
  return look;
}

// The CAS of its item, if it has one that can be believed.
base::Task<std::optional<uint64_t>> find_item(pool::KeyPlaces& places, const pool::Place& place, std::string& error) {
  Trust trust = places.trust(place);
  if (trust == Trust::stale || trust == Trust::leftover) co_return std::nullopt;
  const backend::Call look = peek_at(places, place);
  co_await look.wait();
  if (!look->has_run() || look->is_error()) error = cannot_list(places.server(place), meaning_of(look->cause()).reason);
  if (!look->has_run() || look->is_error() || look->is_miss() || is_placeholder(look->reply, places.key()))
    co_return std::nullopt;
  return_recache_token(places, place, look->reply);
  if (trust == Trust::by_cas) trust = co_await settle_trust(places, place, look->reply.cas());
  // It may be believed again in a moment.
  if (trust == Trust::in_doubt) error = cannot_list(places.server(place), meaning_of(Failure::in_doubt).reason);
  co_return trust == Trust::whole ? std::optional(look->reply.cas()) : std::nullopt;
}

base::Task<> choose(pool::ViewKeeper& keeper, ChoiceJob& job, std::string& line) {
  const pool::PoolView& view = *keeper.current()->pool;
  if (view.standing->has_disputes || (&view != job.view.get() && !has_same_places(*job.view, view))) {
    job.error = "the ring has changed meanwhile; try again";
    co_return;
  }
  const std::string dumped = std::exchange(line, "");
  const protocol::DumpLine item(dumped);
  const std::optional<conf::Leases>& leases = keeper.current()->settings.leases;
  pool::KeyPlaces places(
      keeper, HashedKey(item.key()), keeper.worker().thread.loop.now(), false,
      leases && conf::has_prefix(item.key(), leases->prefixes) ? Placeholders::expected : Placeholders::unexpected);
  for (const pool::Place& place : places.all()) {
    const std::optional<uint64_t> cas = co_await find_item(places, place, job.error);
    if (const std::string_view digits = item.field(" cas="); cas && place.server == job.server) {
      line = dumped;
      if (!digits.empty())
        line.replace(digits.data() - dumped.data(), digits.size(),
                     std::to_string(protocol::shifted(*cas, place.cas_offset)));
    }
    if (cas || place.server == job.server) co_return;
  }
}

base::Task<> ChoiceJob::run(const Workplace& place, size_t index) { return choose(place.keeper, *this, lines[index]); }

}  // namespace

Listing::Listing(net::ThreadContext& thread, std::shared_ptr<const pool::Snapshot> snapshot, std::vector<Part> parts,
                 Filter filter)
    : thread_(thread), snapshot_(std::move(snapshot)), parts_(std::move(parts)), filter_(std::move(filter)) {
  for (const Part& part : parts_) check(part.pool);
}

Listing::~Listing() {
  for (const Part& part : parts_) --snapshot_->pools[part.pool]->listings;
}

// The items of a server that is out, or contested, are found again later. So to leave them out would be no whole list.
void Listing::check(size_t pool) {
  const pool::PoolView& view = *snapshot_->view.pools[pool];
  if (view.standing->has_disputes) error_ = "some keys are contested, so they cannot be listed; try again";
  for (const auto& [id, server] : view.servers) {
    const bool is_out = !server.is_up || !server.endpoint;
    const bool is_member = std::ranges::count(view.placement.servers, id) != 0;
    if (is_out && ((is_member && server.state != pool::State::drained) || has_lost_rank(view, id)))
      error_ = cannot_list(server, "it is down");
  }
  if (++snapshot_->pools[pool]->listings > kMost)
    error_ = fmt::format("{} listings are under way already; try again", kMost);
}

bool Listing::choose_server() {
  for (; part_ < parts_.size(); ++part_) {
    for (const ServerId id : serving(*view())) {
      if (listed_.insert(server_ = id).second) return true;
    }
  }
  return false;
}

base::Task<std::vector<std::string>> Listing::next() {
  std::vector<std::string> lines;
  while (lines.empty() && error_.empty()) {
    for (std::optional<std::string_view> line; lines.size() < kListedAtOnce && (line = lines_.next());)
      lines.emplace_back(*line);
    if (!lines_.error().empty()) {
      error_ = cannot_list(view()->servers.at(server_), lines_.error());
    } else if (!lines.empty()) {
      lines = co_await choose_among(std::move(lines));
    } else if (choose_server()) {
      co_await note_keys();
    } else {
      break;
    }
  }
  if (!error_.empty()) lines.clear();
  co_return lines;
}

base::Task<> Listing::note_keys() {
  const pool::PoolView& pool = *view();
  const pool::ServerView& server = pool.servers.at(server_);
  const auto note = [&](const protocol::DumpLine& line) {
    const std::string_view key = line.key();
    const bool is_reached = !parts_[part_].is_routed_only || snapshot_->view.config->prefix_for(this->pool(), key);
    if (protocol::is_own_item(key) || !is_reached || !filter_(line)) return;
    if (std::ranges::count(places_of(pool, key).all, server_, &pool::Place::server) != 0) lines_.add(line.text());
  };
  if (server.is_proxy) {
    error_ = cannot_list(server, "it is a proxy");
    co_return;
  }
  using Kind = backend::KeyDump::Outcome::Kind;
  for (const net::Time deadline = thread_.loop.now() + kLongestBusy;;) {
    lines_ = {};
    backend::KeyDump dump(thread_, server.version, note);
    auto reading =
        dump.run(*server.endpoint, backend::Credentials::of(settings().access, server.address, server.host_name),
                 std::max<net::Duration>(patience_of(settings()), kLongestBusy));
    const backend::KeyDump::Outcome outcome = co_await reading;
    if (outcome.kind == Kind::whole) co_return;
    if (outcome.kind != Kind::busy || thread_.loop.now() >= deadline) {
      error_ = cannot_list(server, outcome.cause);
      co_return;
    }
    net::Alarm next_try(thread_.loop, kBetweenTries);
    co_await next_try.wait();
  }
}

base::Task<std::vector<std::string>> Listing::choose_among(std::vector<std::string> lines) {
  const auto job = std::make_shared<ChoiceJob>(view(), server_, std::move(lines));
  JobSender sender(thread_, snapshot_->pools[pool()]);
  const bool has_ended = co_await sender.run(job, patience_of(settings()));
  error_ = has_ended ? job->error : "the pool has stopped answering";
  if (!has_ended) co_return std::vector<std::string>();
  std::erase(job->lines, "");
  co_return std::move(job->lines);
}

}  // namespace ketamux::walks
