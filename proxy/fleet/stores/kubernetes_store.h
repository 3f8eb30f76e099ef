// The Store on the API of Kubernetes. The view is the ConfigMap "ketamux-NAME", and each member's report an annotation
// of its own Lease, "ketamux-NAME-ID". All have the label ketamux-fleet.
//
// The API ends no Lease by itself. Their times are by its own clock, and whoever lists them deletes the old ones.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proxy/fleet/store.h"
#include "proxy/fleet/stores/api_client.h"

namespace ketamux::fleet {

class KubernetesStore final : public Store {
 public:
  KubernetesStore(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver, const conf::Fleet& settings);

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
  // Gives the status if it is a success or among the `expected`, and else 0. It calls `read` after a success.
  using Reader = std::function<void(const nlohmann::json& reply)>;
  base::Task<int> call(ApiClient::Request request, std::array<int, 2> expected, const Reader& read);
  void take_refusal(ApiClient::Reply reply);
  [[nodiscard]] ApiClient::Request request_for(evhttp_cmd_type method, std::string path, std::string body = "");
  [[nodiscard]] std::string lease_name(uint64_t member) const;
  [[nodiscard]] std::time_t api_time() const { return std::time(nullptr) + clock_lead_; }

  ApiClient client_;
  const conf::Kubernetes settings_;
  const std::chrono::seconds length_;
  const std::string label_;
  const std::string config_maps_;  // the paths of these two kinds
  const std::string leases_;
  std::string token_;
  std::time_t clock_lead_ = 0;  // of the API over this machine
  net::Time held_until_;        // by its request to slow down
  bool has_swept_ = false;
};

}  // namespace ketamux::fleet
