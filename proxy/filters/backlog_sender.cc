#include "proxy/filters/backlog_sender.h"

#include <list>

#include "proxy/pool/own_request.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::filters {
namespace {

using namespace std::chrono_literals;
using pool::OwnRequest;

constexpr size_t kMostUnderWay = 32768;
// A delivery takes a few KiB, and clients come first.
constexpr size_t kFreeBytesPerDelivery = size_t{8} << 10;
// While none arrives, only so many keys are tried again in each round.
constexpr size_t kFewRetries = 16;
constexpr auto kBetweenRounds = 50ms;
constexpr auto kLongestFlushPause = 60s;

void add_delete(std::list<OwnRequest>& requests, net::ThreadContext& thread, HashedKey key) {
  protocol::Line line;
  requests.emplace_back(thread, protocol::delete_command(key.text, line), key);
}

// A far pool has never been given a key that it has no route for, or that is not text and cannot be told to it.
bool has_arrived(OwnRequest& sent) {
  return sent->has_run() ? !sent->is_error() || sent.trouble().ends_with(meaning_of(Failure::no_pool).reason)
                         : sent->failure == Failure::unsupported && !protocol::is_text_key(sent.request().key());
}

}  // namespace

BacklogSender::BacklogSender(pool::ViewKeeper& keeper, pool::WriteTally& tally)
    : keeper_(keeper),
      state_(keeper.shared_state()),
      thread_(keeper.worker().thread),
      tally_(tally),
      has_work_(thread_.loop) {
  tasks_.start(run());
  state_->backlog.send_to(
      [&loop = thread_.loop, wake = alive_.guard([this] { has_work_.raise(); })] { loop.post(wake); });
}

base::Task<> BacklogSender::run() {
  for (;;) {
    co_await has_work_.wait();
    has_work_.lower();
    if (is_paused_ || keeper_.is_retired()) continue;
    const net::Time now = thread_.loop.now();
    const size_t usable = usable_servers();
    const size_t window = std::clamp<size_t>(memory().free() / kFreeBytesPerDelivery, 1, kMostUnderWay);
    const size_t room = window - std::min(window, under_way_);
    if (usable == 0) state_->backlog.note_trouble("no backend can be reached");
    send_all(Backlog::Queue::fresh, usable == 0 ? 0 : room - room / 4);
    if (usable != 0 && retries_under_way_ == 0 && (has_retry_arrived_ || now >= next_retry_)) {
      next_retry_ = now + kBetweenRounds;
      send_all(Backlog::Queue::missed, std::exchange(has_retry_arrived_, false) ? window / 4 + 1 : kFewRetries);
    }
    // Each attempt empties the servers that take it, so a second waits until all can.
    if (const uint64_t stamp = state_->backlog.due_flush();
        stamp != 0 && usable != 0 && now >= next_flush_ && (flush_pause_ == 0s || are_all_usable()))
      tasks_.start(flush(stamp));
    if (!has_work_.is_raised() && state_->backlog.summary().since) has_work_.set(kBetweenRounds);
  }
}

size_t BacklogSender::usable_servers() const {
  if (keeper_.awaits_permit()) return 0;
  const auto is_usable = [this](const auto& each) { return !each.second->refusal(thread_.loop.now()); };
  return std::ranges::count_if(keeper_.current()->links, is_usable);
}

bool BacklogSender::are_all_usable() const {
  const pool::LinkedView& view = *keeper_.current();
  return std::ranges::none_of(serving(*view.pool), [&](pool::ServerId id) {
    return view.links.at(id)->refusal(thread_.loop.now()).has_value();
  });
}

void BacklogSender::send_all(Backlog::Queue queue, size_t most) {
  for (Backlog::Delivery& each : state_->backlog.take(queue, most, thread_.loop.now()))
    tasks_.start(deliver(std::move(each), queue));
}

// A pool keeps the order of one key's writes.
base::Task<> BacklogSender::deliver(Backlog::Delivery delivery, Backlog::Queue queue) {
  const size_t retries = queue == Backlog::Queue::missed ? 1 : 0;
  ++under_way_;
  retries_under_way_ += retries;
  const HashedKey key(delivery.key);
  std::list<OwnRequest> requests;
  if (delivery.deletes) add_delete(requests, thread_, key);
  for (const Backlog::Write& write : delivery.writes) {
    requests.emplace_back(thread_,
                          protocol::Command{.verb = write.verb,
                                            .effect = write.effect,
                                            .time = write.time,
                                            .key = key.text,
                                            .line = write.line,
                                            .body = write.body},
                          key);
  }
  for (OwnRequest& each : requests) each.submit(*front_);
  std::string_view trouble;
  for (OwnRequest& each : requests) {
    co_await each.wait();
    if (!has_arrived(each)) trouble = each.trouble();
  }
  tally_.count_write(key.hash);
  state_->backlog.end(delivery, trouble, thread_.loop.now());
  --under_way_;
  retries_under_way_ -= retries;
  has_retry_arrived_ = has_retry_arrived_ || (retries != 0 && trouble.empty());
  has_work_.raise();
}

base::Task<> BacklogSender::flush(uint64_t stamp) {
  ++under_way_;
  next_flush_ = net::Time::max();
  OwnRequest request(thread_,
                     {.verb = protocol::Verb::flush_all, .effect = protocol::Effect::overwrites, .line = "flush_all"},
                     HashedKey(""));
  request.submit(*front_);
  co_await request.wait();
  tally_.count_flush();
  if (request->is_accepted()) {
    state_->backlog.flushed(stamp);
    flush_pause_ = {};
  } else {
    state_->backlog.note_trouble(fmt::format("flush_all: {}", request.trouble()));
    flush_pause_ = std::clamp<net::Duration>(2 * flush_pause_, kBetweenRounds, kLongestFlushPause);
  }
  next_flush_ = thread_.loop.now() + flush_pause_;
  --under_way_;
  has_work_.raise();
}

}  // namespace ketamux::filters
