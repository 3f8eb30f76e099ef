#include "proxy/fleet/etcd/etcd_store.h"

#include <nettle/base64.h>

#include <nlohmann/json.hpp>

namespace ketamux::etcd {
namespace {

using fleet::Store;
using Json = nlohmann::json;

constexpr int kNotFound = 5;  // gRPC's code, here for a lease that has ended

std::string to_base64(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(text.data(), bytes.size(), reinterpret_cast<const uint8_t*>(bytes.data()));
  return text;
}

std::string from_base64(const std::string& text) {
  std::string bytes(BASE64_DECODE_LENGTH(text.size()), '\0');
  size_t size = 0;
  base64_decode_ctx context{};
  base64_decode_init(&context);
  base64_decode_update(&context, &size, reinterpret_cast<uint8_t*>(bytes.data()), text.size(), text.data());
  bytes.resize(size);
  return bytes;
}

// The gateway writes 64-bit numbers as text, and leaves out every field that is zero or empty.
int64_t number_in(const Json& object, const char* name) { return std::stoll(object.value(name, "0")); }

Json range_of(std::string prefix) {
  Json range{{"key", to_base64(prefix)}};
  ++prefix.back();
  range["range_end"] = to_base64(prefix);
  return range;
}

std::string text_of(const char* name, int64_t number) { return Json{{name, std::to_string(number)}}.dump(); }

std::string text_of(const fleet::Transaction& transaction) {
  Json request = Json::object();
  for (const auto& [key, revision] : transaction.unless_changed)
    request["compare"].push_back(
        {{"key", to_base64(key)}, {"target", "MOD"}, {"mod_revision", std::to_string(revision)}});
  for (const auto& [key, change] : transaction.changes) {
    Json operation{{"key", to_base64(key)}};
    if (change.value) operation.update({{"value", to_base64(*change.value)}, {"lease", std::to_string(change.lease)}});
    request["success"].push_back({{change.value ? "request_put" : "request_delete_range", operation}});
  }
  return request.dump();
}

std::string watch_request(const std::string& prefix, fleet::Revision after) {
  Json request = range_of(prefix);
  request["start_revision"] = std::to_string(after + 1);
  return Json{{"create_request", request}}.dump();
}

fleet::Entry entry_in(const Json& pair) {
  return {from_base64(pair.value("value", "")), number_in(pair, "mod_revision")};
}

// It asks for the number of keys, and the revision of the one that changed last.
std::string digest_request(const std::string& prefix) {
  Json request = range_of(prefix);
  request.update({{"keys_only", true}, {"sort_target", "MOD"}, {"sort_order", "DESCEND"}, {"limit", "1"}});
  return request.dump();
}

// False if the watch is over, as when its revision has been compacted.
bool take_events(std::string_view line, const Store::OnChange& on_change, fleet::Revision& seen) try {
  const Json result = Json::parse(line).at("result");
  for (const Json& event : result.value("events", Json::array())) {
    const Json& pair = event.at("kv");
    seen = number_in(pair, "mod_revision");
    on_change(from_base64(pair.at("key")), event.value("type", "") == "DELETE" ? fleet::Entry() : entry_in(pair));
  }
  return !result.value("canceled", false);
} catch (const std::exception&) {
  return false;
}

}  // namespace

base::Task<Store::Outcome> EtcdStore::call(const char* path, const std::string& request, const Reader& read) {
  const std::optional<std::string> body = co_await gateway_.post(path, request);
  if (!body) co_return Outcome::unknown;
  try {
    const Json reply = Json::parse(*body);
    // A stream has its error inside an object.
    const Json& error = reply.contains("error") && reply["error"].is_object() ? reply["error"] : reply;
    if (error.value("code", 0) == kNotFound && error.value("message", "").ends_with("lease not found"))
      co_return Outcome::refused;
    if (!error.contains("message")) {
      read(reply);
      co_return Outcome::done;
    }
  } catch (const std::exception&) {  // the complaint says so
  }
  gateway_.blame(complaint_in(*body));
  co_return Outcome::unknown;
}

base::Task<std::optional<fleet::LeaseId>> EtcdStore::grant(net::Duration length) {
  std::optional<fleet::LeaseId> lease;
  const Reader read = [&](const Json& reply) { lease = std::stoll(reply.at("ID").get<std::string>()); };
  const std::string request = text_of("TTL", std::chrono::ceil<std::chrono::seconds>(length).count());
  co_await call("/v3/lease/grant", request, read);
  co_return lease;
}

base::Task<Store::Outcome> EtcdStore::renew(fleet::LeaseId lease) {
  bool has_ended = false;
  const Reader read = [&](const Json& reply) { has_ended = number_in(reply.at("result"), "TTL") <= 0; };
  const std::string request = text_of("ID", lease);
  const Outcome outcome = co_await call("/v3/lease/keepalive", request, read);
  co_return has_ended ? Outcome::refused : outcome;
}

base::Task<Store::Outcome> EtcdStore::revoke(fleet::LeaseId lease) {
  const Reader read = [](const Json& reply) { reply.at("header"); };
  const std::string request = text_of("ID", lease);
  co_return co_await call("/v3/lease/revoke", request, read);
}

base::Task<Store::Committed> EtcdStore::commit(const fleet::Transaction& transaction) {
  Committed committed;
  bool has_succeeded = false;
  const Reader read = [&](const Json& reply) {
    committed.revision = number_in(reply.at("header"), "revision");
    has_succeeded = reply.value("succeeded", false);
  };
  const std::string request = text_of(transaction);
  committed.outcome = co_await call("/v3/kv/txn", request, read);
  if (committed.outcome == Outcome::done && !has_succeeded) committed.outcome = Outcome::refused;
  co_return committed;
}

base::Task<std::optional<Store::Listing>> EtcdStore::list(std::string prefix) {
  std::optional<Listing> found;
  const Reader read = [&](const Json& reply) {
    Listing listing{.revision = number_in(reply.at("header"), "revision")};
    for (const Json& pair : reply.value("kvs", Json::array()))
      listing.entries[from_base64(pair.at("key"))] = entry_in(pair);
    found = std::move(listing);
  };
  const std::string request = range_of(prefix).dump();
  co_await call("/v3/kv/range", request, read);
  co_return found;
}

base::Task<> EtcdStore::watch(std::string prefix, fleet::Revision after, const OnChange& on_change,
                              const fleet::Entries& copy) {
  fleet::Revision seen = after;
  base::TaskGroup check;
  check.start(check_progress(prefix, copy, seen));
  const std::function<bool(std::string_view)> on_line = [&](std::string_view line) {
    return take_events(line, on_change, seen);
  };
  auto stream = gateway_.stream("/v3/watch", watch_request(prefix, after), on_line);
  co_await stream;
}

// etcd's own notices of progress come every ten minutes, and its gateway cannot be asked for one. Blaming the server
// ends the watch.
base::Task<> EtcdStore::check_progress(std::string prefix, const fleet::Entries& copy, const fleet::Revision& seen) {
  const std::string request = digest_request(prefix);
  for (;;) {
    co_await gateway_.pause();
    fleet::Revision revision = 0;
    std::pair<int64_t, fleet::Revision> digest;
    const Reader read = [&](const Json& reply) {
      revision = number_in(reply.at("header"), "revision");
      digest = {number_in(reply, "count"), reply.contains("kvs") ? number_in(reply["kvs"].at(0), "mod_revision") : 0};
    };
    const Outcome outcome = co_await call("/v3/kv/range", request, read);
    co_await gateway_.pause();
    fleet::Revision newest = 0;
    for (const auto& entry : copy) newest = std::max(newest, entry.second.revision);
    if (outcome == Outcome::done && seen < revision &&
        digest != std::pair<int64_t, fleet::Revision>(copy.size(), newest))
      co_return gateway_.blame({"a watch has fallen silent"});
  }
}

}  // namespace ketamux::etcd
