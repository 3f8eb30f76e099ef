// A takeover on a Machine, in the steps of proxy/app/process/takeover_offer.cc and takeover.cc.
#include "tests/simulation/machine.h"
#include "tests/simulation/stage.h"

namespace ketamux::simulation {

void Machine::take_over() {
  if (!is_open() || std::exchange(is_pausing_, true)) return;
  in_control_turn([this] {
    stage_.world.trace("{} pauses for a takeover", name);
    proxy->pause([this](std::optional<ProxyUnderTest::Legacy> legacy) {
      if (!is_running_) return;
      legacy ? hand_over(std::move(*legacy)) : go_on();
    });
  });
}

void Machine::hand_over(ProxyUnderTest::Legacy legacy) {
  World& world = stage_.world;
  world.trace("{} hands over its state and {} clients", name, legacy.clients.size());
  const Duration time_to_read = world.up_to(5ms);
  pause(time_to_read + 2ms);
  if (world.one_in(5)) return go_on();  // the successor dies
  is_running_ = false;
  successor_.emplace(Successor{std::move(legacy)});
  world.after(time_to_read, [this] {
    successor_->file = file;
    successor_->proxy = launch(successor_->legacy);
    successor_->threads = &processes_.back();
    await_successor();
  });
}

// The old process stands still meanwhile.
void Machine::await_successor() {
  control().pause(2ms);
  for (Thread& worker : workers()) worker.pause(2ms);
  if (file->fleet && !successor_->proxy->has_started()) return stage_.world.after(1ms, [this] { await_successor(); });
  if (!successor_->proxy->is_cut_off_from_fleet()) return give_way();

  Threads& threads = *successor_->threads;
  for (Thread& worker : threads.workers) worker.end();
  in_control_turn([this] { go_on(); });
  threads.control.take_turn([this, &threads] {
    successor_->proxy->stop([this, &threads](const std::string& /*saved*/) {
      threads.control.end();
      stage_.world.after({}, [this] {
        successor_.reset();
        is_running_ = true;
        reload(file, nullptr);
      });
    });
  });
}

void Machine::give_way() {
  stage_.world.trace("{} is taken over", name);
  stage_.world.count(Event::takeovers);
  for (Thread& worker : workers()) worker.end();
  // A lone successor has all that this process had, so the checker is told of no end.
  if (file->fleet) stage_.witness.note_end_of_process(number, false);
  std::swap(threads_->has_clients, successor_->threads->has_clients);
  stage_.witness.note_view(number, successor_->proxy->view());
  for (frontend::ClientState& client : successor_->legacy.clients) client.reserve_memory(successor_->proxy->memory());
  for (frontend::ClientState& client : successor_->legacy.clients) {
    const size_t worker = stage_.world.below(successor_->threads->workers.size());
    Thread& thread = successor_->threads->workers[worker];
    thread.take_turn(
        [&] { successor_->proxy->serve(worker, stage_.network.pass_on(client.descriptor, thread), client); });
    client.reservation.reset();
  }
  proxy->close_connections();
  const auto replace_process = [this] {
    end_process();
    proxy = std::move(successor_->proxy);
    threads_ = successor_->threads;
    is_running_ = true;
    note_mirrors();
    if (std::exchange(successor_, std::nullopt)->file != file) reload(file, nullptr);
  };
  if (!file->fleet) return replace_process();
  in_control_turn([this, replace_process] {
    proxy->stop([this, replace_process](const std::string& /*saved*/) {
      control().end();
      stage_.world.after({}, replace_process);
    });
  });
}

void Machine::go_on() {
  stage_.world.trace("{} goes on, since the takeover has failed", name);
  stage_.world.count(Event::failed_takeovers);
  proxy->go_on();
  is_pausing_ = false;
}

}  // namespace ketamux::simulation
