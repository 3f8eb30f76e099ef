// What the lines of a board say. Payloads are JSON, with the names of these fields; a later release may add more.
#pragma once

#include <set>

#include "proxy/notices/board.h"

namespace ketamux::notices {

using Ids = std::set<Id>;
using Identities = std::set<Identity>;
// Prefixes, the longest first, each with whether its keys go to the pool.
using Rules = std::vector<std::pair<std::string, bool>>;

// An item with some of the bytes of a stopped proxy's journals.
struct JournalPart {
  bool operator==(const JournalPart&) const = default;
  bool operator<(const JournalPart& other) const {
    return std::pair(holder, hash) < std::pair(other.holder, other.hash);
  }

  Identity holder = 0;
  Id hash = 0;  // of its value, and so in its key
};

// One proxy's share of the copier's work for one ring.
struct Copying {
  bool operator==(const Copying&) const = default;

  Id ring = 0;              // its shape and version, in which pools with other keys are alike
  bool is_in_step = false;  // it has made the copies that its own writes left out while keys were contested
  Identities done;          // the servers that have given all that they had to
  std::map<Identity, std::string> failed;  // and those that cannot, with the cause
  uint64_t listed_servers = 0;
  // Each in items and in bytes: what those have to give, what of that has been dealt with, and what had to be copied.
  std::array<uint64_t, 2> listed{};
  std::array<uint64_t, 2> checked{};
  std::array<uint64_t, 2> copied{};
};

// One proxy's share of a renewal: see folding.h.
struct Renewed {
  bool operator==(const Renewed&) const = default;

  Tick up_to = 0;  // of a past entry
  Identities servers;
};

// What one pool of one process tells the others. Its *claims* are its rings and its debts.
struct Notice {
  bool operator==(const Notice&) const = default;

  std::string name;  // for people
  Id host = 0;       // see control/notices/host.h
  Id process = 0;
  int64_t lease_ms = 0;
  Tick call = 0;            // every proxy is to post a notice with a higher tick
  std::vector<Id> rings;    // the blob of the one in use, and then those that it is about to use or has just used
  Identities debts;         // the servers that may have missed writes which only its journals know of
  Ids heard;                // the claims, its own too, by which its workers go
  Identities down;          // by its own probes
  Identities unfit;         // those, and the ones that it has yet to catch up
  Identities doubts;        // where its writes may still land
  bool is_alone = false;    // it takes the shortcuts of a proxy that is alone
  bool is_stopped = false;  // only its debts and doubts are left, for whoever has its journals
  bool is_in_fleet = false;
  bool is_remote = false;             // it is in another region, so its probes say nothing of the servers
  Id copier = 0;                      // a hash of which keys its copier takes; 0 if it has none
  std::vector<Copying> copying;       // one, while there is work
  std::vector<Renewed> renewed;       // one, until the fold is made
  Ids backlogs;                       // hashes of the names of the far pools that lack writes which only it knows of
  std::vector<JournalPart> journals;  // of the debts of one that is stopped
};

// A ring without its history.
struct Spread {
  bool operator==(const Spread&) const = default;

  Id layout = 0;                // a blob
  Id servers = 0;               // a blob with each member's identity, or 0 for a source that is given up
  std::vector<size_t> flipped;  // the members that are off the ring, and the spares that are on it
  // The same for the ring of the acting homes, if that is another. Sources have none.
  std::vector<size_t> flipped_by_drains;
};

// Which servers get the writes of which keys.
struct Coverage {
  bool operator==(const Coverage&) const = default;

  std::vector<Spread> rings;  // and then its warm-ups' sources
  std::string pool;
  Rules rules;
};

// All that gives a key its places and its primary. See pool/view/view.h.
struct Ring {
  uint64_t version = 0;
  Id file = 0;    // a hash of what the owner's file asks for
  Id shape = 0;   // a hash of what decides the places, without the pool's name and routes
  Id parent = 0;  // the shape that it follows from
  Id tag = 0;
  Id past = 0;  // the key of the past entry that it leaves
  Coverage coverage;
  Identities down;
  uint64_t began = 0;
  uint64_t copied_up_to = 0;
  Identities left_behind;
  std::vector<std::array<uint64_t, 2>> warm_ups;  // when each one's ring began and ended
  std::vector<std::array<uint64_t, 5>> ranks;     // identity, joined, last loss, and the process's id and start
  Coverage first_homes;
  bool has_changed_homes = false;
  std::vector<Id> addresses;  // a blob for each ring of the coverage: see control/notices/addresses.h
};

// A claim that has ended, and for which servers need a floor.
struct Past {
  enum class Of : uint8_t {
    ring,  // or, with no rings, the routes of another pool
    debt,  // it was not paid; the key is the server's identity
    all_keys
  };
  // The floors of an entry that a fold has replaced are good for the fold too.
  struct Part {
    Id key = 0;
    Tick tick = 0;
    bool is_debt = false;
    Identities servers;  // in a digest, the only ones for which it counts
  };

  [[nodiscard]] bool counts_for(const Part& part, Identity server) const {
    return is_digest ? part.servers.contains(server) : !part.is_debt || part.key == server;
  }

  Of of = Of::ring;
  Coverage coverage;
  Id ring = 0;  // the latest is kept, for a process that starts with no state
  bool is_fold = false;
  bool is_digest = false;     // a fold that replaces only its parts: see folding.h
  bool costs_misses = false;  // a fold that hides items which counted
  std::vector<Part> parts;
};

template <typename Record>
std::string write(const Record& record);
// Nothing if it is damaged.
template <typename Record>
std::optional<Record> read(std::string_view payload);

}  // namespace ketamux::notices
