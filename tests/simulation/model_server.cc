#include "tests/simulation/model_server.h"

#include "tests/simulation/witness.h"

namespace ketamux::simulation {
namespace {

// The first line, and the start of the next.
std::string first_lines_of(std::string_view reply) {
  const size_t end = reply.find('\r');
  const std::string_view next = reply.substr(end + 2, 8);
  return fmt::format("{} {}", reply.substr(0, end), next.substr(0, next.find('\r')));
}

}  // namespace

void ModelServer::start(const Personality& personality, Duration age) {
  world_.trace("server {} starts: 1.6.{}{}{}{}{}{}", number_, personality.release, personality.has_cas ? "" : " -C",
               personality.evicts ? "" : " -M", personality.allows_flush ? "" : " -F",
               personality.has_extstore ? " with extstore" : "", personality.is_proxy ? " as a proxy" : "");
  for (Connection& connection : connections_) connection.close();
  if (memcached_) {
    fail_until(world_.now());
    witness_.note_restart(number_);
  }
  // In a container each has the same pid. Two that start within one second could not be told apart at all.
  const bool keeps_pid = memcached_ && age == Duration() && memcached_->items().uptime() > 0 && world_.one_in(2);
  const size_t pid = keeps_pid ? memcached_->pid() : 1 + world_.below(4'000'000);
  memcached_ = std::make_shared<ModelMemcached>(world_, static_cast<Watcher&>(*this), personality, age, pid);
  if (personality.renumbers_at_any_time())
    renumbering_until_ = kNever;
  else
    renumbering_until_ = std::min(renumbering_until_, world_.now());
}

Time ModelServer::failing_until(Duration timeout) const {
  const Time held_until = std::min(held_until_, world_.now());
  const Time by_hold = held_until - held_since_ >= timeout ? held_until : Time();
  return std::max(
      {failing_until_, away_until_, frozen_until_, babbles_until_, path_.cut_until, path_.late_until, by_hold});
}

void ModelServer::on_stored(std::string_view key, std::string_view body) { witness_.note_stored(number_, key, body); }
void ModelServer::on_evicted(std::string_view key) { witness_.note_eviction(number_, key); }
void ModelServer::on_renumbered(std::string_view key) { witness_.note_renumbering(number_, key); }

net::Dialed ModelServer::accept(Thread& from, const Path& own_path) {
  if (world_.now() < away_until_) return {nullptr, ECONNREFUSED};
  auto [near, far, is_far_closed] = network_.connect(from, thread_, path_, own_path);
  connections_.emplace_back(*this, std::move(far), own_path);
  if (world_.now() < frozen_until_) freeze(frozen_until_ - world_.now());
  return {std::move(near)};
}

void ModelServer::drop_connections_by(const Path& own_path) {
  for (Connection& connection : connections_) {
    if (&connection.own_path == &own_path) connection.close();
  }
  fail_until(world_.now());
}

bool ModelServer::misbehave(Duration span, Hazards hazards) {
  constexpr auto kFaults =
      std::to_array<std::string_view>({"cut", "cut", "freeze", "babble", "lag", "drop", "drop", "restart", "pressure"});
  const Time end = world_.disturb_until(world_.now() + span);
  const std::string_view fault = world_.one_of(kFaults);
  world_.trace("server {}: {} for {} ms", number_, fault, span / 1ms);
  if (fault == "cut") {
    path_.cut_until = std::max(path_.cut_until, end);
  } else if (fault == "freeze") {
    freeze(span);
  } else if (fault == "babble") {
    babbles_until_ = end;
  } else if (fault == "lag") {
    lag(world_.up_to(60ms), span);
    fail_until(end + 2 * path_.latency);
  } else if (fault == "pressure") {
    constexpr std::array<size_t, 3> kLargestRefused{15, 32, SIZE_MAX};
    if (!personality().evicts) fail_until(end);
    personality().evicts ? items().evict_some() : items().run_full(end, world_.one_of(kLargestRefused));
    return true;
  } else {
    const bool is_quick = world_.one_in(3);
    go_away(is_quick ? Duration() : span);
    if (fault == "drop") return false;
    world_.count(is_quick ? Event::quick_restarts : Event::restarts);
    restart(hazards);
    return true;
  }
  return false;
}

void ModelServer::restart(Hazards hazards) {
  const Personality& last = memcached_->personality();
  Personality next = world_.one_in(3) ? random_personality(world_, hazards) : last;
  next.allows_flush = last.allows_flush;
  if (next.release != last.release) world_.count(Event::version_changes);
  start(next);
}

void ModelServer::go_away(Duration span) {
  world_.trace("server {} goes away", number_);
  for (Connection& connection : connections_) connection.close();
  away_until_ = std::max(away_until_, world_.now() + span);
}

void ModelServer::lag(Duration latency, Duration span) {
  path_.latency = latency;
  world_.after(span, [this] { path_.latency = Path().latency; });
}

// A real server has several threads, and they wake in any order.
void ModelServer::freeze(Duration span) {
  frozen_until_ = std::max(frozen_until_, world_.now() + span);
  for (Connection& connection : connections_) {
    if (!connection.is_open()) continue;
    connection.set_reading(false);
    const Time end = world_.disturb_until(frozen_until_ + world_.up_to(world_.one_in(2) ? 300ms : 1ms));
    fail_until(end);
    world_.at(end, [&connection] { connection.set_reading(true); });
  }
}

// The tasks keep to this memcached, which a restart may replace meanwhile.
void ModelServer::move_slab(Duration span, size_t one_in) {
  if (!memcached_->personality().moves_slabs || items().counters().is_moving_slab) return;
  world_.trace("server {} moves a slab for {} ms", number_, span / 1ms);
  items().begin_slab_move();
  if (personality().renumbers()) renumbering_until_ = std::max(renumbering_until_, world_.now() + span);
  for (int step = 0; step < 3; ++step) {
    world_.after(world_.up_to(span), [memcached = memcached_, one_in] { memcached->items().rescue(one_in); });
  }
  world_.at(world_.disturb_until(world_.now() + span),
            [memcached = memcached_] { memcached->items().end_slab_move(); });
}

// Replies leave together or one by one.
void ModelServer::Connection::on_input() {
  while (is_open() && serve_one()) {
    if (server_.world_.one_in(4)) flush();
  }
}

// False if it can go no further for now.
bool ModelServer::Connection::serve_one() {
  const std::string_view input = input_.view();
  const size_t end = input.find("\r\n");
  std::optional<size_t> size;
  if (end != std::string_view::npos) {
    split(input.substr(0, end), words_);
    size = server_.memcached_->body_size(input.substr(0, end), words_);
  }
  const size_t length = end + 2 + (size ? *size + 2 : 0);
  const bool is_whole = end != std::string_view::npos && input.size() >= length;
  if (!is_whole || is_held()) {
    flush();
    return false;
  }
  require(input.substr(length - 2, 2) == "\r\n", "a backend got a value of another size than was announced");
  const std::string_view body = input.substr(end + 2, size.value_or(0));
  const size_t earlier = output_.size();
  server_.memcached_->count_bytes_read(length);
  server_.memcached_->run(words_, body, output_);
  input_.drop(length);

  World& world = server_.world_;
  const std::string_view reply = output_.view().substr(earlier);
  if (world.is_traced() &&
      (words_[0] == "flush_all" || std::ranges::any_of(words_, [&](auto word) { return world.traces(word); }))) {
    world.trace("server {} connection {}: {} {} -> {}", server_.number_, number_, input.substr(0, end),
                body.substr(0, 8), first_lines_of(reply));
  }
  if (world.now() < server_.babbles_until_ && world.one_in(10))
    garble(reply.size(), input[0] == 'g' || words_[0] == "mg");
  return !is_held();
}

bool ModelServer::Connection::is_held() {
  if (server_.holds_.empty()) return false;
  const Task resume = [this] {
    server_.held_until_ = server_.world_.now();
    set_reading(true);
    on_input();
  };
  const Moment moment{server_.number_, own_path, words_};
  if (std::ranges::none_of(server_.holds_, [&](Hold& hold) { return hold.stops(moment, resume); })) return false;
  server_.world_.trace("server {} connection {} is held", server_.number_, number_);
  server_.world_.count(Event::holds);
  server_.held_since_ = server_.world_.now();
  server_.held_until_ = kNever;
  stop_reading();
  return true;
}

// Spoils the last reply.
void ModelServer::Connection::garble(size_t reply_size, bool is_lookup) {
  World& world = server_.world_;
  const std::string all(output_.view());
  const std::string_view reply = std::string_view(all).substr(all.size() - reply_size);
  output_.drop(all.size());
  output_ << std::string_view(all).substr(0, all.size() - reply_size);
  if (world.one_in(3)) {
    output_ << reply.substr(0, reply.size() / 2);
    flush();
    close();
  } else if (!is_lookup || world.one_in(3)) {
    output_ << "garbage\r\n" << reply;
  } else {
    output_ << (world.one_in(2) ? "VALUE intruder 0 10\r\n1 intruder\r\nEND\r\n" : "VA 10 O0\r\n1 intruder\r\n")
            << reply;
  }
}

}  // namespace ketamux::simulation
