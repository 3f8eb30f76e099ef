// The opaque by which the proxy knows the reply to each of its meta commands.
#pragma once

#include "proxy/protocol/reply.h"

namespace ketamux::protocol {

// Four digits are enough, because replies come in order: the first that is out of step has a neighbour's.
class Tag {
 public:
  void advance() {
    for (size_t i = digits_.size(); i-- > 0 && ++digits_[i] > '9';) digits_[i] = '0';
  }
  [[nodiscard]] std::string_view digits() const { return {digits_.data(), digits_.size()}; }
  // Some 1.6 servers echo no opaque on a miss, so a reply may come without one.
  [[nodiscard]] bool fits(const Reply& reply) const {
    const std::string_view line = reply.line;
    if (line.ends_with(digits()) && line.substr(0, line.size() - digits_.size()).ends_with(" O")) return true;
    return reply.flag('O').value_or(digits()) == digits();
  }

 private:
  std::array<char, 4> digits_{'0', '0', '0', '0'};
};

}  // namespace ketamux::protocol
