#include "proxy/control/health/abilities.h"

namespace ketamux::control {

Abilities::Abilities(std::string_view text)
    : version_text(text.substr(0, 64)), version(protocol::ServerVersion::parse(text)) {}

bool Abilities::may_be_memcached() const { return version != protocol::ServerVersion() && !version.is_ketamux; }

void Abilities::learn(const protocol::StatsReply& stats, const protocol::StatsReply& settings) {
  is_proxy = !stats.number("curr_items") || stats.number("proxy_conn_requests");
  has_cas = settings.text("cas_enabled") != "no";
  can_flush = settings.text("flush_enabled") != "no";
  evicts = settings.text("evictions") != "off";
  keeps_items_through_restart = !settings.text("memory_file").empty() && settings.text("memory_file") != "(null)";
  renumbers_on_reads = !version.keeps_cas_of_moved_items() && stats.number("extstore_limit_maxbytes") &&
                       settings.number("ext_recache_rate") != 0;
}

std::vector<Fallback> Abilities::fallbacks() const {
  std::vector<Fallback> all;
  const auto add_if = [&](bool applies, std::string_view cause, std::string_view remedy) {
    if (applies) all.push_back({cause, remedy});
  };
  add_if(is_proxy,
         "it is a proxy, or gives no stats, so its CAS cannot tell old items from new: of the keys that move to it, it "
         "keeps only those most recently used",
         "list the memcached servers themselves, or raise limits.journal");
  add_if(
      is_balanced,
      "its address leads to several servers, as a load balancer's does, so connections see different values of a key",
      "list the servers themselves; in Kubernetes, use a headless Service with `discover: dns`");
  add_if(!has_cas, "CAS is turned off: of the keys that move to it, it keeps only those most recently used",
         "start memcached without -C, or raise limits.journal");
  add_if(renumbers_on_reads,
         "its extstore gives old items a new CAS: of the keys that move to it, it keeps only those most recently used",
         "upgrade memcached to 1.6.24 or later, or raise limits.journal");
  add_if(refuses_marker,
         "it is full and refuses the item by which its CAS is read: of the keys that move to it, it keeps only those "
         "most recently used",
         "start memcached without -M, or give it more memory");
  add_if(!can_keep_board(), "it cannot keep a board, so proxies learn of each other only through the other servers",
         "keep at least one plain memcached with CAS in the pool, or run one proxy with state_dir");
  add_if(refuses_board, "it takes no notices, since it is full or a newer release of ketamux has written its board",
         "start memcached without -M and with items of up to 1 MB, and run the same release everywhere");
  add_if(
      !version.has_meta(),
      "it has no meta commands, so only those that classic ones can stand in for work, and its items cannot be copied",
      "upgrade memcached to 1.6.13 or later");
  add_if(version.has_meta() && !version.has_final_meta_syntax(),
         "it has an early form of the meta commands, so keys that are not text, a delete with a CAS, and ms with I are "
         "refused, and a store returns no CAS",
         "upgrade memcached to 1.6.13 or later");
  add_if(version.has_final_meta_syntax() && !version.compares_on_delete(),
         "it misreads a delete with a CAS, so that is refused", "upgrade memcached to 1.6.13 or later");
  add_if(!can_flush, "it refuses flush_all; if it misses one that other servers ran, it returns as if empty",
         "start memcached without -F, or set allow_flush_all: false");
  return all;
}

}  // namespace ketamux::control
