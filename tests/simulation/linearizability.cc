// Wing and Gong's search, with Lowe's memo of the places that it has been to.
#include "tests/simulation/linearizability.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_set>

#include "tests/simulation/lifetimes.h"

namespace ketamux::simulation {
namespace {

constexpr size_t kMostSearchSteps = 3'000'000;

uint64_t mix(uint64_t hash, uint64_t more) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ 0x9e3779b97f4a7c15) * (more * 2 + 0xbf58476d1ce4e5b9);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

// The item of the one memcached.
struct Register {
  [[nodiscard]] bool holds(const Value& value) const {
    if (value.origin != origin || value.increments != increments) return false;
    if (!value.appends) return true;
    uint64_t hash = 0;
    for (const size_t append : *value.appends) hash = mix(hash, append);
    return hash == hash_of_appends;
  }
  [[nodiscard]] uint64_t hash() const {
    const auto id = [](const Operation* operation) { return operation != nullptr ? operation->id + 1 : 0; };
    return mix(mix(mix(mix(hash_of_appends, id(origin)), increments), id(changed_by)), id(missed_by));
  }

  const Operation* origin = nullptr;  // null if there is no item
  const Operation* changed_by = nullptr;
  const Operation* missed_by = nullptr;  // a loss hides an item, and only a write removes it
  uint64_t increments = 0;
  size_t appends = 0;
  uint64_t hash_of_appends = 0;
};

// The last moment at which it can have run.
Time end_of(const Operation& operation) { return std::max(operation.ended, operation.settled); }

bool met_since_token(const Operation& cas, unsigned allows) {
  return cas.key->met(allows, cas.token->sent, end_of(cas));
}

// Whether a write that the read may have seen was still unconfirmed when its only copy could be lost.
bool may_have_seen_an_undone_write(const Key& key, const Operation& read) {
  if (!key.met(Trouble::undoing | Trouble::promotion, read.sent, kNever)) return false;
  return std::ranges::any_of(key.writes, [&](const Operation* write) {
    if (write->sent > read.ended || write->settled < read.sent || write->result == Result::refused) return false;
    if (write->result != Result::failed) return key.met(Trouble::undoing, read.sent, write->ended);
    const auto next = std::ranges::find_if(
        key.writes, [&](const Operation* later) { return later->is_confirmed_change() && precedes(*write, *later); });
    const Time end = next == key.writes.end() ? write->settled : std::min(write->settled, (*next)->ended);
    return end >= read.sent && key.met(Trouble::undoing | Trouble::promotion, read.sent, end);
  });
}

class Search {
 public:
  explicit Search(const Key& key) : key_(key) {
    for (const Operation* write : key.writes) {
      // What a failed delete or touch may have done is among the key's troubles and lifetimes.
      const bool may_show = write->reached_a_server || write->effect() == Effect::increments;
      if (write->result == Result::failed && may_show) optional_.push_back({write});
      if (write->token != nullptr && write->reached_a_server && !write->is_answered())
        swapped_.push_back(&write->token->seen);
      if (write->is_answered() || write->result == Result::silent) required_.push_back({write});
    }
    for (const Operation* read : key.reads) {
      if (rules_of(read->verb).gives_token && read->is_answered() && !may_have_seen_an_undone_write(key, *read))
        required_.push_back({read});
    }
    std::ranges::sort(required_, {}, [](const Step& step) { return step.operation->id; });
    for (Step& step : required_) {
      const Operation& operation = *step.operation;
      const bool has_swapped = operation.token != nullptr && operation.result == Result::done;
      if (has_swapped && !met_since_token(operation, Trouble::old_token)) step.needs = &operation.token->seen;
      if (operation.seen.origin != nullptr) step.needs = &operation.seen;
      if (step.needs != nullptr) finders_.push_back(&step);
    }
    std::ranges::sort(finders_, {}, origin_needed);
    for (const Step* const finder : finders_) note_appends(*finder->needs);
  }

