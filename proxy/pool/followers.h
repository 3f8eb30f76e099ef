// Brings a key's followers in line with its primary, however many proxies do so at once.
//
// A follower is *claimed*: it gets a placeholder if it has no item, and its CAS is read. Then the primary's item is
// fetched, and the follower is *filled* with it by that CAS. So no fill can undo one that was fetched later.
//
// A fill that is defeated is tried again, and three tries are enough: whoever defeats the third made its claim after
// the second was defeated, and so has fetched what the primary held after our commands.
#pragma once

#include "proxy/pool/item.h"

namespace ketamux::pool {

// What one batch of a key's writes leaves to the next, which then starts a round trip sooner.
struct KeptClaims {
  struct Claim {
    ServerId server;
    protocol::ServerProcess process;
    uint64_t cas;
  };

  explicit KeptClaims(base::MemoryPool& memory) : claims(memory) {}

  bool are_wanted = false;  // more writes of the key are waiting
  ServerId primary = ServerId::none;
  base::PooledVector<Claim> claims;
};

class Followers {
 public:
  // `kept` is null for a copy.
  Followers(KeyPlaces& places, const Place& primary, KeptClaims* kept)
      : places_(places), primary_(primary), kept_(kept), open_(places.memory()) {}

  // Begins to claim it.
  void add(const Place& place);
  base::Task<> await_claims();
  // The first try is with `item`, which was asked for after await_claims().
  base::Task<> fill(const Item& item);

  // They will not be filled. In a proxy that is alone, a delete must not take a placeholder of theirs for an item.
  void abandon();

  // Whether any is claimed and not yet filled.
  [[nodiscard]] bool any() const { return !open_.empty(); }
  // Those that may still hold an older value, and why the last of them may.
  [[nodiscard]] const PlaceSet& failed() const { return failed_; }
  [[nodiscard]] std::optional<Failure> failure() const { return failure_; }
  // How many have taken an item.
  [[nodiscard]] size_t stored() const { return stored_; }
  [[nodiscard]] base::MemoryPool& memory() const { return places_.memory(); }

 private:
  struct Follower {
    const Place* place;
    freshness::Journal::Stamp stamp;
    std::optional<uint64_t> cas;  // none if the claim found no item; 0 if none is to be compared
    Call look;
    Call fill;
    bool is_done = false;
  };

  void claim(Follower& follower, protocol::Verb verb);
  Call look_for_cas(const Place& place);
  base::Task<> try_to_fill(const Item& item, bool keeps_claims);
  base::Task<> await_fill(Follower& follower, const Item& item, bool stores);
  void note_empty(const Follower& follower, const Item& item);
  void fail(Follower& follower, Failure failure);

  KeyPlaces& places_;
  const Place& primary_;
  KeptClaims* kept_;
  base::PooledVector<Follower> open_;
  size_t stored_ = 0;
  PlaceSet failed_;
  std::optional<Failure> failure_;
};

}  // namespace ketamux::pool
