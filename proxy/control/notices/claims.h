// What this proxy claims, and which claims it honours: its workers treat the places that those bypass as contested.
//
// A claim is used only when every other proxy says that it has heard it. A proxy says so once its workers honour the
// claim. It honours it until it has posted that it no longer does, and has then still found nobody who claims it.
#pragma once

#include "proxy/notices/news.h"

namespace ketamux::control {

class Claims {
 public:
  // Before each draft of the notice. `running` is what is claimed now. The notice is posted up to the tick.
  void update(notices::Ids running, notices::Tick posted) {
    posted_ = posted;
    running_ = std::move(running);
    std::erase_if(withdrawn_at_,
                  [&](const auto& each) { return running_.contains(each.first) || each.second <= posted; });
    honoured_ = running_;
    honoured_.insert(said_heard_.begin(), said_heard_.end());
    for (const auto& entry : withdrawn_at_) honoured_.insert(entry.first);
  }
  [[nodiscard]] const notices::Ids& honoured() const { return honoured_; }
  // A pool that no view has yet serves nothing, and its first view will honour them all. That view may itself wait for
  // this answer, if another pool of the process is of the same cache.
  [[nodiscard]] notices::Ids heard() const { return adopted_ ? common_to(running_, *adopted_) : running_; }

  // The notice has a new tick.
  void note_notice(const notices::Notice& notice, notices::Tick tick) {
    for (const notices::Id id : honoured_) {
      if (!running_.contains(id)) withdrawn_at_.try_emplace(id, tick);
    }
    said_heard_ = notice.heard;
    const auto before = std::exchange(claimed_at_, {});
    const auto claim = [&](notices::Id id) { claimed_at_[id] = before.contains(id) ? before.at(id) : tick; };
    std::ranges::for_each(notice.rings, claim);
    std::ranges::for_each(notice.debts, claim);
  }
  // After a lapse of the lease, others may have ended them.
  void claim_anew() { claimed_at_.clear(); }
  [[nodiscard]] bool is_heard_by_all(notices::Id id, const notices::News& news, notices::Id owner) const {
    const auto has_heard = [&](const auto& each) {
      return each.first == owner || each.second.is_stopped || each.second.heard.contains(id);
    };
    return claimed_at_.contains(id) && claimed_at_.at(id) <= posted_ && std::ranges::all_of(news.notices(), has_heard);
  }

  // Of a view that honours just what is honoured now.
  void on_publishing() {
    published_ = honoured_;
    adopted_ = adopted_ ? common_to(*adopted_, published_) : published_;
  }
  void on_adopted() { adopted_ = published_; }

 private:
  static notices::Ids common_to(const notices::Ids& one, const notices::Ids& other) {
    notices::Ids both;
    std::ranges::set_intersection(one, other, std::inserter(both, both.end()));
    return both;
  }

  notices::Tick posted_ = 0;
  notices::Ids running_;
  notices::Ids honoured_;
  notices::Ids published_;
  std::optional<notices::Ids> adopted_;  // none before its first view
  notices::Ids said_heard_;
  std::map<notices::Id, notices::Tick> withdrawn_at_;
  std::map<notices::Id, notices::Tick> claimed_at_;
};

}  // namespace ketamux::control
