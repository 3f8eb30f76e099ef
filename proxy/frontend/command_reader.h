// Turns a client's bytes into requests, and submits them to its pipeline.
#pragma once

#include "proxy/frontend/client_state.h"
#include "proxy/frontend/dump_reply.h"

namespace ketamux::frontend {

class CommandReader {
 public:
  // Why run() stopped.
  enum class Stop : uint8_t {
    needs_input,
    needs_room,    // call again when the pipeline has moved
    needs_memory,  // call again in a while
    needs_time,    // call again when the user's rate allows
    must_yield,    // call again once the loop has served others
    quit,
    unreadable,  // where its next command starts is unknown
  };

  CommandReader(Context& context, net::Inbox& input, Pipeline& pipeline)
      : context_(context), input_(input), pipeline_(pipeline) {}

  // `arrived` is when the input was last filled. Refresh the router first.
  Stop run(net::Time arrived);
  // The input is thrown away.
  void stop() {
    margin_claim_.give_up();
    dump_.reset();
  }
  [[nodiscard]] bool is_between_commands() const { return input_.is_between_messages() && !is_skipping_value_; }

  // While it is paused it begins no command, and run() says needs_room. It does finish a retrieval of many keys.
  void set_paused(bool is_paused) { is_paused_ = is_paused; }
  [[nodiscard]] bool has_stopped() const { return is_paused_ && retrieval_.key_bytes == 0 && !dump_; }
  // Where it stands in the stream of commands.
  void save(ClientState& state) const;
  void restore(const ClientState& state);

 private:
  // The part of a retrieval line that is not yet requests. It stays in the input, so its length costs no more memory.
  struct Retrieval {
    protocol::Command command;  // for each key
    std::string start;          // holds its line
    size_t key_bytes = 0;
    size_t ending_bytes = 0;
  };

  bool take_usual_commands(size_t pause_at);
  bool take_usual_gets(std::span<const HashedKey> keys);
  std::optional<Stop> go_on_with_dump();
  std::optional<Stop> take_command();
  std::optional<Stop> end_skipped_value();
  Stop give_up(std::string_view answer, std::string_view why, stats::Proxy counter = stats::Proxy::bad_requests);
  std::optional<Stop> execute(const protocol::Command& command, size_t length, std::string_view prefix = {});
  std::optional<Stop> screen(const protocol::Command& command, size_t length);
  size_t begin_retrieval(const protocol::Command& command, size_t length);
  void report_stats(const protocol::Command& command);
  bool passes_as_it_is(std::string_view key, const protocol::Command& command);
  bool take_turn();
  Stop take_commands();
  void note_invalid(std::string_view line);
  Stop expect_value(size_t length);
  bool may_read_more_line();
  void forward(const protocol::Command& command, HashedKey key, std::string_view prefix = {});
  template <bool screens>
  bool take_keys(const protocol::Command& command);
  bool take_keys_of_get();
  [[nodiscard]] std::vector<const filters::Destination*> pools_to_flush() const;
  [[nodiscard]] bool allows_flush() const;
  void flush_all(const protocol::Command& command);
  void answer(const protocol::Command& command, std::string_view text);
  Request::Ptr make_request(const protocol::Command& command, HashedKey key, std::string_view prefix = {});
  void submit(Request::Ptr request);

  Context& context_;
  net::Inbox& input_;
  Pipeline& pipeline_;
  Retrieval retrieval_{};
  std::unique_ptr<DumpReply> dump_;  // no command is read meanwhile
  allowance::MarginClaim margin_claim_{context_.thread.memory.budget()};
  size_t searched_ = 0;  // of an unfinished line
  net::Time arrived_;
  size_t window_ = 0;
  bool is_paused_ = false;
  bool is_out_of_turns_ = false;
  bool screens_ = false;            // some keys need more than to be submitted
  std::optional<bool> is_binary_;   // the first byte decides
  bool is_skipping_value_ = false;  // the input drops a refused value, and goes on with what should be its CRLF
};

}  // namespace ketamux::frontend
