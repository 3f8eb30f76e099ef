#include "proxy/net/dns_hosts_file.h"

#include <netdb.h>
#include <strings.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace ketamux::net {

std::vector<Endpoint> find_in_hosts_file(std::string name, uint16_t port) {
  if (name.ends_with('.')) name.pop_back();
  std::vector<Endpoint> endpoints;
  std::ifstream file(_PATH_HOSTS);
  for (std::string line; std::getline(file, line);) {
    if (strcasestr(line.c_str(), name.c_str()) == nullptr) continue;
    std::istringstream words(line.substr(0, line.find('#')));
    std::string address;
    words >> address;
    const std::optional<Endpoint> endpoint = Endpoint::literal(address, port);
    for (std::string word; endpoint && endpoint->family() != AF_UNIX && words >> word;) {
      if (strcasecmp(word.c_str(), name.c_str()) == 0) endpoints.push_back(*endpoint);
    }
  }
  return endpoints;
}

}  // namespace ketamux::net
