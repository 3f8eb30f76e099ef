// Any bytes from a client that has not logged in: it can make the proxy hold little, and where reads end plays no part.
#include <cstdlib>

#include "proxy/protocol/binary.h"
#include "proxy/protocol/login.h"

namespace {

using namespace ketamux::protocol;

void require(bool condition) {
  if (!condition) std::abort();
}

bool lies_in(std::string_view part, std::string_view whole) {
  return part.empty() || (part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  const bool is_binary = input.starts_with(kRequestMagic);
  while (const auto message = parse_login(input, is_binary)) {
    if (message->closes) {
      require(!message->attempt);
      return 0;
    }
    require(message->length != 0 && message->length <= std::min(input.size(), kLongestLogin) &&
            !message->answer.empty());
    const std::string_view whole = input.substr(0, message->length);
    const auto alone = parse_login(whole, is_binary);
    require(alone && alone->answer == message->answer && alone->attempt.has_value() == message->attempt.has_value());
    require(!parse_login(whole.substr(0, whole.size() - 1), is_binary));
    if (message->attempt) require(lies_in(message->attempt->user, whole) && lies_in(message->attempt->password, whole));
    input.remove_prefix(message->length);
  }
  require(input.size() < kLongestLogin);
  return 0;
}
