#include "proxy/net/tls_socket.h"

#include <algorithm>
#include <array>

namespace ketamux::net {
namespace {

constexpr size_t kRecordBytes = TlsStream::kRecordBytes;
constexpr size_t kMostBytesAtOnce = size_t{128} << 10;
constexpr std::chrono::milliseconds kWaitForMemory(20);

size_t with_overhead(size_t plaintext_bytes) { return plaintext_bytes + plaintext_bytes / 256 + 64; }

// Unlike an assignment, it gives back the memory that is not needed.
void replace(std::string& held, std::string_view bytes) { std::string(bytes).swap(held); }

}  // namespace

TlsSocket::TlsSocket(ThreadContext& thread, std::unique_ptr<Socket> plain, security::Ssl ssl,
                     base::Offloader* handshakes)
    : thread_(thread),
      plain_(std::move(plain)),
      handshakes_(handshakes),
      state_(new State{TlsStream(std::move(ssl))}),
      timer_(thread.loop.make_timer([this] {
        is_starved_ = false;
        update();
        if (reads_) handler_->on_readable();
      })),
      last_step_(thread.loop.now()) {
  plain_->set_handler(*this);
  state_->stream.is_server() ? update() : take_step();
}

TlsSocket::~TlsSocket() {
  if (!is_aborted_) say_goodbye();
  thread_.memory.discharge(charged_);
  thread_.memory.budget().tls_at_rest -= bytes_at_rest_;
}

void TlsSocket::on_readable() {
  if (phase_ != Phase::shaking_hands) return handler_->on_readable();
  replace(state_->received, receive(kRecordBytes));
  has_record() ? take_step() : update();
}

void TlsSocket::on_writable() { phase_ == Phase::shaking_hands ? end_step() : handler_->on_writable(); }

void TlsSocket::take_step() {
  const auto work = [state = state_] {
    std::string_view received = state->received;
    state->stream.shake_hands(received);
    replace(state->received, received);
  };
  if (handshakes_ == nullptr) {
    work();
    return end_step();
  }
  phase_ = Phase::offloaded;
  update();
  handshakes_->run(work, alive_.guard([this] { end_step(); }));
}

void TlsSocket::end_step() {
  phase_ = Phase::shaking_hands;
  last_step_ = thread_.loop.now();
  send();
  if (state_->stream.is_established() && state_->stream.output().empty()) {
    phase_ = Phase::established;
    bytes_at_rest_ = TlsStream::kBytesAtRest + state_->stream.bytes_of_certificates();
    thread_.memory.budget().tls_at_rest += bytes_at_rest_;
    timer_->start({});
  }
  update();
}

// Gives the bytes that were held and the new ones in one piece, which lasts until the thread's next call.
std::string_view TlsSocket::receive(size_t wanted) {
  thread_local std::vector<char> scratch(2 * kMostBytesAtOnce + 2 * kRecordBytes);
  const size_t held = state_->received.copy(scratch.data(), scratch.size());
  wanted = std::min(std::max(wanted, TlsStream::bytes_missing(state_->received)), scratch.size() - held);
  const Transfer got = plain_->read({scratch.data() + held, wanted});
  read_error_ = got.error;
  return {scratch.data(), held + got.bytes};
}

Transfer TlsSocket::read(std::span<char> into) {
  if (phase_ == Phase::ended) return plain_->read(into);
  if (phase_ == Phase::offloaded) return {};
  if (error() != 0 || phase_ != Phase::established) return {0, error()};

  // With no memory, a client may finish the record that is paid for. Its other bytes stay in the kernel.
  TlsStream& stream = state_->stream;
  const bool is_short = thread_.memory.free() < 2 * kRecordBytes && stream.is_server();
  is_starved_ = is_short && state_->received.empty() && !stream.has_plaintext();
  if (is_starved_) {
    ++thread_.memory.budget().shortages;
    timer_->start(kWaitForMemory);
  }
  const bool needs_bytes = !is_starved_ && !stream.has_plaintext() && !has_record();
  std::string_view received = needs_bytes ? receive(is_short ? 0 : with_overhead(into.size())) : state_->received;
  const size_t bytes = stream.decrypt(received, into);
  replace(state_->received, received);
  update();
  return {bytes, bytes == 0 ? error() : 0};
}

Transfer TlsSocket::write(std::span<const iovec> pieces) {
  if (phase_ != Phase::established) return {0, phase_ == Phase::shaking_hands ? error() : 0};
  size_t offered = 0;
  for (const iovec& piece : pieces) offered += piece.iov_len;
  const auto failure = [this] { return state_->stream.trouble().empty() ? write_error_ : EPROTO; };
  size_t counted = 0;
  while (counted < offered && failure() == 0) {
    if (unsent_.empty()) encrypt(pieces, counted);
    counted += send();
    if (!unsent_.empty()) break;
  }
  update();
  return {counted, failure()};
}

// What the kernel does not take is held twice, so little is encrypted ahead when memory is short.
void TlsSocket::encrypt(std::span<const iovec> pieces, size_t skipped) {
  TlsStream& stream = state_->stream;
  size_t left = std::clamp(thread_.memory.free() / 512, stream.is_server() ? 1024 : kRecordBytes, kMostBytesAtOnce);
  const auto add_record = [&](std::string_view plaintext) {
    stream.encrypt(plaintext);
    if (stream.trouble().empty()) unsent_.push_back({stream.output().size(), plaintext.size()});
  };
  std::array<char, kRecordBytes> gathered;
  size_t size = 0;
  for (const iovec& piece : pieces) {
    std::string_view rest(static_cast<const char*>(piece.iov_base), piece.iov_len);
    const size_t skipped_here = std::min(skipped, rest.size());
    skipped -= skipped_here;
    rest = rest.substr(skipped_here, left);
    left -= rest.size();
    if (rest.size() > kRecordBytes)
      stream.output().reserve(stream.output().size() + with_overhead(size + rest.size()) + 1024);
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, kRecordBytes - size);
      rest.remove_prefix(part.size());
      if (part.size() == kRecordBytes) {
        add_record(part);
      } else if ((size += part.copy(gathered.data() + size, part.size())) == kRecordBytes) {
        add_record({gathered.data(), std::exchange(size, 0)});
      }
    }
  }
  if (size != 0) add_record({gathered.data(), size});
}