  void run() {
    for (const Effort effort : {Effort::greedy, Effort::pruned, Effort::whole}) {
      effort_ = effort;
      visited_.clear();
      if (extend({})) return;
    }
    if (visited_.size() > kMostSearchSteps)
      fail_with_history(key_, stuck_->sent, stuck_->ended,
                        "the search for an order is too long at " + describe(*stuck_));
    const Register& item = furthest_.item;
    Time from = stuck_->sent;
    for (const Operation* each : {item.changed_by, stuck_->token, stuck_->seen.origin})
      from = each != nullptr ? std::min(from, each->sent) : from;
    if (passed_over_ != nullptr) {
      fail_with_history(key_, from, std::max(stuck_->ended, passed_over_->ended),
                        fmt::format("not linearizable: {}, needs the value from before {}", describe(*passed_over_),
                                    describe(*stuck_)));
    }
    const std::string held =
        item.origin == nullptr ? "no item" : fmt::format("#{}+{}", item.origin->id, item.increments);
    fail_with_history(key_, from, stuck_->ended,
                      fmt::format("not linearizable: {}, where the longest order has {}", describe(*stuck_), held));
  }

 private:
  // Any order that is found is a true one. The first two only leave some untried, since there can be too many.
  enum class Effort : uint8_t {
    greedy,  // as `pruned`, and a step that changes nothing is taken as soon as it fits
    pruned,  // see is_of_use()
    whole,
  };
  struct Step {
    const Operation* operation;
    const Value* needs = nullptr;  // what the item must be when it is taken
    bool is_taken = false;
  };
  struct Position {
    Register item;
    size_t first_left = 0;  // of required_
    size_t taken = 0;
    uint64_t hash_of_taken = 0;
    Time last_sent{};  // of those taken
    Time last_change_sent{};
  };

  void note_appends(const Value& seen) {
    if (!seen.appends) return;
    for (const size_t append : *seen.appends) appended_to_[append] = seen.origin;
  }

  static size_t origin_needed(const Step* step) { return step->needs->origin->id; }
  [[nodiscard]] std::span<const Step* const> finders_of(const Operation& origin) const {
    return {std::ranges::lower_bound(finders_, origin.id, {}, origin_needed),
            std::ranges::upper_bound(finders_, origin.id, {}, origin_needed)};
  }
  // A step other than `now` that has yet to find a value of this item for which `test` holds, or null.
  const Step* awaiter(const Register& item, const Step& now, const auto& test) const {
    if (item.origin == nullptr) return nullptr;
    for (const Step* const step : finders_of(*item.origin)) {
      if (!step->is_taken && step != &now && test(*step->needs)) return step;
    }
    return nullptr;
  }

  bool extend(Position at) {
    while (at.first_left < required_.size() && required_[at.first_left].is_taken) ++at.first_left;
    if (at.first_left == required_.size()) return true;
    if (visited_.size() > kMostSearchSteps || !visited_.insert(mix(at.hash_of_taken, at.item.hash())).second)
      return false;

    // The steps that are left and began before any of them ended.
    std::vector<Step*> open;
    const Operation* first_to_end = required_[at.first_left].operation;
    for (size_t i = at.first_left; i < required_.size() && required_[i].operation->sent <= first_to_end->ended; ++i) {
      if (required_[i].is_taken) continue;
      open.push_back(&required_[i]);
      if (required_[i].operation->ended < first_to_end->ended) first_to_end = required_[i].operation;
    }
    if (stuck_ == nullptr || at.taken > furthest_.taken) {
      furthest_ = at;
      stuck_ = first_to_end;
      passed_over_ = nullptr;
    }
    if (effort_ == Effort::greedy) {
      const auto idle =
          std::ranges::find_if(open, [&](Step* step) { return is_due(*step, open) && is_idle(*step, at); });
      if (idle != open.end()) return take(**idle, (*idle)->operation->result, at);
      std::ranges::stable_sort(open, {}, [](const Step* step) { return step->operation->ended; });
    }
    return take_required(open, at) || take_optional(open, *first_to_end, at);
  }

