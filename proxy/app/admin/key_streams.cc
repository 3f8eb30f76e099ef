#include "proxy/app/admin/key_streams.h"

#include "conf/values.h"
#include "proxy/app/admin/documents.h"
#include "proxy/walks/delete_job.h"

namespace ketamux::admin {
namespace {

constexpr size_t kMostUnsentKeyBytes = size_t{64} << 10;
constexpr std::chrono::milliseconds kBetweenLooks(2);

std::string key_lines(const std::vector<std::string>& lines, const conf::Pool& pool) {
  std::string text;
  for (const std::string& line : lines) {
    const protocol::DumpLine item(line);
    const std::optional<uint64_t> expiry = item.expiry();
    const int64_t ttl = expiry ? std::max<int64_t>(static_cast<int64_t>(*expiry) - std::time(nullptr), 0) : -1;
    text +=
        Json{{"key", as_text(item.key())}, {"pool", as_text(pool.name)}, {"size", item.size()}, {"ttl", ttl}}.dump() +
        '\n';
  }
  return text;
}

// Ends the response too when the task is abandoned.
struct StreamEnd {
  ~StreamEnd() { request.end_stream(); }

  const HttpRequest& request;
};

}  // namespace

// With no pool named, it takes the keys that any listener can reach.
void KeyStreams::serve(const HttpRequest& request, bool purges) {
  const auto refuse = [&](int status, const std::string& cause) { request.answer({status, cause + '\n'}); };
  const Snapshot snapshot = pools_.channel().newest();
  const conf::Config& config = *snapshot->view.config;
  const std::optional<std::string> name = request.parameter("pool");
  if (name && config.pool_named(*name) == conf::Config::kNoPool)
    return refuse(HTTP_NOTFOUND, "no pool is named " + conf::quote(*name));
  if (purges && request.parameter("prefix").value_or("").empty())
    return refuse(HTTP_BADREQUEST, "a purge needs a prefix; to delete all keys, send flush_all");
  std::vector<walks::Listing::Part> parts;
  for (size_t i = 0; i < config.pools.size(); ++i) {
    const conf::Pool& pool = config.pools[i];
    if (name ? *name != pool.name : !config.has_clients(i) || pool.is_remote) continue;
    if (purges && !pool.allow_flush_all)
      return refuse(403, fmt::format("pool {} has allow_flush_all: false, which forbids a purge too", pool.name));
    parts.push_back({i, pool.listen.empty() && config.has_clients(i)});
  }
  request.is_head() ? request.answer({HTTP_OK, "", kLinesType})
                    : tasks_.start(stream(request, snapshot, std::move(parts), purges));
}

base::Task<> KeyStreams::stream(HttpRequest request, Snapshot snapshot, std::vector<walks::Listing::Part> parts,
                                bool purges) {
  const std::string prefix = request.parameter("prefix").value_or("");
  walks::Listing listing(pools_.context().thread, snapshot, std::move(parts),
                         [&prefix](const protocol::DumpLine& line) { return line.key().starts_with(prefix); });
  request.begin_stream(kLinesType);
  const StreamEnd end{request};
  uint64_t total = 0;
  std::string error;
  while (error.empty() && request.bytes_unsent()) {
    std::vector<std::string> lines = co_await listing.next();
    error = listing.error();
    if (lines.empty() || !request.bytes_unsent()) break;
    if (purges) {
      error = co_await delete_all(snapshot, listing.pool(), std::move(lines), total);
      continue;
    }
    total += lines.size();
    request.stream(key_lines(lines, snapshot->view.config->pools[listing.pool()]));
    while (request.bytes_unsent() > kMostUnsentKeyBytes) {
      net::Alarm next_look(pools_.loop(), kBetweenLooks);
      co_await next_look.wait();
    }
  }
  if (request.bytes_unsent())
    request.stream(Json{{purges ? "deleted" : "keys", total}, {"error", text_or_null(error)}}.dump() + '\n');
}

base::Task<std::string> KeyStreams::delete_all(Snapshot snapshot, size_t pool, std::vector<std::string> lines,
                                               uint64_t& total) {
  const auto is_congested = [this](const auto& each) { return each->backlog.is_congested(pools_.loop().now()); };
  const net::Time deadline = pools_.loop().now() + walks::patience_of(snapshot->view.config->pools[pool]);
  while (std::ranges::any_of(snapshot->pools, is_congested) && pools_.loop().now() < deadline) {
    net::Alarm next_look(pools_.loop(), kBetweenLooks);
    co_await next_look.wait();
  }
  if (pools_.context().is_paused || pools_.context().is_leaving) co_return "the proxy is stopping";
  const auto job = std::make_shared<walks::DeleteJob>();
  for (const std::string& line : lines) job->keys.emplace_back(protocol::DumpLine(line).key());
  walks::JobSender sender(pools_.context().thread, snapshot->pools[pool]);
  const bool has_ended = co_await sender.run(job, walks::patience_of(snapshot->view.config->pools[pool]));
  if (!has_ended) co_return "the pool has stopped answering";
  total += job->deleted;
  co_return job->error.empty() ? "" : "a delete has failed: " + job->error;
}

}  // namespace ketamux::admin
