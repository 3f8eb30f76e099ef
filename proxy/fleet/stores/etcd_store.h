// The Store on etcd 3.4 or later, by its HTTP gateway. Its keys are under "ketamux/NAME/":
//
//   view           the fleet's view
//   members/ID     each member's report, with a lease
//   agreed/view    a view of format 1, which is read while there is no other
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proxy/fleet/store.h"
#include "proxy/fleet/stores/api_client.h"

namespace ketamux::fleet {

class EtcdStore final : public Store {
 public:
  EtcdStore(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, const conf::Fleet& settings)
      : client_(loop, memory, resolver, "etcd", settings.etcd, settings),
        prefix_("ketamux/" + settings.name + '/'),
        length_(settings.lease) {}

  base::Task<std::optional<Entry>> read_view() override;
  base::Task<Outcome> write_view(Entry entry) override;
  base::Task<> watch_view(const std::function<void()>& on_change) override;
  base::Task<bool> keep_report(uint64_t member, std::string report) override;
  base::Task<> drop_report(uint64_t member) override;
  base::Task<std::optional<std::vector<std::string>>> list_reports() override;

  void set_access(conf::Access access) override { client_.set_access(std::move(access)); }
  [[nodiscard]] std::string trouble() const override { return client_.trouble(); }
  [[nodiscard]] bool is_refusing() const override { return client_.is_refusing(); }
  [[nodiscard]] base::MemoryPool& memory() const { return client_.memory(); }

 private:
  // Calls `read` if the outcome is done. A call is refused if its lease has ended.
  using Reader = std::function<void(const nlohmann::json& reply)>;
  base::Task<Outcome> call(const char* path, std::string body, const Reader& read);
  base::Task<std::optional<Entry>> read(std::string key);
  base::Task<bool> log_in();
  [[nodiscard]] ApiClient::Request request_for(const char* path, std::string body) const;

  ApiClient client_;
  std::string prefix_;
  std::chrono::milliseconds length_;
  std::string token_;  // from the last login
  size_t token_turn_ = 0;
  std::string lease_;   // empty for none
  std::string report_;  // that is stored with it
};

}  // namespace ketamux::fleet
