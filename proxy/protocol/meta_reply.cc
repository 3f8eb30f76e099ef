#include "proxy/protocol/meta_reply.h"

#include "proxy/protocol/cas.h"

namespace ketamux::protocol {

// memcached returns flags in the order of the request and leaves out those that do not apply, so one pass over both
// lists pairs them up. Its own W, X and Z come last.
[[gnu::flatten]] void write_meta_line(const Reply& reply, std::string_view echo, uint64_t cas_offset, Line& out) {
  std::string_view rest = reply.line;
  const std::string_view word = next_token(rest);
  out << (word.front() == 'O' ? "HD" : word);  // old servers say OK
  if (reply.code == Code::va) out << ' ' << next_token(rest);

  std::string_view given = next_token(rest);
  bool key_was_given = false;
  for (auto wanted = next_token(echo); !wanted.empty(); wanted = next_token(echo)) {
    const char letter = wanted[0];
    if (letter != 'O' && given.starts_with(letter)) {
      key_was_given = letter == 'k';
      if (letter == 'c' && cas_offset != 0) {
        out << " c" << shifted(reply.cas(), cas_offset);
      } else {
        out << ' ' << given;
      }
      given = next_token(rest);
      if (key_was_given && given == "b") {
        out << " b";
        given = next_token(rest);
      }
    } else if (letter == 'O' || letter == 'k' || (letter == 'b' && !key_was_given)) {
      key_was_given = false;
      out << ' ' << wanted;
    }
  }
  for (; !given.empty(); given = next_token(rest)) {
    if (given[0] != 'O' && given[0] != 'c') out << ' ' << given;
  }
  out << kCrlf;
}

}  // namespace ketamux::protocol
