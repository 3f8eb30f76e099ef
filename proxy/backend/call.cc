#include "proxy/backend/call.h"

namespace ketamux::backend {

using protocol::Reply;

PendingCalls::~PendingCalls() {
  while (!head_.is_alone()) {
    auto& state = static_cast<Call::State&>(head_.next());
    state.unlink();
    if (state.is_left_behind) state.free();
  }
}

Call::Call(net::ThreadContext& thread, const protocol::Command& command)
    : Call(thread, command, HashedKey(command.key)) {}

Call::Call(net::ThreadContext& thread, const protocol::Command& command, HashedKey key)
    : state_(new (thread.memory.take(base::MemoryPool::size_for(sizeof(State)))) State(thread.loop)) {
  state_->request = Request::make(thread.memory, command, key, *state_);
  state_->request->data.append(command.body);
}

Call Call::in_place_of(net::ThreadContext& thread, const Request& read) {
  Call call(thread, read.command(), read.hashed_key());
  Request& request = call.request();
  request.arrived = read.arrived;
  request.server = read.server;
  request.floor = read.floor;
  request.placeholders = read.placeholders;
  request.process = read.process;
  request.cas_offset = read.cas_offset;
  return call;
}

void Call::pass_to(Request& original) {
  const Outcome& outcome = state_->outcome;
  original.server = request().server;
  original.note_miss_cause(request().miss_cause);
  if (outcome.failure) return original.requester->on_failure(original, *outcome.failure);
  if (outcome.is_declined) return original.requester->on_declined(original);
  original.data.clear();
  original.floor = request().floor;
  original.cas_offset = request().cas_offset;
  net::Inbox input(request().data.take_only_block());
  original.requester->on_reply(original, outcome.reply, input);
}

void Call::Leave::operator()(State* state) const {
  if (state->is_alone()) return state->free();
  state->is_left_behind = true;
}

void Call::State::on_reply(Request& sent, const Reply& reply, net::Inbox& input) {
  if (!is_left_behind) {
    input.move_to(sent.data, reply.bytes());
    outcome.reply = reply.moved_to(sent.data.view());
  }
  end();
}

void Call::State::on_failure(Request& sent, Failure failure) {
  sent.data.clear();
  outcome.failure = failure;
  end();
}

void Call::State::on_declined(Request& /*sent*/) {
  outcome.is_declined = true;
  end();
}

bool Call::State::has_room_for(Request& sent, const Reply& start, size_t length) {
  if (is_left_behind) return false;
  if (original != nullptr) return original->requester->has_room_for(*original, start, length);
  if (length <= std::max(always_fits, std::min(longest_value, sent.data.pool().free() / 4))) return true;
  sent.data.append(start.line);
  outcome.reply = Reply{.code = start.code, .line = start.line, .key = start.key}.moved_to(sent.data.view());
  return false;
}

void Call::State::end() {
  assert(!ended.is_raised());
  unlink();
  is_left_behind ? free() : ended.raise();
}

void Call::State::free() {
  base::MemoryPool& pool = request->data.pool();
  this->~State();
  pool.give_back(this, base::MemoryPool::size_for(sizeof(State)));
}

}  // namespace ketamux::backend
