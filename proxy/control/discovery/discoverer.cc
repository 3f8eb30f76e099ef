#include "proxy/control/discovery/discoverer.h"

#include <set>

#include "conf/values.h"

namespace ketamux::discovery {
namespace {

constexpr std::chrono::seconds kLongestFirstLookup(3);

std::string label_of(const std::pair<std::string, std::string>& key) {
  return fmt::format("discovery by {}{}", key.second, key.first == conf::kDefaultPool ? "" : " in pool " + key.first);
}

// A member that the pool has already, by name or by address, is left out. So an ordinary entry overrules a discovery.
std::vector<conf::Backend> with_members(const conf::Pool& pool,
                                        const std::function<const std::vector<Node>&(const std::string&)>& members_of) {
  std::set<std::string> taken;
  const auto plain = [](conf::Address address) {
    if (address.host.ends_with('.')) address.host.pop_back();
    return conf::lower_case(address.text());
  };
  for (const conf::Backend& backend : pool.backends) taken.insert({backend.name, plain(backend.address)});
  std::vector<conf::Backend> all;
  size_t room = conf::kMaxBackends - pool.backends.size();
  for (const conf::Backend& entry : pool.backends) {
    if (entry.origin.empty() || members_of(entry.origin).empty()) {
      all.push_back(entry);
      continue;
    }
    ++room;
    for (const Node& member : members_of(entry.origin)) {
      const std::string name = member.identity.text();
      if (room == 0 || taken.contains(name) || taken.contains(plain(member.address))) continue;
      --room;
      taken.insert({name, plain(member.address)});
      conf::Backend& backend = all.emplace_back(entry);
      backend.address = member.address;
      backend.host_name = member.host_name;
      pool.name_by_address(backend, name, member.identity);
    }
  }
  return all;
}

}  // namespace

void Discoverer::prepare(ConfigPtr file, Done done) {
  tasks_.start(await_new_entries(std::move(file), std::move(done)));
}

base::Task<> Discoverer::await_new_entries(ConfigPtr file, Done done) {
  watch_entries(file);
  const auto is_awaited = [](const auto& each) {
    return !each.second.is_in_file && !each.second.watch->has_an_answer();
  };
  net::Alarm deadline(thread_.loop, kLongestFirstLookup);
  base::Broadcast::Listener answers(thread_.loop, answers_);
  for (; std::ranges::any_of(entries_, is_awaited) && !deadline.is_raised(); answers.lower())
    co_await first_of(answers, deadline);
  done(gap_among(false));
}

std::string Discoverer::gap_among(bool are_in_file) const {
  for (const auto& [key, known] : entries_) {
    if (known.is_in_file == are_in_file && known.watch->roll().members().empty())
      return fmt::format("{} has found no backend: {}", label_of(key), known.watch->error());
  }
  return "";
}

void Discoverer::watch_entries(const ConfigPtr& file) {
  for (size_t i = 0; i < file->pools.size(); ++i) {
    for (const conf::Discovery& entry : file->pools[i].discoveries) {
      const Key key{file->pools[i].name, entry.name};
      std::unique_ptr<EntryWatch>& watch = entries_[key].watch;
      if (!watch) watch = std::make_unique<EntryWatch>(thread_, resolver_, entry, [this, key] { on_answer(key); });
      watch->configure(file, i);
    }
  }
}

void Discoverer::take(ConfigPtr file) {
  file_ = std::move(file);
  watch_entries(file_);
  std::erase_if(entries_, [this](const auto& each) {
    const size_t pool = file_->pool_named(each.first.first);
    return pool == conf::Config::kNoPool ||
           std::ranges::count(file_->pools[pool].discoveries, each.first.second, &conf::Discovery::name) == 0;
  });
  for (auto& each : entries_) each.second.is_in_file = true;
  expand();
}

void Discoverer::resume(const conf::Config& earlier) {
  for (const auto& each : entries_) presume(each.first, earlier);
  expand();
}

void Discoverer::presume(const Key& key, const conf::Config& earlier) {
  const size_t pool = earlier.pool_named(key.first);
  if (pool == conf::Config::kNoPool) return;
  for (const conf::Backend& backend : earlier.pools[pool].discovered_by(key.second))
    entries_.at(key).watch->roll().presume({conf::parse_address(backend.name, 0), backend.address, backend.host_name});
}

void Discoverer::follow(std::function<const conf::Config&()> in_effect, std::function<void()> on_change) {
  in_effect_ = std::move(in_effect);
  on_change_ = std::move(on_change);
  for (const auto& [key, known] : entries_) {
    if (known.watch->has_an_answer()) on_answer(key);
  }
}

void Discoverer::on_answer(const Key& key) {
  answers_.raise();
  Known& known = entries_.at(key);
  if (!known.is_in_file || !on_change_) return;
  const std::string& error = known.watch->error();
  if (std::exchange(known.is_failing, !error.empty()) == error.empty()) {
    events_.add(
        error.empty() ? log::Level::info : log::Level::warning,
        label_of(key) + (error.empty() ? " works again" : " fails, and keeps the backends that it has: " + error),
        {.pool = key.first, .cause = error});
  }
  if (known.members.empty() && !error.empty()) presume(key, in_effect_());
  if (known.watch->roll().members() == known.members) return;
  expand();
  on_change_();
}

void Discoverer::expand() {
  expanded_ = file_;
  if (!file_->has_discoveries()) return;
  for (auto& each : entries_) each.second.members = each.second.watch->roll().members();
  const auto config = std::make_shared<conf::Config>(*file_);
  for (conf::Pool& pool : config->pools) {
    pool.backends = with_members(pool, [&](const std::string& entry) -> const std::vector<Node>& {
      return entries_.at({pool.name, entry}).members;
    });
  }
  expanded_ = config;
}

size_t Discoverer::failing_entries() const {
  return std::ranges::count_if(entries_, [](const auto& each) { return each.second.is_failing; });
}

void discover_first(net::EventLoop& loop, Discoverer& discoverer, const ConfigPtr& file) {
  if (file->has_discoveries()) {
    loop.post([&] { discoverer.prepare(file, [&loop](const std::string& /*error*/) { loop.stop(); }); });
    loop.run();
  }
  discoverer.take(file);
}

}  // namespace ketamux::discovery
