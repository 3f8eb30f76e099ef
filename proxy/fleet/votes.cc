#include "proxy/fleet/votes.h"

#include "proxy/control/state/view_documents.h"

namespace ketamux::fleet {
namespace {

constexpr size_t kMostReplacedLayouts = 8;

// As members do that have started while their lookups fail.
bool forgets_discoveries(const conf::Config& present, const conf::Config& asked) {
  return std::ranges::any_of(asked.pools, [&](const conf::Pool& pool) {
    const size_t index = present.pool_named(pool.name);
    return index != conf::Config::kNoPool && std::ranges::any_of(pool.backends, [&](const conf::Backend& backend) {
             return backend.address.leads_nowhere() && !present.pools[index].discovered_by(backend.origin).empty();
           });
  });
}

void take_layout(View& view, const control::ConfigPtr& layout) {
  std::set<std::string> addresses;
  for (const conf::Pool& pool : layout->pools) {
    for (const conf::Backend& backend : pool.backends) addresses.insert(backend.address.text());
  }
  if (view.replaced.size() >= kMostReplacedLayouts) view.replaced.erase(view.replaced.begin());
  view.replaced.push_back(state::layout_hash(*view.layout));
  view.drains = drains_under(*layout, *view.layout, view.drains);
  view.layout = layout;
  std::erase_if(view.endpoints, [&](const auto& entry) { return !addresses.contains(entry.first); });
}

bool take_moves(View& view, const std::vector<Report>& reports, size_t members) {
  std::map<std::string, std::map<std::string, size_t>> votes;
  std::map<std::string, size_t> sums;
  for (const Report& report : reports) {
    for (const auto& [address, endpoint] : report.view == view.number ? report.moved : Endpoints()) {
      ++votes[address][endpoint];
      ++sums[address];
    }
  }
  const Endpoints before = view.endpoints;
  for (const auto& [address, endpoints] : votes) {
    if (2 * sums[address] > members)
      view.endpoints[address] =
          std::ranges::max_element(endpoints, {}, [](const auto& each) { return each.second; })->first;
  }
  return view.endpoints != before;
}

}  // namespace

std::optional<View> Votes::count(const View& view, const std::vector<Report>& reports, size_t members,
                                 const control::ConfigPtr& file, net::Loop& loop) {
  View next = view;
  const bool has_moves = take_moves(next, reports, members);
  const uint64_t wanted = state::layout_hash(*file);
  const auto in_favour = static_cast<size_t>(std::ranges::count(reports, wanted, &Report::layout));
  const bool leads = wanted != state::layout_hash(*view.layout) && 2 * in_favour > members &&
                     !forgets_discoveries(*view.layout, *file);
  leading_since_ = leads ? std::optional(leading_since_.value_or(loop.now())) : std::nullopt;
  const bool has_won = leads && (in_favour == members || loop.now() - *leading_since_ >= patience_);
  if (has_won) take_layout(next, file);
  return has_won || has_moves ? std::optional(std::move(next)) : std::nullopt;
}

}  // namespace ketamux::fleet
