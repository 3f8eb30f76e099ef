// Asks the admin port of a running proxy, and waits for the answer.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ketamux::cli {

struct AdminPort {
  std::string address = "127.0.0.1:11280";  // perhaps after http:// or https://
  std::string token_file;                   // else KETAMUX_ADMIN_TOKEN, if that is set
  std::string ca_file;
};

using Query = std::map<std::string, std::string>;  // empty values are not sent

struct AdminRequest {
  std::vector<std::string> path;
  Query query;
  bool is_post = false;
};

// Each throws if there is no answer, a refusal, or only part of a body.
std::string ask(const AdminPort& port, const AdminRequest& request);
// Gives `take` each line of the body as it arrives.
void ask_for_lines(const AdminPort& port, const AdminRequest& request,
                   const std::function<void(std::string_view)>& take);

}  // namespace ketamux::cli
