// All that one pool has read on its boards, or is to post there. Of two lines with the same kind and key the higher
// tick wins, so boards can be merged in any order. No I/O and no clock.
#pragma once

#include <map>
#include <memory>

#include "proxy/notices/records.h"

namespace ketamux::notices {

using Blobs = std::map<Id, std::shared_ptr<const std::string>>;
Id add_blob(Blobs& blobs, std::string text);
// One for each member. Nothing if the blob is missing or damaged.
std::optional<std::vector<Identity>> identities_of(const Spread& spread, const Blobs& blobs);

template <typename Record>
struct Ticked : Record {
  Tick tick = 0;
  Tags tags{};
};

class News {
 public:
  struct KnownRing : Ring {
    Identities servers;  // its members and sources
  };
  // What a board lacks.
  struct Lack {
    std::string lines;
    bool has_late_notices = false;  // of other owners, who are probably about to post them; those are not in `lines`
    bool is_bloated = false;
    Tick own_tick = 0;  // of the owner's notice there
  };

  explicit News(Id cache) : cache_(cache) {}

  // Lines of other sections count if they have one of these.
  void set_tags(Tags tags);
  // False if a line that counts is damaged.
  bool merge(const Board& board);
  [[nodiscard]] Lack lack_of(const Board& board, Id owner) const;
  // The board's lines with this news in place of its section. `floors` are lines to add.
  [[nodiscard]] std::string rewrite(const Board& board, std::string_view floors) const;

  Tick next_tick(Tick now) { return clock_ = std::max(clock_ + 1, now); }
  void put_notice(Id owner, const Notice& notice, Tick tick, const Blobs& blobs);
  // With the tick of the notice itself, a later one of its owner still wins.
  void end_notice(Id owner, Tick tick);
  void put_past(Id key, const Past& past, Tick tick, Tags tags, const Blobs& blobs = {});
  void put_drain(Identity server, bool is_drained, Tick tick);

  [[nodiscard]] const std::map<Id, Ticked<Notice>>& notices() const { return notices_; }
  [[nodiscard]] const std::map<Id, Ticked<Past>>& past() const { return past_; }
  [[nodiscard]] const Identities& drains() const { return drains_; }
  [[nodiscard]] const Blobs& blobs() const { return blobs_; }
  // Of a line, even if it has no payload any more. 0 if there is none.
  [[nodiscard]] Tick tick_of(Kind kind, Id key) const;
  // Null if it is unknown.
  [[nodiscard]] const KnownRing* ring(Id id) const;
  // Those of the notices, and the last.
  [[nodiscard]] const std::map<Id, KnownRing>& rings() const { return rings_; }
  // The one that has ended last, or 0.
  [[nodiscard]] Id last_ring() const;
  [[nodiscard]] Id cache() const { return cache_; }
  [[nodiscard]] const Tags& tags() const { return tags_; }
  // Changes whenever a board may have come to lack more, or to mean more.
  [[nodiscard]] uint64_t version() const { return version_; }
  // Changes with the past, the blobs and the drains.
  [[nodiscard]] uint64_t history_version() const { return history_version_; }

 private:
  using Key = std::pair<Kind, Id>;
  struct Held {
    Tick tick;
    Id cache;
    Tags tags;
    std::string payload;
  };

  [[nodiscard]] bool counts(const Line& line) const;
  [[nodiscard]] bool is_news(const Line& line) const;
  bool take_drains_of_peers(const Board& board);
  bool take(const Line& line);
  bool take_notice(const Line& line);
  bool take_past(const Line& line);
  void hold(const Line& line);
  void drop_old_endings();
  void keep_needed_blobs(const Board& board, const Blobs& offered);
  template <typename Visit>
  void for_each_line(Visit visit) const;

  Id cache_;
  Tags tags_{};
  Tick clock_ = 0;
  Tick forgotten_up_to_ = 0;  // lines with no payload
  uint64_t version_ = 1;
  uint64_t history_version_ = 1;
  uint64_t blobs_version_ = 0;  // the version for which it has all blobs and no others
  std::map<Key, Held> lines_;   // but for blobs
  Blobs blobs_;
  // What they say.
  std::map<Id, Ticked<Notice>> notices_;
  std::map<Id, Ticked<Past>> past_;
  std::map<Id, KnownRing> rings_;
  Identities drains_;
};

}  // namespace ketamux::notices