  static bool is_due(const Step& step, const std::vector<Step*>& open) {
    return std::ranges::none_of(open, [&](const Step* each) { return precedes(*each->operation, *step.operation); });
  }

  bool is_idle(const Step& step, const Position& at) {
    const Result result = step.operation->result;
    Register after = at.item;
    return result != Result::silent && apply(step, result, after) && after.origin == at.item.origin &&
           (after.origin == nullptr || after.changed_by == at.item.changed_by) &&
           (after.missed_by == nullptr) == (at.item.missed_by == nullptr);
  }

  bool take_required(const std::vector<Step*>& open, const Position& at) {
    for (Step* const step : open) {
      if (!is_due(*step, open)) continue;
      const Result result = step->operation->result;
      for (const Result each : {Result::done, Result::absent, Result::present}) {
        if ((result == each || result == Result::silent) && take(*step, each, at)) return true;
      }
    }
    return false;
  }

  bool take_optional(const std::vector<Step*>& open, const Operation& first_to_end, const Position& at) {
    const Operation* increment_tried = nullptr;
    for (Step& step : optional_) {
      const Operation& write = *step.operation;
      if (write.sent > first_to_end.ended) break;
      if (step.is_taken || write.settled < at.last_sent || write.fenced < at.last_change_sent || !is_due(step, open))
        continue;
      if (write.effect() == Effect::increments) {  // they are all alike, so the one whose time ends first will do
        if (increment_tried != nullptr && increment_tried->settled <= write.settled &&
            increment_tried->fenced <= write.fenced)
          continue;
        increment_tried = &write;
      }
      if (is_of_use(step, at.item, first_to_end) && take(step, Result::done, at)) return true;
    }
    return false;
  }

  // A failed write is tried only where some reply or swap is likely to show it.
  [[nodiscard]] bool is_of_use(const Step& step, const Register& item, const Operation& next) const {
    const Operation& write = *step.operation;
    // Its item may also end at another time than the present one.
    if (makes_item(write.effect()))
      return effort_ == Effort::whole || !finders_of(write).empty() ||
             std::ranges::count(swapped_, &write, &Value::origin) != 0 || !may_find(item, next) ||
             !may_be_alive(*item.origin, *required_.back().operation) ||
             may_have_expired(write, *required_.back().operation);
    const auto lies_ahead = [&](const Value& value) {
      if (write.effect() == Effect::increments) return value.increments > item.increments;
      return value.appends && value.appends->size() > item.appends;
    };
    return awaiter(item, step, lies_ahead) != nullptr || std::ranges::any_of(swapped_, [&](const Value* value) {
             return value->origin == item.origin && lies_ahead(*value);
           });
  }

  bool take(Step& step, Result result, Position at) {
    const Operation& operation = *step.operation;
    if (!apply(step, result, at.item)) return false;
    // A failed store whose value nobody saw stays on offer, or else every choice among such would be searched.
    const bool is_failed = operation.result == Result::failed;
    if (is_failed && makes_item(operation.effect()) && finders_of(operation).empty()) return extend(at);
    at.taken += is_failed ? 0 : 1;
    at.hash_of_taken ^= mix(1, operation.id);
    at.last_sent = std::max(at.last_sent, operation.sent);
    if (operation.is_confirmed_change()) at.last_change_sent = std::max(at.last_change_sent, operation.sent);
    step.is_taken = true;
    if (extend(at)) return true;
    step.is_taken = false;
    return false;
  }

  [[nodiscard]] bool may_find(const Register& item, const Operation& finder) const {
    return item.origin != nullptr &&
           (item.missed_by == nullptr || key_.met(Trouble::comeback, item.missed_by->sent, end_of(finder))) &&
           may_be_alive(*item.origin, finder);
  }

