// Reads one server's board into its pool's news, posts there what it lacks, and lays the floors that are due.
//
// Whoever posts reads the board again afterwards. So of two proxies that post at once, at least one sees the other.
#pragma once

#include "proxy/control/health/poster.h"
#include "proxy/control/health/server_floors.h"

namespace ketamux::control {

enum class Recognition : uint8_t {
  known,
  pending,
  other_server,  // or the same, emptied
  other_cache,   // the board that told of it was left behind when its server left that cache
};

class BoardVisitor {
 public:
  using Result = base::Task<std::optional<Failure>>;

  // It borrows them all.
  BoardVisitor(MonitorContext& context, ControlConnection& connection, Examiner& examiner, Poster& poster,
               const Monitor& monitor)
      : context_(context),
        connection_(connection),
        examiner_(examiner),
        poster_(poster),
        monitor_(monitor),
        floors_(examiner) {}

  // `identity` is for a board that has to be made. A visit that `is_leisurely` also tidies the board.
  Result visit(notices::Identity identity, bool is_leisurely);
  // The server has not answered what was sent at this time.
  void note_silence(net::Duration sent);
  // The connection has ended, so the next one may lead to another process.
  void forget_board() { cas_ = 0; }
  [[nodiscard]] bool has_work();
  // Which parts of a fold count for a server depends on its identity.
  void inherit_floors() {
    if (identity_ != 0) floors_.inherit(poster_.news(), identity_);
  }

  // As it last stood on the board. 0 if none was ever read.
  [[nodiscard]] notices::Identity identity() const { return identity_; }
  void set_identity(notices::Identity identity) { identity_ = identity; }
  // For a server that only a board has told of. Visits fail, and neither take nor post anything, until one finds this
  // identity's board, and the newest ring there has one of `members`.
  void expect(notices::Identity identity, notices::Identities members) {
    identity_ = identity;
    members_ = std::move(members);
    recognition_ = Recognition::pending;
  }
  [[nodiscard]] Recognition recognition() const { return recognition_; }
  [[nodiscard]] bool is_recognised() const { return recognition_ == Recognition::known; }
  [[nodiscard]] bool is_ruled_out() const { return !is_recognised() && recognition_ != Recognition::pending; }
  ServerFloors& floors() { return floors_; }
  [[nodiscard]] const ServerFloors& floors() const { return floors_; }

  [[nodiscard]] bool is_answering() const { return is_answering_; }
  // By Loop::boot_time(): when the last read was sent that has been answered or has failed.
  [[nodiscard]] std::optional<net::Duration> asked() const { return asked_; }
  // Of this proxy's notice, as it was read back. The highest if the server takes no notices.
  [[nodiscard]] notices::Tick posted() const { return takes_notices() ? posted_ : UINT64_MAX; }
  [[nodiscard]] bool takes_notices() const { return examiner_.has_board() && !is_refusing_ && !is_of_newer_release_; }
  // At the first reading.
  [[nodiscard]] bool has_found_notices() const { return has_found_notices_.value_or(false); }
  [[nodiscard]] bool is_of_newer_release() const { return is_of_newer_release_; }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  class Turn;
  struct Need {
    std::string lines;  // to append, or empty
    std::string whole;  // to store in place of the board, or empty
  };

  bool recognise(const notices::Board& board);
  bool may_go_on(std::optional<Turn>& turn);
  void note_refusal(const backend::Call& post, const backend::Call& read);
  Result bring_up_to_date(notices::Identity identity, bool is_leisurely, std::string floors);
  backend::Call send(Need need);
  Need take_board(notices::Board board, notices::Identity identity, bool is_leisurely);
  Result lay_floors(notices::Identity identity);
  [[nodiscard]] ServerFloors::Table floors_due(notices::Identity identity);
  void note_answer(net::Duration sent);
  [[nodiscard]] notices::Identity identity_or(notices::Identity other) const {
    return identity_ != 0 ? identity_ : other;
  }
  [[nodiscard]] net::Duration boot_time() const { return context_.thread.loop.boot_time(); }

  MonitorContext& context_;
  ControlConnection& connection_;
  Examiner& examiner_;
  Poster& poster_;
  const Monitor& monitor_;
  ServerFloors floors_;
  notices::Identity identity_ = 0;
  notices::Identities members_;  // see expect()
  Recognition recognition_ = Recognition::known;
  uint64_t cas_ = 0;  // of the board as it was last read, or 0
  size_t size_ = notices::kLargestBoard;
  uint64_t news_version_ = 0;  // that the board has
  notices::Tick posted_ = 0;
  std::optional<net::Duration> asked_;
  std::optional<bool> has_found_notices_;
  bool is_answering_ = false;
  bool is_untidy_ = false;
  bool is_refusing_ = false;
  bool is_of_newer_release_ = false;
};

}  // namespace ketamux::control
