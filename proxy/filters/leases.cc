#include "proxy/filters/leases.h"

#include "proxy/filters/forward.h"
#include "proxy/net/alarm.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"
#include "proxy/protocol/placeholder.h"
#include "proxy/protocol/rewriting.h"

namespace ketamux::filters {
namespace {

using namespace std::chrono_literals;

// A fill that comes later than this after the wait is an ordinary set.
constexpr auto kSlowestFill = 30s;
// For the other proxies to get a file that ends leases.
constexpr auto kRollOut = 10min;
// Of one worker. More get their miss at once.
constexpr size_t kMostWaiters = 4096;
constexpr size_t kBytesPerLeaseTask = 1024;
// For the steps that another client's write can undo.
constexpr int kMostLeaseTries = 4;

constexpr protocol::Reply kStored{protocol::Code::stored, {"STORED\r\n", 6}};
constexpr protocol::Reply kMetaStored{protocol::Code::hd, {"HD\r\n", 2}};

// A Line is too large for a coroutine.
using OwnRequestPtr = std::unique_ptr<pool::OwnRequest>;

OwnRequestPtr about_placeholder(net::ThreadContext& thread, const protocol::Command& command, HashedKey key) {
  auto own = std::make_unique<pool::OwnRequest>(thread, command, key);
  own->request().placeholders = Placeholders::wanted;
  return own;
}

OwnRequestPtr fetch_request(net::ThreadContext& thread, HashedKey key) {
  protocol::Line line;
  return about_placeholder(thread, protocol::fetch_command(key.text, line), key);
}

// With no token, it is an add.
OwnRequestPtr claim_request(net::ThreadContext& thread, HashedKey key, Lease lease, std::chrono::seconds lifetime) {
  const protocol::PlaceholderBody body = protocol::placeholder_body(key.text);
  protocol::Line line;
  protocol::start_store(key.text, body.size() - protocol::kCrlf.size(), line)
      << " c F" << lease.id << " T" << lifetime.count();
  lease.token == 0 ? line << " ME" : line << " C" << lease.token;
  return about_placeholder(thread,
                           {.verb = protocol::Verb::ms,
                            .effect = protocol::Effect::builds_on,
                            .key = key.text,
                            .line = line.view(),
                            .body = {body.data(), body.size()},
                            .echo = " c"},
                           key);
}

// A server with no CAS gets the set as it is.
OwnRequestPtr fill_request(net::ThreadContext& thread, const Request& set, uint64_t token) {
  protocol::Line line;
  OwnRequestPtr own = about_placeholder(thread, token == 0 ? set.command() : with_cas_token(set.command(), token, line),
                                        set.hashed_key());
  own->request().data.append_copy_of(set.data);
  own->request().is_bulky = set.is_bulky;
  return own;
}

uint64_t token_in(pool::OwnRequest& own) { return protocol::shifted(own->reply.cas(), own.request().cas_offset); }

void answer_with(const protocol::Reply& reply, Request& request, Caller& caller) {
  request.data.clear();
  net::Inbox nothing(request.data.pool(), {});
  caller.on_reply(request, reply, nothing);
}

}  // namespace

struct Leases::Waiter : base::ListNode {
  Request& request;
  Caller& caller;
  Reader& reader;
  net::Time deadline;
  base::Signal is_released;
  Verdict verdict = Verdict::miss;
  bool has_waited = false;  // for another's fill
};

Leases::Leases(pool::ViewKeeper& keeper, Handler& pool, size_t workers)
    : keeper_(keeper),
      pool_(pool),
      thread_(keeper.worker().thread),
      counters_(keeper.worker().counters),
      table_(thread_.memory, thread_.loop, workers),
      readers_(thread_.memory),
      herds_(thread_.memory) {}

void Leases::configure(const std::optional<conf::Leases>& settings) {
  if (thread_.loop.now() >= former_until_) former_prefixes_.clear();
  for (const std::string& prefix : settings_.prefixes) {
    if (settings && conf::has_prefix(prefix, settings->prefixes)) continue;
    if (!conf::has_prefix(prefix, former_prefixes_)) former_prefixes_.push_back(prefix);
    former_until_ = std::max(former_until_, thread_.loop.now() + lifetime() + kRollOut);
  }
  settings_ = settings.value_or(conf::Leases{.wait = {}});
}

std::chrono::seconds Leases::lifetime() const {
  return std::chrono::ceil<std::chrono::seconds>(settings_.wait) + kSlowestFill;
}

// Another proxy would hide the placeholders, and an older server cannot tell their age.
bool Leases::has_fit_servers() {
  const pool::LinkedView& view = *keeper_.current();
  if (std::exchange(checked_view_, view.number) != view.number) {
    has_fit_servers_ = std::ranges::none_of(view.pool->servers, [](const auto& each) {
      return each.second.is_proxy || (each.second.version && !each.second.version->has_meta());
    });
  }
  return has_fit_servers_;
}

void Leases::submit(Request& request, Caller& caller) {
  const bool is_leased = conf::has_prefix(request.key(), settings_.prefixes);
  const bool was_leased = conf::has_prefix(request.key(), former_prefixes_) && request.arrived < former_until_;
  if (request.key().empty() || !(is_leased || was_leased) || !has_fit_servers()) return pool_.submit(request, caller);
  const uint64_t client = caller.origin().client;
  if (request.reading != protocol::Reading::particular)
    return client == 0 || !is_leased || !caller.origin().may_write ? pool_.submit(request, caller)
                                                                   : tasks_.start(read(request, caller));
  if (!is_set(request.command())) {
    request.placeholders = Placeholders::expected;
  } else if (const Lease* const lease = table_.find(client, request.key());
             lease != nullptr && !(request.verb == protocol::Verb::ms && flag_in(request.command(), 'I'))) {
    return tasks_.start(fill(request, caller, *lease));
  }
  if (request.writes()) table_.forget(client, request.key());
  pool_.submit(request, caller);
}

// It is on the slow path from the start, so that it cannot find what its client writes next.
base::Task<> Leases::read(Request& request, Caller& caller) {
  const uint64_t client = caller.origin().client;
  const uint32_t config_number = keeper_.current()->config_number;
  Reader& reader = readers_[client];
  ++reader.reads;
  caller.on_slow_path(request, kBytesPerLeaseTask);
  Waiter waiter{{}, request, caller, reader, thread_.loop.now() + settings_.wait, base::Signal(thread_.loop)};
  for (int tries = 1;; ++tries) {
    const Result result = co_await Forward(pool_, request, caller);
    if (result.reply() == nullptr || !result.reply()->is_miss()) {
      if (result.reply() != nullptr) table_.forget(client, request.key());
      if (result.reply() != nullptr && waiter.has_waited) counters_.add(stats::Proxy::lease_hits);
      result.pass_on();
      break;
    }
    join(waiter);
    co_await waiter.is_released.wait();
    waiter.is_released.lower();
    if (waiter.verdict == Verdict::dropped) break;
    if (waiter.verdict == Verdict::miss || tries == kMostLeaseTries) {
      answer_with(is_retrieval(request.verb) ? protocol::kMiss : protocol::kMetaMiss, request, caller);
      break;
    }
    request.data.clear();
    request.floor = request.cas_offset = 0;
    request.arrived = thread_.loop.now();  // the wait is not its backend's
    if (keeper_.is_routed_by(config_number)) continue;
    caller.on_moved(request);
    break;
  }
  if (--reader.reads == 0) readers_.erase(client);
}

void Leases::join(Waiter& waiter) {
  counters_.add(stats::Proxy::lease_waiters);
  const auto known = herds_.find(waiter.request.hashed_key());
  if (known == herds_.end()) return tasks_.start(watch(waiter));
  waiter.append_to(known->second->waiters);
  if (known->second->lease) release_if_due(waiter, *known->second->lease);
}

base::Task<> Leases::watch(Waiter& first) {
  using Kind = Sight::Kind;
  const std::string text(first.request.key());
  const HashedKey key(first.request.hash, text);
  Herd herd;
  first.append_to(herd.waiters);
  herds_.emplace(key, &herd);
  const net::Time began = thread_.loop.now();
  const uint32_t config_number = keeper_.current()->config_number;
  for (int undone = 0; !herd.waiters.is_alone();) {
    if (!keeper_.is_routed_by(config_number)) {
      release_all(herd, Verdict::read_again);
      break;
    }
    Sight sight{Kind::nothing};
    if (herd.lease) sight = co_await look(key);
    if (sight.is_open()) {
      const std::optional<Lease> overdue = sight.kind == Kind::nothing ? std::nullopt : std::optional(sight.lease);
      herd.lease.reset();
      sight = co_await claim(key, overdue);
    }
    undone = sight.is_open() ? undone + 1 : 0;
    if (sight.kind == Kind::value || sight.kind == Kind::unknown || undone == kMostLeaseTries) {
      release_all(herd, sight.kind == Kind::value ? Verdict::read_again : Verdict::miss);
      break;
    }
    if (sight.kind != Kind::nothing) herd.lease = sight.lease;
    if (sight.is_open()) continue;
    share_out(herd, sight);
    if (herd.waiters.is_alone()) break;
    net::Alarm next_look(thread_.loop, std::clamp<net::Duration>((thread_.loop.now() - began) / 8, 1ms, 20ms));
    co_await next_look.wait();
  }
  herds_.erase(key);
}

void Leases::release_all(Herd& herd, Verdict verdict) {
  for (base::ListNode* node = &herd.waiters.next(); node != &herd.waiters;)
    release(static_cast<Waiter&>(*std::exchange(node, &node->next())), verdict);
}

// A lease that was won goes to the first waiter that is still there.
void Leases::share_out(Herd& herd, const Sight& sight) {
  bool is_granted = sight.kind != Sight::Kind::won_lease;
  for (base::ListNode* node = &herd.waiters.next(); node != &herd.waiters;) {
    auto& each = static_cast<Waiter&>(*std::exchange(node, &node->next()));
    if (each.caller.drops(each.request)) {
      release(each, Verdict::dropped);
    } else if (std::exchange(is_granted, true)) {
      release_if_due(each, sight.lease);
    } else {
      counters_.add(stats::Proxy::leases);
      each.reader.has_won = true;
      release(each, Verdict::miss, &sight.lease);
    }
  }
}

// One that waits no longer shares the lease, so its set is a fill too.
void Leases::release_if_due(Waiter& waiter, const Lease& lease) {
  const Lease* const own = table_.find(waiter.caller.origin().client, waiter.request.key());
  const bool is_late = thread_.loop.now() >= waiter.deadline ||
                       (!waiter.has_waited && counters_.get(stats::Proxy::lease_waiters) > kMostWaiters);
  if (is_late) counters_.add(stats::Proxy::lease_timeouts);
  if (is_late || is_hurried_ || waiter.reader.has_won || (own != nullptr && own->id == lease.id))
    return release(waiter, Verdict::miss, &lease);
  if (!std::exchange(waiter.has_waited, true)) counters_.add(stats::Proxy::lease_waits);
}

void Leases::release(Waiter& waiter, Verdict verdict, const Lease* lease) {
  if (lease != nullptr) table_.put(waiter.caller.origin().client, waiter.request.key(), *lease, lifetime());
  counters_.add(stats::Proxy::lease_waiters, -1);
  waiter.unlink();
  waiter.verdict = verdict;
  waiter.is_released.raise();
}

// A follower's claim that was left at a new primary has no id.
base::Task<Leases::Sight> Leases::look(HashedKey key) {
  if (keeper_.is_retired()) co_return Sight();
  const OwnRequestPtr fetch = fetch_request(thread_, key);
  fetch->submit(pool_);
  co_await fetch->wait();
  const protocol::Reply& reply = (*fetch)->reply;
  if (!(*fetch)->has_run() || (*fetch)->is_error()) co_return Sight();
  if ((*fetch)->is_miss()) co_return Sight{Sight::Kind::nothing};
  if (!is_placeholder(reply, key.text)) co_return Sight{Sight::Kind::value};
  const Lease lease{reply.client_flags(), token_in(*fetch)};
  const std::chrono::seconds left(protocol::parse_i32(reply.flag('t').value_or("")).value_or(0));
  const bool is_overdue = left < kSlowestFill || lease.id == 0;
  co_return Sight{is_overdue && lease.token != 0 ? Sight::Kind::overdue_lease : Sight::Kind::lease, lease};
}

// An overdue lease keeps its id, so that a slow fill is still stored.
base::Task<Leases::Sight> Leases::claim(HashedKey key, std::optional<Lease> overdue) {
  if (keeper_.is_retired() || settings_.prefixes.empty()) co_return Sight();
  Lease lease = overdue.value_or(Lease());
  if (lease.id == 0) lease.id = static_cast<uint32_t>(ids_());
  const OwnRequestPtr store = claim_request(thread_, key, lease, lifetime());
  store->submit(pool_);
  co_await store->wait();
  if (!(*store)->is_accepted()) co_return Sight();
  if ((*store)->reply.code == protocol::Code::hd) co_return Sight{Sight::Kind::won_lease, {lease.id, token_in(*store)}};
  co_return co_await look(key);
}

base::Task<> Leases::fill(Request& request, Caller& caller, Lease lease) {
  using enum protocol::Code;
  const uint64_t client = caller.origin().client;
  caller.on_slow_path(request, kBytesPerLeaseTask);
  caller.on_aside(request);
  for (int tries = 0; tries < kMostLeaseTries; ++tries) {
    if (tries > 0 || lease.token == 0) {
      const Sight sight = co_await look(request.hashed_key());
      if (sight.kind == Sight::Kind::unknown) co_return caller.on_failure(request, Failure::backend_down);
      if (sight.lease.id != lease.id) break;
      lease = sight.lease;
    }
    const OwnRequestPtr store = fill_request(thread_, request, lease.token);
    store->submit(pool_);
    co_await store->wait();
    if (store->is_moved()) co_return caller.on_moved(request);
    const protocol::Code code = (*store)->reply.code;
    if (code == exists || code == ex) continue;
    if (code == not_found || code == nf) break;
    table_.forget(client, request.key());
    request.server = store->request().server;
    request.cas_offset = store->request().cas_offset;
    co_return (*store)->is_answered() ? answer_with((*store)->reply, request, caller)
                                      : caller.on_failure(request, (*store)->cause());
  }
  table_.forget(client, request.key());
  counters_.add(stats::Proxy::dropped_fills);
  request.is_dropped_fill = true;
  answer_with(request.verb == protocol::Verb::ms ? kMetaStored : kStored, request, caller);
}

}  // namespace ketamux::filters
