#include "proxy/control/health/monitor.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

constexpr int kProbesPerPoll = 5;
constexpr int kProbesToFind = 10;
constexpr std::chrono::seconds kLeastPollInterval(1);

}  // namespace

Monitor::Monitor(MonitorContext& context, pool::ServerId id, const conf::Config& config, const conf::Pool& pool,
                 const conf::Backend& backend, std::vector<net::Endpoint> endpoints)
    : context_(context),
      id_(id),
      poster_(context.poster_for(pool)),
      server_(std::make_shared<pool::Server>(config.threads, context.journal_budget, context.thread.loop,
                                             static_cast<Watcher&>(*this), alive_)),
      connection_(
          context.thread,
          [this] {
            examiner_.forget_greeting();
            board_.forget_board();
          },
          server_.get()),
      prober_(context, connection_, *server_, *this, pool, backend, std::move(endpoints)),
      examiner_(connection_, *server_, role_),
      board_(context, connection_, examiner_, *poster_, *this),
      catch_up_({context, connection_, prober_, server_->journal, role_, *poster_, *this, id}, [this] { changed(); }) {
  reconfigure(config, pool, backend);
  context_.monitors[id_] = this;
  poster_->attach(*this);
}

Monitor::~Monitor() {
  context_.monitors.erase(id_);
  poster_->detach(*this);
  server_->answers_probes = true;  // with nobody left to ask, doubts end by time alone
}

void Monitor::start() {
  prober_.start();
  catch_up_.start();
  changed();
}

void Monitor::resume(const pool::ServerView& view) {
  if (view.endpoint) board_.set_identity(view.identity);
  resumed_identity_ = view.identity;
  is_drained_by_file_ = backend_.is_drained;
  if (!view.is_up) begin_down();
}

void Monitor::begin_down() {
  prober_.begin_down();
  changed();
}

// Proxies that make the server's first board at the same time mostly agree, and so do those of a server with none.
pool::Identity Monitor::identity() const {
  if (board_.identity() != 0) return board_.identity();
  if (!endpoint() && name_leads_to().empty())
    return resumed_identity_.value_or(ring::xxh3(backend_.address.text()) >> 12);
  return ring::xxh3((endpoint() ? *endpoint() : name_leads_to().front()).text()) >> 12;
}

void Monitor::reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend) {
  backend_ = backend;
  prober_.reconfigure(config, pool, backend);
}

void Monitor::follow_entry(const conf::Backend& backend) {
  backend_.host_name = backend.host_name;
  if (std::exchange(is_drained_by_file_, backend.is_drained) != backend.is_drained) changed();
}

State Monitor::state() const {
  if (is_drained_by_file_) return State::drained;
  if (!health().is_up()) return State::down;
  return catch_up_.is_caught_up() ? State::up : State::recovering;
}

bool Monitor::is_decided() const {
  return health().is_failing_probes() || (endpoint() && prober_.name().has_an_answer() && is_fit() && board_.asked());
}

ServerReport Monitor::report() const {
  return {.address = backend_.address,
          .host_name = backend_.host_name,
          .state = state(),
          .is_fit = is_fit(),
          .has_moved = has_moved() || board_.is_ruled_out(),
          .is_not_found = !board_.is_recognised() && now() > made_at_ + kProbesToFind * prober_.interval(),
          .endpoint = board_.is_recognised() ? endpoint() : std::nullopt,
          .abilities = abilities(),
          .process = examiner_.process(),
          .identity = identity()};
}

ServerReport Monitor::take_report() {
  has_news_ = false;
  return reported_ = report();
}

void Monitor::on_publishing(uint64_t view_number, const pool::ServerView& view, Role role,
                            std::shared_ptr<pool::PoolState> pool) {
  role_ = std::move(role);
  if (view.endpoint) pin(*view.endpoint);
  catch_up_.on_publishing(view_number, std::move(pool));
}

void Monitor::changed() {
  if (!health().is_up()) catch_up_.fall_behind();
  const bool has_changed = report() != reported_;
  has_news_ = has_news_ || has_changed;
  if (has_changed) poster_->poke();
  if (std::exchange(was_decided_, is_decided()) != is_decided() || has_changed) context_.news.raise();
}

base::Task<std::optional<Failure>> Monitor::examine(std::optional<std::string> version, bool is_due) {
  const net::Duration sent = context_.thread.loop.boot_time();
  const bool is_new_connection = examiner_.wants_greeting();
  if (is_new_connection && version) co_await examiner_.greet(*version);
  if (!examiner_.is_greeted()) {
    board_.note_silence(sent);
    co_return std::nullopt;
  }
  board_.floors().apply_news();
  const std::optional<Failure> failure = co_await board_.visit(identity(), is_due);
  if (!failure && examiner_.is_greeted() && (is_due || is_new_connection)) co_await examiner_.examine();
  board_.floors().apply_news();
  if (examiner_.is_greeted() && (is_new_connection || now() >= next_poll_)) tasks_.start(poll_figures());
  co_return failure;
}

net::Duration Monitor::pause() {
  if (board_.has_work() && prober_.endpoint() && examiner_.is_greeted()) return {};
  return examiner_.has_board() ? poster_->pause(board_.is_answering()) : prober_.interval();
}

// Beside the probes, so that it delays no verdict.
base::Task<> Monitor::poll_figures() {
  next_poll_ = now() + std::max<net::Duration>(kProbesPerPoll * prober_.interval(), kLeastPollInterval);
  const std::optional<stats::ServerFigures> figures = co_await examiner_.read_figures();
  if (figures) server_->own_figures.set(*figures);
}

void Monitor::on_journal_work() {
  catch_up_.hurry();
  poster_->poke();
}

void Monitor::on_holding_up(Failure failure) {
  prober_.eject(failure);
  changed();
}

void Monitor::on_probed(bool is_answered, net::Duration sent) {
  if (!is_answered) board_.note_silence(sent);
  if (board_.floors().take_change()) poster_->on_new_floors();
  catch_up_.on_probed(is_answered);
  changed();
}

void Monitor::on_fault(const Fault& fault) {
  if (!meaning_of(fault.failure).blames_backend) return;
  prober_.note_failed_traffic(fault);
  changed();
}

// A worker has reached a server that may have restarted.
void Monitor::on_connected() {
  if (!examiner_.is_greeted() && health().is_up() && abilities()) prober_.probe_now();
}

}  // namespace ketamux::control
