#include "proxy/control/health/prober.h"

#include "proxy/base/log.h"

namespace ketamux::control {
namespace {

constexpr std::array<uint32_t, 8> kPhases{0, 4, 2, 6, 1, 5, 3, 7};

std::string_view version_in(const protocol::Reply& reply) {
  return reply.code == protocol::Code::version ? reply.line.substr(reply.line.find(' ') + 1) : "unknown";
}

}  // namespace

Prober::Prober(MonitorContext& context, ControlConnection& connection, pool::Server& server, Listener& listener,
               const conf::Pool& pool, const conf::Backend& backend, std::vector<net::Endpoint> endpoints)
    : context_(context),
      connection_(connection),
      server_(server),
      listener_(listener),
      address_(backend.address),
      name_(context.thread.loop, context.resolver, address_, std::move(endpoints), [this] { on_lookup(); }),
      warns_of_addresses_(backend.origin.empty()),
      health_(pool.health),
      phase_(kPhases[context.monitors.size() % kPhases.size()]),
      next_probe_(context.thread.loop) {
  if (!name_.is_name()) endpoint_ = name_.endpoints().front();
}

void Prober::start() {
  next_probe_.set(name_.endpoints().empty() && !endpoint_ ? timeout_ : net::Duration());
  name_.look_up();
  tasks_.start(keep_probing());
}

void Prober::reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend) {
  credentials_ = backend::Credentials::of(pool.access, backend.address, backend.host_name);
  pool_name_ = pool.name;
  backend_name_ = backend.name;
  timeout_ = pool.timeout;
  health_.reconfigure(pool.health);
  name_.set_interval(config.dns.refresh);
  if (std::exchange(interval_, pool.health.interval) != pool.health.interval) probe_now();
}

void Prober::visit_within(net::Duration span) {
  if (probing_since_ || next_probe_.is_raised() || now() + span >= wakes_at_) return;
  wakes_at_ = now() + span;
  span == net::Duration() ? next_probe_.raise() : next_probe_.set(span);
}

base::Task<> Prober::keep_probing() {
  for (;;) {
    co_await next_probe_.wait();
    const net::Time started = now();
    const net::Duration sent = context_.thread.loop.boot_time();
    probing_since_ = sent;
    const bool is_due = started + interval_ / 16 >= due_;
    const std::optional<Fault> fault = co_await probe(is_due);
    probing_since_.reset();
    if (!fault || fault->failure != Failure::timeout) {
      has_checked_for_binary_ = false;
      binary_finding_.reset();
    }
    server_.answers_probes = may_call_ = !fault;
    server_.is_silent = fault && fault->failure == Failure::timeout;
    if (fault) server_.probe_failure = explained(*fault).failure;
    if (is_due || (fault && now() >= due_)) {
      count(fault);
      due_ = started + interval_ - interval_ * std::exchange(phase_, 0) / kPhases.size();
    }
    listener_.on_probed(!fault, sent);
    wakes_at_ = std::min(due_, now() + listener_.pause());
    next_probe_.set(wakes_at_ - now());
  }
}

void Prober::count(const std::optional<Fault>& fault) {
  if (!fault) return health_.probe_answered();
  if (fault->failure == Failure::out_of_descriptors) return;
  note_error(explained(*fault).text());
  log_error("a probe of");
  health_.probe_failed(*fault, replies());
  name_.look_up();
  context_.news.raise();  // it is decided now
}

// A name may have several addresses, such as localhost, with a server on only one.
base::Task<std::optional<Fault>> Prober::probe(bool is_due) {
  std::optional<Fault> fault = Fault{Failure::unresolved, name_.error(), now(), now()};
  for (size_t left = endpoint_ ? 1 : name_.endpoints().size(); left > 0; --left, ++endpoints_tried_) {
    const net::Endpoint endpoint =
        endpoint_ ? *endpoint_ : name_.endpoints()[endpoints_tried_ % name_.endpoints().size()];
    connection_.aim_at(endpoint, timeout_, credentials_);
    backend::Call call;
    if (!listener_.reads_board()) call = co_await ask_for_version(endpoint);
    if (!call || call->is_accepted()) {
      endpoint_ = endpoint;
      std::optional<std::string> version;
      if (call) version = version_in(call->reply);
      auto examination = listener_.examine(std::move(version), is_due);
      const std::optional<Failure> failure = co_await examination;
      co_return failure ? std::optional(connection_.fault_behind(*failure)) : std::nullopt;
    }
    fault = connection_.fault_behind(call->cause());
    if (call->has_run() && call->reply.line == backend::kLoginWanted)
      fault = Fault{Failure::unauthenticated, std::string(backend::kNoLogin), now(), now()};
    if (fault->failure != Failure::connect_failed) left = 1;  // only a refusal is quick
  }
  co_return fault;
}

// A server that lacks the command can show by a `get` that it serves.
base::Task<backend::Call> Prober::ask_for_version(net::Endpoint endpoint) {
  backend::Call call = connection_.call(protocol::kVersionCommand);
  net::Alarm is_late(context_.thread.loop, timeout_ / 2);
  co_await first_of(call.ended(), is_late);
  if (!call.ended().is_raised() && !std::exchange(has_checked_for_binary_, true))
    tasks_.start(check_for_binary(endpoint));
  co_await call.wait();
  if (call->is_error() && call->reply.line.starts_with(backend::kLacksCommand))
    call = connection_.call({.verb = protocol::Verb::get, .key = protocol::kTrialKey, .line = "get"});
  co_await call.wait();
  co_return call;
}

base::Task<> Prober::check_for_binary(net::Endpoint endpoint) {
  BinaryCheck check(context_.thread);
  auto checking = check.run(endpoint, credentials_, timeout_);
  binary_finding_ = co_await checking;
}

Fault Prober::explained(Fault fault) const {
  if (fault.failure != Failure::timeout || !binary_finding_) return fault;
  return {binary_finding_->failure, std::string(binary_finding_->detail), fault.began, fault.ended};
}

void Prober::eject(Failure failure) {
  if (!health_.is_up()) return;
  if (last_error_.empty() || !meaning_of(failure).blames_backend)
    note_error("it holds up writes that other proxies must see");
  health_.eject();
}

void Prober::note_failed_traffic(const Fault& fault) {
  may_call_ = may_call_ && fault.failure != Failure::connect_failed;
  note_error(explained(fault).text());
  log_error("requests to");
  health_.traffic_failed(fault, replies());
}

void Prober::note_failed_call(std::string error) {
  may_call_ = false;
  note_error(std::move(error));
}

void Prober::note_error(std::string text) {
  last_error_ = std::move(text);
  last_error_time_ = std::time(nullptr);
}

void Prober::log_error(std::string_view what) const {
  log::write(log::Level::debug, fmt::format("{} {} failed: {}", what, address_.text(), last_error_),
             {pool_name_, backend_name_, last_error_});
}

void Prober::on_lookup() {
  if (name_.has_several_addresses() && std::exchange(warns_of_addresses_, false)) {
    log::write(
        log::Level::warning,
        fmt::format(
            "{} has {} addresses, and only one gets its keys. To use all, write {{discover: dns, address: \"{}\"}}",
            address_.host, name_.endpoints().size(), address_.text()),
        {pool_name_, backend_name_});
  }
  if (!endpoint_ && !health_.is_failing_probes()) probe_now();
  if (!std::exchange(has_looked_up_, true)) context_.news.raise();  // it may be decided now
  listener_.on_lookup();
}

}  // namespace ketamux::control
