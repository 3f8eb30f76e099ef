#include "conf/credentials.h"

#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "conf/raw_text.h"
#include "conf/values.h"
#include "proxy/security/tls_context.h"
#include "proxy/security/users.h"

namespace ketamux::conf {
namespace {

using security::TlsContext;

// As it is when it was pasted into YAML, and from there into a file. OpenSSL would pass over such a certificate.
std::string without_indents(const std::string& pem) {
  std::string text;
  std::istringstream lines(pem);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    drop_byte_order_mark(line);
    text.append(line).push_back('\n');
  }
  return text;
}

class Opener {
 public:
  explicit Opener(Stamps& stamps) : stamps_(stamps) {}

  // Pools with the same files share a context, which may hold all authorities of the system.
  TlsContextPtr context(TlsContext::Side side, const Tls& tls, const std::string& key) {
    TlsContextPtr& known = contexts_[{side, tls.ca, tls.cert, tls.key}];
    if (known) return known;
    const TlsContext::Files files{pem(key + (side == TlsContext::Side::server ? ".client_ca" : ".ca"), tls.ca),
                                  pem(key + ".cert", tls.cert), pem(key + ".key", tls.key)};
    return known = std::make_shared<TlsContext>(side, files);
  }

  std::vector<security::Login> logins(const std::string& key, const std::string& path) {
    try {
      return security::parse_logins(read(path));
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(fmt::format("{}: {}", label_of(key, path), error.what()));
    }
  }

  void open(Access& access, const std::string& tls_key, const std::string& auth_key) {
    if (access.tls) access.context = context(TlsContext::Side::client, *access.tls, tls_key);
    if (access.auth_file.empty()) return;
    const std::vector<security::Login> all = logins(auth_key, access.auth_file);
    if (all.size() > 1) throw std::runtime_error(label_of(auth_key, access.auth_file) + ": it must hold only one line");
    access.login = std::make_shared<security::Login>(all.front());
  }

 private:
  // The user may have put the secret itself in place of its file's name.
  static std::string label_of(const std::string& key, const std::string& path) {
    return path.find_first_of(":\n") != std::string::npos ? key : fmt::format("{} '{}'", key, path);
  }

  std::string read(const std::string& path) {
    stamps_.try_emplace(path, stamp_of(path));
    std::string text = read_file(path);
    if (text.size() > kMaxFileBytes) throw std::invalid_argument("it is larger than " + format_size(kMaxFileBytes));
    return text;
  }

  std::optional<security::PemFile> pem(const std::string& key, const std::string& path) {
    if (path.empty()) return std::nullopt;
    try {
      return security::PemFile{label_of(key, path), without_indents(read(path))};
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(fmt::format("{}: {}", label_of(key, path), error.what()));
    }
  }

  Stamps& stamps_;
  std::map<std::tuple<TlsContext::Side, std::string, std::string, std::string>, TlsContextPtr> contexts_;
};

std::string token_in(std::string text) {
  constexpr size_t kMostTokenBytes = 16 << 10;
  drop_byte_order_mark(text);
  std::string token;
  std::string more;
  std::istringstream(text) >> token >> more;
  if (token.empty() || token.size() > kMostTokenBytes || !more.empty() ||
      !std::ranges::all_of(token, [](unsigned char each) { return std::isgraph(each) != 0; }))
    throw std::invalid_argument("it must hold one token of up to 16 KiB, as plain ASCII text");
  return token;
}

Address api_server_of_pod() {
  const char* const host = std::getenv("KUBERNETES_SERVICE_HOST");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  const char* const port = std::getenv("KUBERNETES_SERVICE_PORT");  // NOLINT(concurrency-mt-unsafe)
  if (host == nullptr || port == nullptr || *host == '\0' || *port == '\0')
    throw std::runtime_error(
        "fleet.kubernetes: this is no pod, since KUBERNETES_SERVICE_HOST or _PORT is not set; give its 'server'");
  try {
    return {host, static_cast<uint16_t>(parse_count(port, 1, UINT16_MAX))};
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("fleet.kubernetes: KUBERNETES_SERVICE_PORT: {}", error.what()));
  }
}

// Where Kubernetes puts what a pod needs to reach its API. The pod's token goes to no server but its own.
void fill_in_from_pod(Fleet& fleet) {
  const std::string account = "/var/run/secrets/kubernetes.io/serviceaccount/";
  Kubernetes& cluster = *fleet.kubernetes;
  if (!cluster.server) {
    cluster.server = api_server_of_pod();
    if (fleet.access.tls->ca.empty()) fleet.access.tls->ca = account + "ca.crt";
    if (cluster.token_file.empty()) cluster.token_file = account + "token";
  }
  if (!cluster.token_file.empty()) read_token(cluster.token_file);
  try {
    if (cluster.space.empty()) cluster.space = read_token(account + "namespace");
  } catch (const std::runtime_error&) {
    throw std::runtime_error("fleet.kubernetes: there is no service account in " + account + "; give the 'namespace'");
  }
}

}  // namespace

std::string read_token(const std::string& path, std::string_view key) try {
  return token_in(read_file(path));
} catch (const std::invalid_argument& error) {
  // What does not look like a path may be the token itself.
  const bool is_shown =
      path.size() <= 200 && (path.starts_with('/') || path.starts_with('.') || access(path.c_str(), F_OK) == 0);
  throw std::runtime_error(fmt::format("{}{}: {}", key, is_shown ? " " + quote(path) : "", error.what()));
}

std::string read_admin_token(const std::string& path) try {
  if (!path.empty()) return read_token(path, "admin_token_file");
  const char* const token = std::getenv("KETAMUX_ADMIN_TOKEN");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return token == nullptr || *token == '\0' ? "" : token_in(token);
} catch (const std::invalid_argument& error) {
  throw std::runtime_error(fmt::format("KETAMUX_ADMIN_TOKEN: {}", error.what()));
}

void open_credentials(Config& config, Stamps& stamps) {
  Opener opener(stamps);
  if (!config.admin_token_file.empty()) stamps[config.admin_token_file] = stamp_of(config.admin_token_file);
  read_admin_token(config.admin_token_file);
  std::shared_ptr<const security::Users> users;
  if (!config.users_file.empty())
    users = std::make_shared<security::Users>(opener.logins("users_file", config.users_file));
  for (auto& [address, admission] : config.admissions) {
    if (admission.needs_tls) admission.context = opener.context(TlsContext::Side::server, *config.tls, "tls");
    if (admission.needs_login) admission.users = users;
  }
  // Browsers and the probes of Kubernetes have no certificate to show.
  if (config.admin_tls)
    config.admin_context = opener.context(TlsContext::Side::server, {"", config.tls->cert, config.tls->key}, "tls");
  for (Pool& pool : config.pools) opener.open(pool.access, "backend_tls", "backend_auth_file");
  if (config.fleet && config.fleet->kubernetes) fill_in_from_pod(*config.fleet);
  if (config.fleet) opener.open(config.fleet->access, "fleet", "fleet.auth_file");
}

std::optional<std::time_t> first_expiry(const Config& config) {
  std::optional<std::time_t> first;
  const auto take = [&](const TlsContextPtr& context) {
    if (context && context->expiry() && (!first || context->expiry() < first)) first = context->expiry();
  };
  take(config.admin_context);
  for (const auto& entry : config.admissions) take(entry.second.context);
  for (const Pool& pool : config.pools) take(pool.access.context);
  if (config.fleet) take(config.fleet->access.context);
  return first;
}

}  // namespace ketamux::conf
