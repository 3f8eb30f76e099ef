// Follows one operation through mcrouter's tree of route handles, to the servers that it can reach.
#pragma once

#include <optional>

#include "conf/import/mcrouter_pools.h"

namespace ketamux::conf::mcrouter {

// A list of servers, of which a key's hash picks one.
struct Copy {
  std::string name;  // of the pool that they are from
  std::vector<const Server*> servers;
  bool uses_crc32 = false;
  bool is_each = false;  // its one server is discovered, and each member is a copy of its own

  [[nodiscard]] bool is_sharded() const;
  // Whether both give every key to the same address.
  bool operator==(const Copy& other) const;
};

struct Shadow {
  Copy copy;
  double share = 1;

  bool operator==(const Shadow& other) const = default;
};

struct Reach {
  Place place;                  // of the handle that decides
  std::vector<Copy> copies;     // empty if mcrouter answers by itself
  bool takes_all = true;        // or else only some of the copies get a request
  std::vector<Copy> fallbacks;  // asked after an error
  std::vector<Copy> sources;    // of a warm-up
  std::optional<Shadow> shadow;
  bool is_spread = false;         // no copy is asked before the others
  std::vector<Copy> first_level;  // asked before the copies, and filled from them
  std::vector<Copy> short_lived;  // written with another lifetime
  bool is_member = false;         // it stands for as many handles as its server has members
};

bool is_read(std::string_view operation);

class Handles {
 public:
  Handles(const Node& root, Pools& pools, Notes& notes);

  // `operation` is one of mcrouter's names, such as `get` or `incr`.
  Reach reach(const Node& handle, std::string_view operation);

 private:
  void collect_names(const Node& node);
  void define(const std::string& name, const Node& handle);
  void spend(const Node& at, size_t steps);

  // A handle can stand for several, as `Pool|A` does for each of its servers.
  std::vector<Reach> follow(const Node& node);
  std::vector<Reach> follow_text(const Node& node);
  // `keys` is the handle's object, or what comes after the bar of its short form.
  std::vector<Reach> follow_type(const std::string& type, const Node& keys);
  Reach follow_one(const Node& node);
  std::vector<Reach> follow_children(const Node& keys);
  std::vector<Reach> each_server(const Node& pool);

  Reach pool_route(const Node& keys);
  Reach hash_route(const Node& keys);
  Reach operation_selector(const Node& keys);
  Reach group_route(const std::string& type, const Node& keys);
  Reach failover_route(const std::string& type, const Node& keys);
  Reach warm_up_route(const Node& keys);
  Reach two_level_route(const Node& keys);
  Reach exptime_route(const Node& keys);
  Reach key_route(const Node& keys);
  Reach migrate_route(const Node& keys);
  std::optional<Shadow> read_shadow(const Node& shadow, size_t servers);

  Pools& pools_;
  Notes& notes_;
  std::map<std::string, const Node*> named_;
  std::string_view operation_;
  size_t depth_ = 0;
  size_t steps_ = 0;
};

}  // namespace ketamux::conf::mcrouter
