#include "proxy/control/health/board_visitor.h"

namespace ketamux::control {
namespace {

using backend::Call;
using notices::Board;
using protocol::Code;
using protocol::Verb;

// Many proxies may append the same lines at once. More than this is stored by CAS, so that only one does.
constexpr size_t kLongestAppend = 4096;
constexpr size_t kLargeBoard = size_t{16} << 10;
constexpr size_t kMostLargeReads = 16;
constexpr int kMostPosts = 4;

// Of a board that may be missing.
std::string_view text_of(const Call& read) {
  return read->is_hit() ? read->reply.body.substr(0, read->reply.body.size() - protocol::kCrlf.size()) : "";
}
Board board_in(const Call& read) { return read->is_hit() ? Board::parse(text_of(read)) : Board(); }
uint64_t cas_of(const Call& read) { return read->is_hit() ? read->reply.cas() : 0; }

size_t bytes_of(const notices::Blobs& blobs) {
  size_t bytes = 0;
  for (const auto& entry : blobs) bytes += entry.second->size();
  return bytes;
}

bool has_newest_ring_with(const Board& board, const notices::News& own, const notices::Identities& servers) {
  notices::News news(own.cache());
  news.set_tags(own.tags());
  news.merge(board);
  const auto newest = std::ranges::max_element(news.rings(), {}, [](const auto& each) { return each.second.version; });
  return newest != news.rings().end() &&
         std::ranges::any_of(servers, [&](notices::Identity each) { return newest->second.servers.contains(each); });
}

}  // namespace

// A pool of a thousand servers has large boards, which must not all be in memory at once.
class BoardVisitor::Turn {
 public:
  explicit Turn(MonitorContext& context) : context_(context) { ++context_.large_reads; }
  ~Turn() {
    if (context_.large_reads-- >= kMostLargeReads) context_.large_read_ended.pulse();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  MonitorContext& context_;
};

void BoardVisitor::note_silence(net::Duration sent) {
  asked_ = std::max(asked_.value_or(sent), sent);
  is_answering_ = false;
  poster_.poke();
}

void BoardVisitor::note_answer(net::Duration sent) {
  asked_ = sent;
  if (!std::exchange(is_answering_, true)) poster_.poke();
}

bool BoardVisitor::has_work() {
  const bool is_behind = takes_notices() && news_version_ != poster_.news().version();
  return is_answering_ && !context_.is_silent && (is_behind || !floors_due(identity_).empty());
}

BoardVisitor::Result BoardVisitor::visit(notices::Identity identity, bool is_leisurely) {
  const net::Duration sent = boot_time();
  std::optional<Failure> failure;
  if (context_.is_silent) co_return failure;
  if (examiner_.has_board()) {
    const bool may_post = is_leisurely || takes_notices();
    bool must_read = cas_ == 0 || (is_leisurely && is_untidy_) ||
                     (may_post && news_version_ != poster_.news().version()) ||
                     !examiner_.abilities()->version.has_meta();
    if (!must_read) {
      const Call look = connection_.call(protocol::touching_cas_command, protocol::kBoardKey);
      co_await look.wait();
      if (!look->has_run()) co_return look->failure;
      must_read = !look->is_hit() || look->reply.cas() != cas_;
    }
    if (must_read) failure = co_await bring_up_to_date(identity, is_leisurely, "");
    if (!must_read) note_answer(sent);
  } else if (recognise({})) {
    floors_.exchange_with({}, poster_.news(), identity_or(identity));
    note_answer(sent);
  }
  if (!failure && !is_recognised()) failure = Failure::backend_down;
  if (!failure) failure = co_await lay_floors(identity_or(identity));
  co_return failure;
}

bool BoardVisitor::recognise(const Board& board) {
  if (is_recognised()) return true;
  recognition_ = board.identity != identity_                             ? Recognition::other_server
                 : has_newest_ring_with(board, poster_.news(), members_) ? Recognition::known
                                                                         : Recognition::other_cache;
  return is_recognised();
}

// It takes a turn if the board is large, or is about to be.
bool BoardVisitor::may_go_on(std::optional<Turn>& turn) {
  if (turn || std::max(size_, bytes_of(poster_.news().blobs())) < kLargeBoard) return true;
  if (context_.large_reads < kMostLargeReads) turn.emplace(context_);
  return turn.has_value();
}

BoardVisitor::Result BoardVisitor::bring_up_to_date(notices::Identity identity, bool is_leisurely, std::string floors) {
  std::optional<Turn> turn;
  Need need{std::move(floors)};
  for (int posts = 0;; ++posts) {
    while (!may_go_on(turn)) co_await context_.large_read_ended.wait();
    const Call post = send(std::move(need));
    const net::Duration sent = boot_time();
    Call read = connection_.call(protocol::read_command, protocol::kBoardKey);
    read.take_value_even_without_room();
    co_await read.wait();
    if (!read->has_run()) co_return read->failure;
    if (!examiner_.is_greeted()) co_return std::nullopt;  // this is another connection, which the next probe greets
    note_refusal(post, read);
    size_ = text_of(read).size();
    // The board or the news has become large meanwhile.
    if (!may_go_on(turn)) {
      need = {};
      continue;
    }
    Board board = board_in(read);
    if (!recognise(board)) co_return std::nullopt;
    cas_ = cas_of(read);
    const bool tidies = (is_leisurely && posts == 0) || is_refusing_;
    // A server's identity is that of its first board, which another visitor may be making just now.
    const bool is_identified = identity_ != 0 || read->is_hit();
    need = take_board(std::move(board), identity, tidies);
    examiner_.note_board(read->is_hit(), is_refusing_ || is_of_newer_release_);
    if (is_identified) note_answer(sent);
    poster_.poke();
    if ((need.lines.empty() && need.whole.empty()) || posts >= (is_refusing_ ? 2 : kMostPosts)) co_return std::nullopt;
  }
}

Call BoardVisitor::send(Need need) {
  if (!need.whole.empty())
    return connection_.store(protocol::kBoardKey, {.verb = cas_ == 0 ? Verb::add : Verb::cas, .cas = cas_},
                             std::move(need.whole));
  return need.lines.empty() ? Call()
                            : connection_.store(protocol::kBoardKey, {.verb = Verb::append}, std::move(need.lines));
}

// An append that finds no room is only "not stored".
void BoardVisitor::note_refusal(const Call& post, const Call& read) {
  if (post)
    is_refusing_ = post->is_error() || (post->reply.code == Code::not_stored && read->is_hit() && cas_of(read) == cas_);
  is_refusing_ = is_refusing_ || read->is_error();
}

BoardVisitor::Need BoardVisitor::take_board(Board board, notices::Identity identity, bool is_leisurely) {
  using Condition = Board::Condition;
  notices::News& news = poster_.news();
  const bool is_newer = board.condition == Condition::newer;
  if (std::exchange(is_of_newer_release_, is_newer) != is_newer) poster_.on_new_floors();
  if (is_newer) return {};
  if (board.identity != 0) identity_ = board.identity;
  if (identity_ == 0) identity_ = identity;
  if (!has_found_notices_)
    has_found_notices_ = std::ranges::count(board.lines, news.cache(), &notices::Line::cache) != 0;
  if (!news.merge(board)) board.condition = Condition::damaged;
  // Nobody can tell what it said of this server.
  if (board.condition == Condition::damaged && !is_refusing_) poster_.declare_loss(identity_);

  const std::string floors = floors_.exchange_with(board, news, identity_);
  notices::News::Lack lack = news.lack_of(board, poster_.owner());
  lack.lines += floors;
  posted_ = lack.own_tick;
  if (lack.lines.empty()) news_version_ = news.version();
  const bool was_untidy = std::exchange(is_untidy_, lack.has_late_notices || lack.is_bloated);
  const bool rewrites = board.condition != Condition::sound || lack.lines.size() > kLongestAppend ||
                        (is_leisurely && ((is_untidy_ && was_untidy) || (is_refusing_ && !lack.lines.empty())));
  if (!rewrites) return {std::move(lack.lines)};
  return {.whole = Board::first_line(identity_) + news.rewrite(board, floors)};
}

// Each is contested if it has to be read.
ServerFloors::Table BoardVisitor::floors_due(notices::Identity identity) {
  ServerFloors::Table due;
  std::optional<notices::Ids> allowed;
  for (const auto& [key, past] : poster_.news().past()) {
    if ((past.of == notices::Past::Of::debt && key != identity) || floors_.table().contains({key, past.tick})) continue;
    if (!allowed) allowed = poster_.may_lay_floors(monitor_);
    if (allowed->contains(key))
      due[{key, past.tick}] = floors_.inherited_by(past, identity).value_or(freshness::Floor::contested());
  }
  return due;
}

BoardVisitor::Result BoardVisitor::lay_floors(notices::Identity identity) {
  ServerFloors::Table due = floors_due(identity);
  if (due.empty() || !examiner_.is_greeted()) co_return std::nullopt;
  std::optional<freshness::Floor> reading;
  if (std::ranges::any_of(due, [](const auto& each) { return each.second.is_contested(); })) {
    reading = co_await examiner_.read_floor();
    if (!reading) co_return Failure::refused;
  }
  std::string lines;
  for (auto& [entry, floor] : due) {
    if (floor.is_contested()) floor = examiner_.floor_news().applied_to(*reading);
    lines += ServerFloors::line_for(entry, floor);
  }
  std::optional<Failure> failure;
  if (takes_notices()) failure = co_await bring_up_to_date(identity, false, std::move(lines));
  for (const auto& [entry, floor] : due) {
    if (!failure && !takes_notices() && !floors_.table().contains(entry))
      floors_.keep(entry, floor, poster_.news(), identity);
  }
  co_return failure;
}

}  // namespace ketamux::control
