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
  const auto handed_over = std::make_shared<ProxyUnderTest::Legacy>(std::move(legacy));
  world.after(time_to_read, [this, handed_over] { give_way(std::move(*handed_over)); });
}

// The successor has all that this process had, so the checker is told of no end.
void Machine::give_way(ProxyUnderTest::Legacy legacy) {
  stage_.world.trace("{} is taken over", name);
  stage_.world.count(Event::takeovers);
  for (Thread& worker : workers()) worker.end();
  std::unique_ptr<ProxyUnderTest> successor = launch(legacy);
  Threads& threads = processes_.back();
  for (frontend::ClientState& client : legacy.clients) client.reserve_memory(successor->memory());
  for (frontend::ClientState& client : legacy.clients) {
    const size_t worker = stage_.world.below(threads.workers.size());
    Thread& thread = threads.workers[worker];
    thread.take_turn([&] { successor->serve(worker, stage_.network.pass_on(client.descriptor, thread), client); });
    client.reservation.reset();
  }
  proxy->close_connections();
  end_process();
  proxy = std::move(successor);
  threads_ = &threads;
  is_running_ = true;
  note_mirrors();
}

void Machine::go_on() {
  stage_.world.trace("{} goes on, since the takeover has failed", name);
  stage_.world.count(Event::failed_takeovers);
  proxy->go_on();
  is_pausing_ = false;
}

}  // namespace ketamux::simulation
