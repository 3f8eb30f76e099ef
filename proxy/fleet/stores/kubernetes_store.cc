#include "proxy/fleet/stores/kubernetes_store.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "conf/credentials.h"
#include "proxy/base/log.h"
#include "proxy/protocol/text.h"
#include "ring/xxh3.h"

namespace ketamux::fleet {
namespace {

using nlohmann::json;

constexpr const char* kLabel = "ketamux-fleet";
constexpr const char* kReport = "ketamux-report";
constexpr const char* kSlowDown = "it has asked for fewer requests";
constexpr int kMissing = 404;
constexpr int kConflict = 409;
constexpr int kGone = 410;
constexpr int kTooManyRequests = 429;
constexpr int kLeasesUntilDeleted = 4;
constexpr size_t kMostDeletes = 16;  // after one listing
constexpr uint64_t kLongestRetryAfter = 60;
constexpr int kWatchSeconds = 600;

// A label's value has up to 63 bytes, and an object's name only lower-case letters, digits and hyphens.
std::string label_for(const std::string& name) {
  constexpr size_t kLongest = 40;
  const bool fits = name.size() <= kLongest &&
                    name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos &&
                    !name.starts_with('-') && !name.ends_with('-');
  return fits ? name : fmt::format("{:016x}", ring::xxh3(name));
}

std::optional<std::time_t> time_in(const std::string& text, const char* format) {
  std::tm parts{};
  return strptime(text.c_str(), format, &parts) != nullptr ? std::optional(timegm(&parts)) : std::nullopt;
}

std::string config_map(const std::string& label, const Store::Entry& entry) {
  json metadata{{"name", "ketamux-" + label}, {"labels", {{kLabel, label}}}};
  if (!entry.revision.empty()) metadata["resourceVersion"] = entry.revision;
  return json{{"apiVersion", "v1"},
              {"kind", "ConfigMap"},
              {"metadata", metadata},
              {"binaryData", {{"view", to_base64(entry.value)}}}}
      .dump();
}

std::string lease(const std::string& name, const std::string& label, const std::string& report, std::time_t now,
                  int64_t seconds) {
  const json metadata{{"name", name}, {"labels", {{kLabel, label}}}, {"annotations", {{kReport, to_base64(report)}}}};
  const json spec{{"holderIdentity", name},
                  {"leaseDurationSeconds", seconds},
                  {"renewTime", fmt::format("{:%FT%T}.000000Z", fmt::gmtime(now))}};
  return json{{"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}, {"metadata", metadata}, {"spec", spec}}
      .dump();
}

Complaint kubernetes_complaint_in(const ApiClient::Reply& reply) {
  if (reply.status == kTooManyRequests) return {kSlowDown, true};
  const json status = json::parse(reply.body, nullptr, false);
  if (!status.contains("message") || !status["message"].is_string())
    return {fmt::format("its reply, with status {}, is not that of the Kubernetes API", reply.status)};
  const std::string message = log::printable(status["message"].get<std::string>().substr(0, 300));
  switch (reply.status) {
    case 401: return {"it refuses the token of fleet.kubernetes.token_file: " + message, true};
    case 403: return {"the service account lacks a permission, for which docs/fleet.md has the Role: " + message, true};
    case kMissing: return {"fleet.kubernetes.namespace may be wrong: " + message, true};
    case 413:
    case 422: return {"it refuses the record; a view may have up to 1 MiB: " + message, true};
    default: return {message};
  }
}

}  // namespace

KubernetesStore::KubernetesStore(net::EventLoop& loop, base::MemoryPool& memory, net::Resolver& resolver,
                                 const conf::Fleet& settings)
    : client_(loop, memory, resolver, "the Kubernetes API", {*settings.kubernetes->server}, settings),
      settings_(*settings.kubernetes),
      length_(std::chrono::ceil<std::chrono::seconds>(settings.lease)),
      label_(label_for(settings.name)),
      config_maps_("/api/v1/namespaces/" + settings_.space + "/configmaps"),
      leases_("/apis/coordination.k8s.io/v1/namespaces/" + settings_.space + "/leases") {}

// The kubelet replaces the token before it runs out, so the file is read each time.
ApiClient::Request KubernetesStore::request_for(evhttp_cmd_type method, std::string path, std::string body) {
  try {
    if (!settings_.token_file.empty()) token_ = conf::read_token(settings_.token_file);
  } catch (const std::runtime_error&) {  // the last one may well be good, and else the API says so
  }
  const char* const type = method == EVHTTP_REQ_PATCH ? "application/apply-patch+yaml" : "application/json";
  ApiClient::Request request{std::move(path),
                             {{"Content-Type", type}, {"Accept", "application/json"}, {"User-Agent", "ketamux"}},
                             std::move(body),
                             method};
  // libevent 2.1 adds this only to a POST or a PUT.
  if (method == EVHTTP_REQ_PATCH) request.headers.emplace_back("Content-Length", std::to_string(request.body.size()));
  if (!token_.empty()) request.headers.emplace_back("Authorization", "Bearer " + token_);
  return request;
}

base::Task<int> KubernetesStore::call(ApiClient::Request request, std::array<int, 2> expected, const Reader& read) {
  if (client_.loop().now() < held_until_) {
    client_.blame({kSlowDown, true});
    co_return 0;
  }
  auto calling = client_.call(std::move(request));
  ApiClient::Reply reply = co_await calling;
  if (const auto date = time_in(reply.headers["date"], "%a, %d %b %Y %T")) clock_lead_ = *date - std::time(nullptr);
  if (reply.status == 0 || std::ranges::count(expected, reply.status) != 0) co_return reply.status;
  try {
    if (reply.status / 100 == 2) read(json::parse(reply.body));
    if (reply.status / 100 == 2) co_return reply.status;
  } catch (const json::exception&) {  // the complaint says so
  }
  take_refusal(std::move(reply));
  co_return 0;
}

// A server that is starting or overloaded may send Retry-After with other statuses than 429.
void KubernetesStore::take_refusal(ApiClient::Reply reply) {
  const uint64_t seconds =
      protocol::parse_digits(reply.headers["retry-after"]).value_or(reply.status == kTooManyRequests ? 1 : 0);
  held_until_ =
      std::max(held_until_, client_.loop().now() + std::chrono::seconds(std::min(seconds, kLongestRetryAfter)));
  client_.blame(kubernetes_complaint_in(reply));
}

base::Task<std::optional<Store::Entry>> KubernetesStore::read_view() {
  Entry entry;
  const Reader take = [&](const json& reply) {
    entry = {from_base64(reply.value("binaryData", json::object()).value("view", "")),
             reply.at("metadata").at("resourceVersion")};
  };
  auto calling = call(request_for(EVHTTP_REQ_GET, config_maps_ + "/ketamux-" + label_), {kMissing}, take);
  const int status = co_await calling;
  co_return status != 0 ? std::optional(std::move(entry)) : std::nullopt;
}

base::Task<Store::Outcome> KubernetesStore::write_view(Entry entry) {
  const Reader take = [](const json& reply) { reply.at("metadata"); };
  const bool is_new = entry.revision.empty();
  auto calling = is_new
                     ? call(request_for(EVHTTP_REQ_POST, config_maps_, config_map(label_, entry)), {kConflict}, take)
                     : call(request_for(EVHTTP_REQ_PUT, config_maps_ + "/ketamux-" + label_, config_map(label_, entry)),
                            {kConflict, kMissing}, take);
  const int status = co_await calling;
  co_return status == 0 ? Outcome::unknown : status / 100 == 2 ? Outcome::done : Outcome::refused;
}

// With resourceVersion 0 a watch begins with the object as the API has cached it, so none is ever too old. With none it
// would wait for that cache to be proven fresh, which fails on an older etcd. One that the API ends with an ERROR, as
// for 410 Gone, is simply begun again.
base::Task<> KubernetesStore::watch_view(const std::function<void()>& on_change) {
  const std::function<bool(std::string_view)> on_line = [&](std::string_view line) {
    const json event = json::parse(line, nullptr, false);
    const bool goes_on = event.contains("type") && event["type"] != "ERROR";
    if (goes_on) on_change();
    return goes_on;
  };
  const std::string path =
      fmt::format("{}?watch=1&resourceVersion=0&timeoutSeconds={}&fieldSelector=metadata.name%3Dketamux-{}",
                  config_maps_, kWatchSeconds, label_);
  auto stream = client_.stream(request_for(EVHTTP_REQ_GET, path), on_line);
  ApiClient::Reply refusal = co_await stream;
  if (refusal.status != 0 && refusal.status != kGone) take_refusal(std::move(refusal));
}

std::string KubernetesStore::lease_name(uint64_t member) const {
  return fmt::format("ketamux-{}-{:016x}", label_, member);
}

// A server-side apply makes the Lease or renews it, in one call. Each new member clears up after those that crashed.
base::Task<bool> KubernetesStore::keep_report(uint64_t member, std::string report) {
  const Reader take = [](const json& reply) { reply.at("metadata"); };
  const std::string name = lease_name(member);
  auto calling = call(request_for(EVHTTP_REQ_PATCH, leases_ + '/' + name + "?fieldManager=ketamux&force=true",
                                  lease(name, label_, report, api_time(), length_.count())),
                      {}, take);
  const int status = co_await calling;
  if (status != 0 && !std::exchange(has_swept_, true)) co_await list_reports();
  co_return status != 0;
}

base::Task<> KubernetesStore::drop_report(uint64_t member) {
  const Reader take = [](const json& /*reply*/) {};
  auto calling = call(request_for(EVHTTP_REQ_DELETE, leases_ + '/' + lease_name(member)), {kMissing}, take);
  co_await calling;
}

base::Task<std::optional<std::vector<std::string>>> KubernetesStore::list_reports() {
  std::vector<std::string> reports;
  std::vector<std::string> expired;
  const Reader take = [&](const json& reply) {
    for (const json& item : reply.at("items")) {
      const json spec = item.value("spec", json::object());
      // Both times are in whole seconds.
      const std::time_t age = api_time() - time_in(spec.value("renewTime", ""), "%FT%T").value_or(0) - 1;
      const std::time_t length = spec.value("leaseDurationSeconds", 0);
      if (age <= length)
        reports.push_back(from_base64(item.at("metadata").value("annotations", json::object()).value(kReport, "")));
      if (age > kLeasesUntilDeleted * length && expired.size() < kMostDeletes)
        expired.push_back(item.at("metadata").at("name"));
    }
  };
  auto calling =
      call(request_for(EVHTTP_REQ_GET, fmt::format("{}?labelSelector={}%3D{}", leases_, kLabel, label_)), {}, take);
  const int status = co_await calling;
  const Reader ignore = [](const json& /*reply*/) {};
  for (const std::string& name : expired) {
    auto deleting = call(request_for(EVHTTP_REQ_DELETE, leases_ + '/' + name), {kMissing}, ignore);
    co_await deleting;
  }
  co_return status != 0 ? std::optional(std::move(reports)) : std::nullopt;
}

}  // namespace ketamux::fleet
