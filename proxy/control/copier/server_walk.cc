#include "proxy/control/copier/server_walk.h"

#include <fmt/core.h>

#include "proxy/backend/key_dump.h"
#include "proxy/control/copier/givers.h"

namespace ketamux::control {
namespace {

using namespace std::chrono_literals;
using walks::CopyJob;

constexpr int kPasses = 6;
// Of a dump. Each doubles the patience, since an old release is silent for as long as it finds no keys.
constexpr int kMostBreaks = 12;
constexpr size_t kLanes = 3;  // batches under way, so that the proxy and the servers work at the same time
constexpr size_t kBatchKeys = 256;
constexpr uint64_t kBatchBytes = uint64_t{256} << 10;
// A client's request waits for the batch before it, so beside clients there is one small one at a time.
constexpr size_t kBatchKeysBesideClients = 16;
constexpr auto kClientsCountFor = 200ms;
constexpr uint64_t kBytesOfLook = 64;

}  // namespace

base::Task<std::string> ServerWalk::run() {
  std::string cause = co_await note_keys();
  for (int pass = 0; pass < kPasses && cause.empty() && keys_.size() != 0; ++pass) {
    if (pass != 0) co_await rest(settings().timeout / 32 * (1 << pass));
    co_await copy_all();
    cause = keys_.error();
    keys_ = std::exchange(failed_, {});
  }
  if (full_target_ != pool::ServerId::none)
    co_return fmt::format("backend {} has too little room for them", around_.view->servers.at(full_target_).name);
  if (cause.empty() && keys_.size() != 0)
    co_return fmt::format("{} of them failed {} times, as when they are {}", keys_.size(), kPasses,
                          to_renew_ ? "in extstore" : "too large for a backend or for the proxy");
  co_return cause;
}

base::Task<std::string> ServerWalk::note_keys() {
  using Kind = backend::KeyDump::Outcome::Kind;
  const std::shared_ptr<const pool::PoolView> view = around_.view;
  const pool::ServerView& server = view->servers.at(server_);
  if (server.is_proxy) co_return "it is a proxy, and lists no keys";
  const bool takes_any = takes_any_key(settings(), *view);
  uint64_t bytes = 0;
  const auto take = [&](const protocol::DumpLine& line) {
    const std::string_view key = line.key();
    if (protocol::is_own_item(key) || (!takes_any && !view->keys->covers(key))) return;
    const std::optional<uint64_t> cas = protocol::parse_digits(line.field(" cas="));
    if (!(to_renew_ ? to_renew_->include(*view, key, cas) : walks::has_to_give(*view, server_, key, cas))) return;
    note(key, line.size(), keys_);
    bytes += line.size();
  };
  int breaks = 0;
  for (net::Duration pause = 10ms;; pause = std::min<net::Duration>(2 * pause, 2s)) {
    backend::KeyDump dump(around_.context.thread, server.version, take);
    auto reading =
        dump.run(*server.endpoint, backend::Credentials::of(settings().access, server.address, server.host_name),
                 walks::patience_of(settings()) * (1 << breaks));
    const backend::KeyDump::Outcome outcome = co_await reading;
    if (outcome.kind == Kind::refused || (outcome.kind == Kind::broken && ++breaks == kMostBreaks))
      co_return outcome.cause;
    obstacle_ = outcome.cause;
    if (outcome.kind == Kind::whole) break;
    keys_ = {};
    bytes = 0;
    co_await rest(pause);
  }
  ++around_.progress.listed_servers;
  around_.progress.listed[0] += keys_.size();
  around_.progress.listed[1] += bytes;
  co_return keys_.error();
}

void ServerWalk::note(std::string_view key, uint32_t bytes, base::Spool& spool) {
  std::array<char, sizeof bytes + protocol::kMaxKeyBytes> record;
  std::memcpy(record.data(), &bytes, sizeof bytes);
  spool.add({record.data(), sizeof bytes + key.copy(&record[sizeof bytes], key.size())});
}

base::Task<> ServerWalk::copy_all() {
  if (!to_renew_) targets_ = serving(*around_.view);
  size_t open = kLanes;
  base::Signal all_ended(loop());
  base::TaskGroup lanes;
  for (size_t lane = 0; lane < kLanes; ++lane) lanes.start(copy_batches(lane, open, all_ended));
  co_await all_ended.wait();
}

base::Task<> ServerWalk::copy_batches(size_t lane, size_t& open, base::Signal& all_ended) {
  while (!keys_.is_used_up()) {
    co_await around_.room.ask(targets_);
    const MonitorContext& context = around_.context;
    const bool stands_back = lane != 0 && (!client_requests_ || is_beside_clients());
    if (stands_back || context.is_paused || context.is_leaving || loop().now() < next_batch_at_) {
      co_await rest(stands_back || loop().now() >= next_batch_at_ ? 5ms : next_batch_at_ - loop().now());
      continue;
    }
    const std::shared_ptr<CopyJob> job = next_job();
    std::vector<CopyJob::Key> keys = job->keys;
    const net::Time began = loop().now();
    const bool has_ended = co_await around_.jobs.run(job, walks::patience_of(settings()));
    if (has_ended) take_results(*job, began);
    for (const CopyJob::Key& key : has_ended ? decltype(keys)() : keys) note(key.text, key.bytes, failed_);
  }
  if (--open == 0) all_ended.raise();
}

std::shared_ptr<CopyJob> ServerWalk::next_job() {
  auto job = std::make_shared<CopyJob>();
  job->full = around_.room.full();
  job->to_renew = to_renew_;
  const size_t most_keys = !client_requests_ || is_beside_clients() ? kBatchKeysBesideClients : kBatchKeys;
  const uint64_t most_bytes = std::min({kBatchBytes, settings().move_rate / 16, around_.room.least_step()});
  for (uint64_t bytes = 0; job->keys.size() < most_keys && (bytes < most_bytes || bytes == 0);) {
    const std::optional<std::string_view> record = keys_.next();
    if (!record) break;
    CopyJob::Key& key = job->keys.emplace_back(CopyJob::Key{std::string(record->substr(sizeof key.bytes))});
    std::memcpy(&key.bytes, record->data(), sizeof key.bytes);
    bytes += key.bytes;
  }
  return job;
}

void ServerWalk::take_results(const CopyJob& job, net::Time began) {
  notices::Copying& progress = around_.progress;
  uint64_t cost = 0;
  for (const CopyJob::Key& key : job.keys) {
    const bool is_copied = key.result == CopyJob::Result::copied;
    cost += is_copied ? key.bytes : kBytesOfLook;
    if (key.result == CopyJob::Result::failed) {
      note(key.text, key.bytes, failed_);
      continue;
    }
    if (key.result == CopyJob::Result::no_room) full_target_ = key.target;
    progress.checked = {progress.checked[0] + 1, progress.checked[1] + key.bytes};
    if (!is_copied) continue;
    progress.copied = {progress.copied[0] + 1, progress.copied[1] + key.bytes};
    around_.room.charge(key.target, key.bytes);
  }
  const net::Time now = loop().now();
  if (std::exchange(client_requests_, job.client_requests).value_or(job.client_requests) != job.client_requests)
    clients_seen_at_ = now;
  const auto rate = static_cast<double>(std::max<uint64_t>(settings().move_rate, 1));
  next_batch_at_ =
      std::max(next_batch_at_, began) +
      std::chrono::duration_cast<net::Duration>(std::chrono::duration<double>(static_cast<double>(cost) / rate));
}

bool ServerWalk::is_beside_clients() const {
  return settings().move_rate != conf::Pool::kUnlimited && clients_seen_at_ > loop().now() - kClientsCountFor;
}

base::Task<> ServerWalk::rest(net::Duration span) {
  net::Alarm alarm(loop(), span);
  co_await alarm.wait();
}

}  // namespace ketamux::control
