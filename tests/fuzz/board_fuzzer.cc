// Any lines on a board: what the proxy writes in its place is sound, and lacks nothing.
#include <cstdlib>

#include "proxy/notices/news.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ketamux::notices;
  const std::string text = Board::first_line(1).append(reinterpret_cast<const char*>(data), size);
  const Board board = Board::parse(text);
  News news(0);
  news.merge(board);
  const std::string rewritten = Board::first_line(1) + news.rewrite(board, "");
  const Board tidy = Board::parse(rewritten);
  if (tidy.condition != Board::Condition::sound || !news.lack_of(tidy, 0).lines.empty()) std::abort();
  return 0;
}
