#include "proxy/notices/news.h"

#include <algorithm>

#include "proxy/notices/folding.h"
#include "ring/xxh3.h"

namespace ketamux::notices {
namespace {

// A board that was out of reach for longer brings ended notices back, which then cost some misses.
constexpr size_t kMostEndings = 256;
constexpr size_t kSlackBytes = 4096;

Line blob_line(Id id, Id cache, const std::string& text) { return {Kind::blob, id, 0, cache, {}, text}; }

// Those that have been still for longest go first. Any that is in use is posted again.
std::set<Id> sections_to_drop(const Board& board) {
  std::map<Id, std::pair<Tick, size_t>> sections;
  size_t total = 0;
  for (const Line& line : board.lines) {
    auto& [tick, bytes] = sections[line.cache];
    tick = std::max(tick, line.tick);
    bytes += line.whole.size();
    total += line.whole.size();
  }
  std::multimap<std::pair<Tick, size_t>, Id> by_age;
  for (const auto& [cache, section] : sections) by_age.emplace(section, cache);
  std::set<Id> dropped;
  for (auto oldest = by_age.begin(); total > kLargestBoard * 3 / 4; total -= oldest++->first.second)
    dropped.insert(oldest->second);
  return dropped;
}

Ids blobs_of(const Coverage& coverage) {
  Ids all;
  for (const Spread& spread : coverage.rings) all.insert({spread.layout, spread.servers});
  return all;
}

Identities servers_of(const Coverage& coverage, const Blobs& blobs) {
  Identities all;
  for (const Spread& spread : coverage.rings) {
    if (const auto servers = identities_of(spread, blobs)) all.insert(servers->begin(), servers->end());
  }
  return all;
}

}  // namespace

Id add_blob(Blobs& blobs, std::string text) {
  const Id id = ring::xxh3(text);
  blobs.try_emplace(id, std::make_shared<std::string>(std::move(text)));
  return id;
}

std::optional<std::vector<Identity>> identities_of(const Spread& spread, const Blobs& blobs) {
  const auto blob = blobs.find(spread.servers);
  return blob != blobs.end() ? read<std::vector<Identity>>(*blob->second) : std::nullopt;
}

void News::set_tags(Tags tags) {
  if (std::exchange(tags_, tags) == tags) return;
  ++version_;
  std::erase_if(lines_, [this](const auto& entry) {
    const bool is_unrelated = !counts({.cache = entry.second.cache, .tags = entry.second.tags});
    if (is_unrelated) notices_.erase(entry.first.second);
    return is_unrelated;
  });
}

bool News::counts(const Line& line) const {
  const auto is_own = [this](Id tag) { return tag != 0 && std::ranges::count(tags_, tag) != 0; };
  return line.cache == cache_ || std::ranges::any_of(line.tags, is_own);
}

// At equal ticks an ending wins.
bool News::is_news(const Line& line) const {
  const auto held = lines_.find({line.kind, line.key});
  if (held == lines_.end()) return !line.payload.empty() || line.tick > forgotten_up_to_;
  return line.tick != held->second.tick ? line.tick > held->second.tick : line.payload < held->second.payload;
}

// The last lines are mostly the ones that win, so the others need not be parsed.
bool News::merge(const Board& board) {
  bool is_sound = true;
  bool has_changed = false;
  std::set<Id> departed;  // owners in other sections whose layout is no longer this one's
  for (size_t left = board.lines.size(); left > 0; --left) {
    const Line* const line = &board.lines[left - 1];
    if (line->kind != Kind::notice && line->kind != Kind::past && line->kind != Kind::drain) continue;
    if (counts(*line) && !(line->kind == Kind::notice && departed.contains(line->key))) {
      clock_ = std::max(clock_, line->tick);
      if (!is_news(*line)) continue;
      is_sound = take(*line) && is_sound;
      has_changed = true;
    } else if (line->kind == Kind::notice) {
      departed.insert(line->key);
      if (!notices_.contains(line->key) || !is_news(*line)) continue;
      notices_.erase(line->key);
      lines_[{Kind::notice, line->key}] = {line->tick - 1, cache_, {}, ""};
      blobs_version_ = 0;
    }
  }
  has_changed = take_drains_of_peers(board) || has_changed;
  if (has_changed) drop_old_endings();
  if (has_changed || blobs_version_ != version_) keep_needed_blobs(board, {});
  return is_sound;
}

// A drain has the tag of its time. If its pool has come to share this one's layout since, the two would never agree.
bool News::take_drains_of_peers(const Board& board) {
  bool has_taken = false;
  for (const Line& line : board.lines) {
    const auto is_in_its_section = [&](const auto& notice) {
      return lines_.at({Kind::notice, notice.first}).cache == line.cache;
    };
    if (line.kind != Kind::drain || !is_news(line) || std::ranges::none_of(notices_, is_in_its_section)) continue;
    clock_ = std::max(clock_, line.tick);
    has_taken = take(line);
  }
  return has_taken;
}

bool News::take(const Line& line) {
  if (line.kind == Kind::notice) return take_notice(line);
  if (line.kind == Kind::past) return take_past(line);
  line.payload.empty() ? void(drains_.erase(line.key)) : void(drains_.insert(line.key));
  hold(line);
  return true;
}

bool News::take_notice(const Line& line) {
  if (line.payload.empty()) {
    notices_.erase(line.key);
    ++version_;
  } else if (std::optional<Notice> notice = read<Notice>(line.payload)) {
    notices_[line.key] = {std::move(*notice), line.tick, line.tags};
  } else {
    return false;
  }
  lines_[{line.kind, line.key}] = {line.tick, line.cache, line.tags, std::string(line.payload)};
  return true;
}

bool News::take_past(const Line& line) {
  std::optional<Past> past = read<Past>(line.payload);
  if (!past || past->of > Past::Of::all_keys) return false;
  const Ticked<Past> entry{std::move(*past), line.tick, line.tags};
  const auto replaces_it = [&](const auto& other) {
    return other.first != line.key && replaces(other.second, line.key, entry);
  };
  if (std::ranges::any_of(past_, replaces_it)) return true;
  std::erase_if(past_, [&](const auto& other) {
    return replaces(entry, other.first, other.second) && lines_.erase({Kind::past, other.first});
  });
  past_[line.key] = entry;
  hold(line);
  return true;
}

// In this section, whichever it came from, since it still matters when the layouts are no longer the same.
void News::hold(const Line& line) {
  lines_[{line.kind, line.key}] = {line.tick, cache_, line.tags, std::string(line.payload)};
  ++version_;
  ++history_version_;
}

void News::drop_old_endings() {
  std::vector<Tick> ticks;
  for (const auto& entry : lines_) {
    if (entry.second.payload.empty()) ticks.push_back(entry.second.tick);
  }
  if (ticks.size() <= kMostEndings) return;
  std::ranges::sort(ticks, std::greater());
  forgotten_up_to_ = ticks[kMostEndings];
  std::erase_if(lines_, [this](const auto& entry) {
    return entry.second.payload.empty() && entry.second.tick <= forgotten_up_to_;
  });
}

void News::keep_needed_blobs(const Board& board, const Blobs& offered) {
  Blobs kept;
  bool has_all = true;
  const auto keep = [&](Id id) -> const std::string* {
    if (id == 0) return nullptr;
    for (const Blobs* source : {&std::as_const(kept), &std::as_const(blobs_), &offered}) {
      if (const auto found = source->find(id); found != source->end()) return (kept[id] = found->second).get();
    }
    const auto line = std::ranges::find_if(board.lines, [id](const Line& each) {
      return each.kind == Kind::blob && each.key == id && ring::xxh3(each.payload) == id;
    });
    has_all = has_all && line != board.lines.end();
    return line == board.lines.end() ? nullptr : kept[add_blob(kept, std::string(line->payload))].get();
  };
  const auto keep_coverage = [&](const Coverage& coverage) { std::ranges::for_each(blobs_of(coverage), keep); };
  Ids rings;
  if (const Id last = last_ring(); last != 0) rings.insert(last);
  for (const auto& entry : notices_) rings.insert(entry.second.rings.begin(), entry.second.rings.end());
  std::erase_if(rings_, [&](const auto& entry) { return !rings.contains(entry.first); });
  for (const Id id : rings) {
    const std::string* const text = keep(id);
    if (std::optional<Ring> ring = text != nullptr && !rings_.contains(id) ? read<Ring>(*text) : std::nullopt)
      rings_[id] = {std::move(*ring)};
    if (!rings_.contains(id)) continue;
    KnownRing& ring = rings_[id];
    keep_coverage(ring.coverage);
    keep_coverage(ring.first_homes);
    std::ranges::for_each(ring.addresses, keep);
    if (ring.servers.empty()) ring.servers = servers_of(ring.coverage, kept);
  }
  for (const auto& entry : past_) keep_coverage(entry.second.coverage);
  if (kept != blobs_) {
    blobs_ = std::move(kept);
    ++version_;
    ++history_version_;
  }
  blobs_version_ = has_all ? version_ : 0;
}

template <typename Visit>
void News::for_each_line(Visit visit) const {
  for (const auto& [id, text] : blobs_) visit(blob_line(id, cache_, *text));
  for (const auto& [key, held] : lines_)
    visit(Line{key.first, key.second, held.tick, held.cache, held.tags, held.payload});
}

News::Lack News::lack_of(const Board& board, Id owner) const {
  constexpr size_t kBytesOfNumbers = 64;
  std::vector<std::pair<Key, std::pair<Tick, bool>>> there;  // with whether it has ended
  there.reserve(board.lines.size());
  size_t spent = 0;
  for (const Line& line : board.lines) {
    if (line.cache == cache_ || line.kind == Kind::floor) spent += line.whole.size();
    if (line.kind == Kind::notice || (line.cache == cache_ && line.kind != Kind::floor))
      there.push_back({{line.kind, line.key}, {line.tick, line.payload.empty()}});
  }
  std::ranges::sort(there, std::greater());
  Lack lack;
  size_t needed = 0;
  for_each_line([&](const Line& line) {
    needed += kBytesOfNumbers * (line.kind == Kind::past ? 3 : 1) + line.payload.size();
    const Key key{line.kind, line.key};
    const auto found =
        std::ranges::lower_bound(there, key, std::greater(), [](const auto& each) { return each.first; });
    const bool is_there = found != there.end() && found->first == key;
    if (line.kind == Kind::notice && line.key == owner && is_there) lack.own_tick = found->second.first;
    if (is_there && found->second >= std::pair(line.tick, line.payload.empty())) return;
    const bool is_of_another = line.kind == Kind::notice && line.key != owner && !line.payload.empty();
    is_of_another ? void(lack.has_late_notices = true) : void(lack.lines += line.text());
  });
  lack.is_bloated = spent > 2 * needed + kSlackBytes;
  return lack;
}

std::string News::rewrite(const Board& board, std::string_view floors) const {
  const std::set<Id> dropped = sections_to_drop(board);
  std::string text;
  std::set<std::pair<Id, Tick>> unfloored;
  for (const Line& line : board.lines) {
    const bool is_replaced =
        line.cache == cache_ || (line.kind == Kind::notice && tick_of(line.kind, line.key) >= line.tick);
    if (line.kind == Kind::floor || is_replaced || dropped.contains(line.cache)) continue;
    text += line.whole;
    if (line.kind == Kind::past) unfloored.emplace(line.key, line.tick);
  }
  for_each_line([&](const Line& line) { text += line.text(); });
  for (const auto& [key, entry] : past_) {
    unfloored.emplace(key, entry.tick);
    for (const Past::Part& part : entry.parts) {
      if (entry.counts_for(part, board.identity)) unfloored.emplace(part.key, part.tick);
    }
  }
  for (const Line& line : board.lines) {
    if (line.kind == Kind::floor && unfloored.erase({line.key, line.tick}) != 0) text += line.whole;
  }
  return text.append(floors);
}

void News::put_notice(Id owner, const Notice& notice, Tick tick, const Blobs& blobs) {
  const bool has_same_rings = notices_.contains(owner) && notices_[owner].rings == notice.rings;
  notices_[owner] = {notice, tick, tags_};
  lines_[{Kind::notice, owner}] = {tick, cache_, tags_, write(notice)};
  ++version_;
  if (!has_same_rings) keep_needed_blobs({}, blobs);
}

void News::end_notice(Id owner, Tick tick) {
  Held& held = lines_.try_emplace({Kind::notice, owner}, Held{0, cache_, tags_}).first->second;
  held = {tick, held.cache, held.tags, ""};
  notices_.erase(owner);
  ++version_;
}

void News::put_past(Id key, const Past& past, Tick tick, Tags tags, const Blobs& blobs) {
  const std::string payload = write(past);
  const Line line{Kind::past, key, tick, cache_, tags, payload};
  clock_ = std::max(clock_, tick);
  if (is_news(line) && take_past(line)) keep_needed_blobs({}, blobs);
}

void News::put_drain(Identity server, bool is_drained, Tick tick) {
  take({Kind::drain, server, tick, cache_, {tags_[0]}, is_drained ? "1" : ""});
}

Tick News::tick_of(Kind kind, Id key) const {
  const auto held = lines_.find({kind, key});
  return held == lines_.end() ? 0 : held->second.tick;
}

const News::KnownRing* News::ring(Id id) const {
  const auto found = rings_.find(id);
  return found == rings_.end() ? nullptr : &found->second;
}

Id News::last_ring() const {
  const auto newest = std::ranges::max_element(
      past_, {}, [](const auto& entry) { return std::pair(entry.second.ring != 0, entry.second.tick); });
  return newest == past_.end() ? 0 : newest->second.ring;
}

}  // namespace ketamux::notices