// Gives the plaintext bytes of the records that the kernel now has in full.
size_t TlsSocket::send() {
  std::string& output = state_->stream.output();
  if (output.empty()) return 0;
  const iovec all{output.data(), output.size()};
  const Transfer sent = plain_->write({&all, 1});
  write_error_ = sent.error;
  if (sent.bytes != 0) replace(output, std::string_view(output).substr(sent.bytes));
  size_t counted = 0;
  for (Record& record : unsent_) {
    record.end -= std::min(record.end, sent.bytes);
    if (record.end == 0) counted += record.plaintext_bytes;
  }
  std::erase_if(unsent_, [](const Record& record) { return record.end == 0; });
  return counted;
}

// Behind an unfinished record it could not be read, and finishing that would send bytes which were not counted.
void TlsSocket::say_goodbye() {
  if (phase_ != Phase::established || !unsent_.empty()) return;
  state_->stream.say_goodbye();
  send();
}

void TlsSocket::end_writing() {
  say_goodbye();
  plain_->end_writing();
  phase_ = Phase::ended;
  update();
}

void TlsSocket::reset_on_close() {
  is_aborted_ = true;
  plain_->reset_on_close();
}

void TlsSocket::watch(bool reads, bool writes) {
  if (reads_ == reads && writes_ == writes) return;
  reads_ = reads;
  writes_ = writes;
  update();
}

// Brings the account of its memory up to date, and what it waits for.
void TlsSocket::update() {
  if (phase_ == Phase::offloaded) return plain_->watch(false, false);
  if (phase_ == Phase::ended) return plain_->watch(reads_, false);
  TlsStream& stream = state_->stream;
  // A record counts in full from its first byte, since nothing can be freed before the rest of it has been read.
  const size_t for_records = state_->received.empty() ? 0 : std::max(state_->received.size(), kRecordBytes);
  bytes_held_ = for_records + stream.output().size() + (stream.has_plaintext() ? kRecordBytes : 0);
  const size_t charge =
      bytes_held_ + (is_established() ? bytes_at_rest_ : TlsStream::kBytesInHandshake + stream.bytes_of_certificates());
  thread_.memory.charge(charge);
  thread_.memory.discharge(std::exchange(charged_, charge));

  if (is_established()) {
    plain_->watch(reads_ && !is_starved_, writes_);
  } else {
    plain_->watch(error() == 0, error() == 0 && !stream.output().empty());
  }
  if (reads_ && (error() != 0 || (is_established() && (stream.has_plaintext() || has_record())))) timer_->start({});
}

int TlsSocket::error() const {
  const TlsStream& stream = state_->stream;
  if (!stream.trouble().empty()) return stream.may_start_afresh() ? ERESTART : EPROTO;
  if (stream.has_heard_goodbye()) return stream.is_server() ? Transfer::kEndOfStream : ESHUTDOWN;
  return read_error_ != 0 || is_established() ? read_error_ : write_error_;
}

bool TlsSocket::has_record() const { return TlsStream::bytes_missing(state_->received) == 0; }

std::string_view TlsSocket::trouble() const {
  return phase_ == Phase::offloaded ? std::string_view() : state_->stream.trouble();
}

Duration TlsSocket::time_awaiting_peer() const {
  return phase_ == Phase::shaking_hands ? thread_.loop.now() - last_step_ : Duration();
}

}  // namespace ketamux::net
