// The real Store: etcd 3.4 or later.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proxy/fleet/etcd/gateway.h"
#include "proxy/fleet/store.h"

namespace ketamux::etcd {

class EtcdStore final : public fleet::Store {
 public:
  EtcdStore(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, const conf::Fleet& settings)
      : gateway_(loop, memory, resolver, settings) {}

  base::Task<std::optional<fleet::LeaseId>> grant(net::Duration length) override;
  base::Task<Outcome> renew(fleet::LeaseId lease) override;
  base::Task<Outcome> revoke(fleet::LeaseId lease) override;
  base::Task<Committed> commit(const fleet::Transaction& transaction) override;
  base::Task<std::optional<Listing>> list(std::string prefix) override;
  base::Task<> watch(std::string prefix, fleet::Revision after, const OnChange& on_change,
                     const fleet::Entries& copy) override;

  void set_access(conf::Access access) { gateway_.set_access(std::move(access)); }

  [[nodiscard]] std::string trouble() const override { return gateway_.trouble(); }
  [[nodiscard]] bool is_refusing() const override { return gateway_.is_refusing(); }
  [[nodiscard]] base::MemoryPool& memory() const { return gateway_.memory(); }

 private:
  // Calls `read` if the outcome is done.
  using Reader = std::function<void(const nlohmann::json& reply)>;
  base::Task<Outcome> call(const char* path, const std::string& request, const Reader& read);
  base::Task<> check_progress(std::string prefix, const fleet::Entries& copy, const fleet::Revision& seen);

  Gateway gateway_;
};

}  // namespace ketamux::etcd
