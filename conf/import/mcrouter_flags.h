// mcrouter's command line, which has its ports, its own routing prefix and other settings that its file lacks.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "conf/document.h"

namespace ketamux::conf::mcrouter {

struct RoutingPrefix {
  // From /region/cluster/, whose outer slashes may be missing.
  static std::optional<RoutingPrefix> parse(std::string_view text);

  [[nodiscard]] std::string text() const { return '/' + region + '/' + cluster + '/'; }
  bool operator==(const RoutingPrefix&) const = default;

  std::string region = ".";
  std::string cluster = ".";
};

// Flags go by their long names, without the dashes. A mistake throws std::runtime_error.
class CommandLine {
 public:
  // `line` is quoted as for a shell, and may start with the program.
  explicit CommandLine(std::string_view line);

  [[nodiscard]] bool is_given() const { return is_given_; }
  [[nodiscard]] bool has(const std::string& flag) const { return values_.contains(flag); }
  [[nodiscard]] bool is_on(const std::string& flag) const;
  // These are empty or 0 for a flag that is not given.
  [[nodiscard]] std::string text(const std::string& flag) const;
  [[nodiscard]] std::vector<std::string> list(const std::string& flag) const;
  [[nodiscard]] uint64_t number(const std::string& flag, uint64_t least, uint64_t most) const;
  [[nodiscard]] uint64_t timeout(const std::string& flag) const;
  [[nodiscard]] std::vector<uint16_t> ports(const std::string& flag) const;
  [[nodiscard]] std::optional<RoutingPrefix> route_prefix() const;
  // At most one of the two is set.
  [[nodiscard]] std::string config_file() const;
  [[nodiscard]] std::string config_text() const;
  // Those that have no equal, in quotes.
  [[nodiscard]] const std::set<std::string>& left_out() const { return left_out_; }

 private:
  void refuse_what_cannot_be_kept() const;

  bool is_given_ = false;
  std::map<std::string, std::string> values_;
  std::set<std::string> left_out_;
};

}  // namespace ketamux::conf::mcrouter
