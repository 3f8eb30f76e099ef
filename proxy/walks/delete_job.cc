#include "proxy/walks/delete_job.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::walks {
namespace {

class Deleter final : public Caller {
 public:
  Deleter(DeleteJob& job, net::Loop& loop) : has_ended(loop), job_(job) {}

  base::Signal has_ended;

 private:
  void on_reply(Request& /*request*/, const protocol::Reply& reply, net::Inbox& /*input*/) override {
    if (reply.code == protocol::Code::error) job_.error = reply.line;
    if (reply.code == protocol::Code::deleted || reply.code == protocol::Code::hd) ++job_.deleted;
    has_ended.raise();
  }
  void on_failure(Request& /*request*/, Failure failure) override {
    job_.error = meaning_of(failure).reason;
    has_ended.raise();
  }
  void on_moved(Request& request) override { on_failure(request, Failure::busy); }
  void on_slow_path(Request& /*request*/, size_t /*bytes*/) override {}
  void on_aside(Request& /*request*/) override {}
  bool drops(Request& /*request*/) override { return false; }
  [[nodiscard]] bool has_conflict(const Request& /*request*/) const override { return false; }
  [[nodiscard]] bool has_writes_on_slow_path() const override { return false; }

  DeleteJob& job_;
};

Request::Ptr delete_request(const Workplace& place, std::string_view key, Deleter& deleter) {
  protocol::Line line;
  Request::Ptr request = Request::make(place.memory(), protocol::delete_command(key, line), HashedKey(key), deleter);
  request->arrived = place.keeper.worker().thread.loop.now();
  return request;
}

base::Task<> delete_key(const Workplace& place, DeleteJob& job, std::string_view key) {
  Deleter deleter(job, place.keeper.worker().thread.loop);
  const auto request = place.requests.insert(place.requests.end(), delete_request(place, key, deleter));
  place.front.submit(**request, deleter);
  co_await deleter.has_ended.wait();
  place.write_tally.count_write((*request)->hash);
  place.requests.erase(request);
}

}  // namespace

base::Task<> DeleteJob::run(const Workplace& place, size_t index) { return delete_key(place, *this, keys[index]); }

}  // namespace ketamux::walks
