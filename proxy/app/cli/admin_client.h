// Asks the admin port of a running proxy, and waits for the answer.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace ketamux::cli {

struct AdminPort {
  std::string address = "127.0.0.1:11280";  // perhaps after http:// or https://
  std::string token_file;                   // else KETAMUX_ADMIN_TOKEN, if that is set
  std::string ca_file;
};

using Query = std::map<std::string, std::string>;  // empty values are not sent

// Gives `take` each piece of the body as it arrives. Throws if there is no answer, a refusal, or only part of a body.
void get_from_admin_port(const AdminPort& port, const std::string& route, const Query& query,
                         const std::function<void(std::string_view)>& take);

}  // namespace ketamux::cli
