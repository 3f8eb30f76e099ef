// Decides who may use the admin port. Figures are open to all who can connect; changes and key names are not.
#pragma once

#include "conf/config.h"
#include "proxy/app/admin/http_server.h"

namespace ketamux::admin {

class Guard {
 public:
  // Reads the token. Throws std::runtime_error.
  explicit Guard(const conf::Config& config);

  [[nodiscard]] std::optional<Response> refusal(const HttpRequest& request, bool is_sensitive) const;

 private:
  [[nodiscard]] bool has_token(const HttpRequest& request) const;

  bool is_local_;
  std::string token_;
};

}  // namespace ketamux::admin