  [[nodiscard]] bool may_miss(const Register& item, const Operation& finder) const {
    if (item.origin == nullptr || item.missed_by != nullptr) return true;
    if (key_.met(Trouble::loss, item.changed_by->sent, end_of(finder))) return true;
    Operation at_the_latest = finder;
    at_the_latest.ended = std::min(end_of(finder), finder.sent + 1h);
    return may_have_expired(*item.origin, at_the_latest);
  }

  // False if the step cannot have had this result here, or would take away a value that another has yet to find.
  bool apply(const Step& step, Result result, Register& item) {
    const Operation& operation = *step.operation;
    const Effect effect = operation.effect();
    if (!can_end_in(operation, result) || is_seen_on_other_item(operation, item)) return false;
    const bool has_missed = result == Result::absent || (effect == Effect::adds && result == Result::done);
    const bool may_be_phantom = !has_missed && step.needs == nullptr && !may_find(item, operation) &&
                                key_.met(Trouble::phantom, operation.sent, end_of(operation));
    if (may_be_phantom && !makes_item(effect) && effect != Effect::removes) return true;
    const bool fits_item =
        is_blind(operation) || may_be_phantom || (has_missed ? may_miss(item, operation) : may_find(item, operation));
    if (!fits_item || (step.needs != nullptr && !item.holds(*step.needs))) return false;
    if (effect == Effect::swaps && !has_missed && !token_explains(operation, result, item)) return false;
    item.missed_by = has_missed && item.origin != nullptr ? &operation : nullptr;
    return !changes_value(effect) || (result != Result::done && effect != Effect::removes) || change(step, item);
  }

  // Then the step that saw it could never be taken, which the search would find out only much later.
  [[nodiscard]] bool is_seen_on_other_item(const Operation& append, const Register& item) const {
    const auto seen = appended_to_.find(append.id);
    return seen != appended_to_.end() && seen->second != item.origin;
  }

  static bool is_blind(const Operation& operation) {
    return operation.effect() == Effect::stores || operation.verb == Verb::flush_all;
  }

  static bool can_end_in(const Operation& operation, Result result) {
    const Effect effect = operation.effect();
    if (result == Result::present) return effect == Effect::adds || effect == Effect::swaps;
    return result != Result::absent || !(is_blind(operation) || effect == Effect::adds);
  }

  static bool token_explains(const Operation& cas, Result result, const Register& item) {
    const bool fits = item.holds(cas.token->seen);
    return fits == (result == Result::done) || met_since_token(cas, fits ? Trouble::new_token : Trouble::old_token);
  }

  bool change(const Step& step, Register& item) {
    const Operation& operation = *step.operation;
    const Effect effect = operation.effect();
    const auto is_passed = [&](const Value& value) {
      if (effect == Effect::increments) return value.increments <= item.increments;
      if (effect != Effect::appends) return true;
      return value.appends && (value.appends->size() <= item.appends || (*value.appends)[item.appends] != operation.id);
    };
    if (const Step* const finder = awaiter(item, step, is_passed)) {
      if (&operation == stuck_) passed_over_ = finder->operation;
      return false;
    }
    if (effect == Effect::increments) {
      ++item.increments;
    } else if (effect == Effect::appends) {
      ++item.appends;
      item.hash_of_appends = mix(item.hash_of_appends, operation.id);
    } else {
      item = {effect == Effect::removes ? nullptr : &operation};
    }
    item.changed_by = &operation;
    return true;
  }

  const Key& key_;
  std::vector<Step> required_;
  std::vector<Step> optional_;                      // the writes that failed
  std::vector<const Step*> finders_;                // the steps that need a certain value, by its origin
  std::vector<const Value*> swapped_;               // those that a cas replaced, though its client was not told
  std::map<size_t, const Operation*> appended_to_;  // by an append's id: the origin of the value that showed it
  std::unordered_set<uint64_t> visited_;
  Effort effort_ = Effort::greedy;
  Position furthest_;
  const Operation* stuck_ = nullptr;
  const Operation* passed_over_ = nullptr;  // it needs the value that stuck_ would replace
};

}  // namespace

void check_linearizability(const Key& key) { Search(key).run(); }

}  // namespace ketamux::simulation
