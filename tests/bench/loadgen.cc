// A closed-loop memcached load generator that checks every reply, and stops by itself.
//
//   loadgen PORT SECONDS text|meta|binary CONNECTIONS DEPTH KEYS_PER_GET VALUE_BYTES SET_PERCENT KEYSPACE RECONNECTS
//   TLS [NAME=VALUE]...
//
//   host=ADDRESS   in place of 127.0.0.1
//   user=NAME      logs in, with the name as the password too
//   think_us=N     a client rests for that long on average, at random, between a reply and its next request
//   stored=1       an earlier run has stored the keys
//   key_bytes=N zipf_exponent=X miss_ratio=X, and COMMAND=SHARE for each command: traffic of that shape
//
// It stores every key, prints a line, and waits for one. Then it runs, and prints one JSON object or exits with 1.
#include <sys/epoll.h>

#include <chrono>
#include <map>
#include <memory>
#include <random>

#include "tests/bench/connection.h"
#include "tests/bench/shape.h"
#include "tests/bench/workload.h"

namespace bench {
namespace {
using Clock = std::chrono::steady_clock;

class Arguments {
 public:
  enum Position {
    port = 1,
    seconds,
    protocol,
    clients,
    depth,
    keys_per_get,
    value_bytes,
    set_percent,
    keyspace,
    reconnects,
    tls
  };

  Arguments(int count, char** words) : words_(words) {
    if (count <= tls) fail("takes eleven arguments or more; see the top of its source");
    for (int i = tls + 1; i < count; ++i) {
      const std::string_view word = words[i];
      const size_t equals = word.find('=');
      if (equals == std::string_view::npos) fail("not NAME=VALUE: " + std::string(word));
      options_[word.substr(0, equals)] = words[i] + equals + 1;
    }
  }

  const char* text(Position position) const { return words_[position]; }
  int number(Position position) const { return std::atoi(text(position)); }
  const char* option(std::string_view name, const char* otherwise = "0") const {
    const auto found = options_.find(name);
    return found != options_.end() ? found->second : otherwise;
  }

 private:
  char** words_;
  std::map<std::string_view, const char*> options_;
};

// True once the batch is answered.
template <typename Traffic>
bool receive(const Connection& connection, Traffic& workload, typename Traffic::Batch& batch, std::string& in) {
  connection.receive(in);
  const Verdict verdict = workload.judge(batch, in);
  if (verdict == Verdict::wrong) fail("a wrong reply among: " + in.substr(0, 200));
  return verdict == Verdict::right;
}

template <typename Traffic>
void store_all(const sockaddr_in& server, Traffic& workload) {
  const Connection connection(server);
  for (size_t next = 0, count = workload.keys_to_store(); next < count;) {
    typename Traffic::Batch batch;
    std::string bytes;
    while (next < count && bytes.size() < 65536) workload.add_store(next++, batch, bytes);
    connection.send_all(bytes);
    bytes.clear();
    while (!receive(connection, workload, batch, bytes)) {
    }
  }
}

template <typename Traffic>
class Clients {
 public:
  Clients(const sockaddr_in& server, size_t count, bool reconnects, double think_us, Traffic& workload)
      : server_(server), reconnects_(reconnects), think_us_(think_us), workload_(workload), clients_(count) {
    for (Client& client : clients_) connect(client);
  }

  // Returns the microseconds that each batch took.
  std::vector<float> run_until(Clock::time_point stop) {
    std::vector<float> waits;
    for (Client& client : clients_) think_and_ask(client);
    for (size_t busy = clients_.size(); busy > 0;) {
      std::array<epoll_event, 256> events;
      const timespec patience = wake_thinkers();
      const int ready = epoll_pwait2(poller_, events.data(), events.size(), &patience, nullptr);
      if (ready == 0 && thinking_.empty()) fail("no complete reply in 5 s");
      for (int i = 0; i < ready; ++i) {
        Client& client = *static_cast<Client*>(events[i].data.ptr);
        if (!receive(*client.connection, workload_, client.batch, client.in)) continue;
        const auto now = Clock::now();
        waits.push_back(std::chrono::duration<float, std::micro>(now - client.asked).count());
        if (now < stop) {
          think_and_ask(client);
        } else {
          --busy;
        }
      }
    }
    return waits;
  }

 private:
  struct Client {
    std::unique_ptr<Connection> connection;
    std::string in;
    typename Traffic::Batch batch;
    Clock::time_point asked;
  };

  void connect(Client& client) const {
    client.connection.reset();
    client.connection = std::make_unique<Connection>(server_);
    epoll_event event{EPOLLIN, {.ptr = &client}};
    epoll_ctl(poller_, EPOLL_CTL_ADD, client.connection->fd(), &event);
  }

  void think_and_ask(Client& client) {
    if (think_us_ == 0) return ask(client);
    const double micros = std::exponential_distribution(1 / think_us_)(random_);
    thinking_.emplace(Clock::now() + std::chrono::microseconds(std::lround(micros)), &client);
  }

  // Returns how long it is until the next is due.
  timespec wake_thinkers() {
    for (; !thinking_.empty(); thinking_.erase(thinking_.begin())) {
      const auto left = std::chrono::nanoseconds(thinking_.begin()->first - Clock::now()).count();
      if (left > 0) return {left / 1'000'000'000, left % 1'000'000'000};
      ask(*thinking_.begin()->second);
    }
    return {5, 0};
  }

  void ask(Client& client) {
    out_.clear();
    client.in.clear();
    workload_.compose(client.batch, out_);
    client.asked = Clock::now();
    if (reconnects_) connect(client);
    client.connection->send_all(out_);
  }

  sockaddr_in server_;
  bool reconnects_;
  double think_us_;
  Traffic& workload_;
  std::vector<Client> clients_;
  std::multimap<Clock::time_point, Client*> thinking_;
  std::minstd_rand random_{std::random_device()()};
  int poller_ = epoll_create1(0);
  std::string out_;
};

Workload uniform_workload(const Arguments& args) {
  const std::string_view name = args.text(Arguments::protocol);
  Protocol protocol = name == "binary" ? Protocol::binary : Protocol::text;
  if (name == "meta") protocol = Protocol::meta;
  Workload workload{protocol,
                    {},
                    args.number(Arguments::depth),
                    args.number(Arguments::keys_per_get),
                    args.number(Arguments::set_percent)};
  for (int i = 0; i < args.number(Arguments::keyspace); ++i) {
    workload.items.push_back(make_item(protocol, i, args.number(Arguments::value_bytes)));
  }
  return workload;
}

ShapedWorkload shaped_workload(const Arguments& args) {
  Shape shape{std::strtoul(args.option("key_bytes"), nullptr, 10),
              static_cast<size_t>(args.number(Arguments::value_bytes)),
              static_cast<uint32_t>(args.number(Arguments::keyspace)), std::atof(args.option("zipf_exponent")),
              std::atof(args.option("miss_ratio"))};
  for (size_t i = 0; i < kCommandNames.size(); ++i) {
    shape.mix.insert(shape.mix.end(), std::atoi(args.option(kCommandNames[i])), static_cast<Command>(i));
  }
  if (shape.mix.empty() || shape.key_bytes < 15) fail("a shape needs commands, and keys of 15 bytes or more");
  return {std::move(shape), args.number(Arguments::depth)};
}

template <typename Traffic>
void run(const Arguments& args, Traffic workload) {
  sockaddr_in server{};
  server.sin_family = AF_INET;
  server.sin_port = htons(static_cast<uint16_t>(args.number(Arguments::port)));
  if (inet_pton(AF_INET, args.option("host", "127.0.0.1"), &server.sin_addr) != 1) fail("not an IPv4 address");
  if (std::atoi(args.option("stored")) == 0) store_all(server, workload);
  Clients clients(server, args.number(Arguments::clients), args.number(Arguments::reconnects) != 0,
                  std::atof(args.option("think_us")), workload);
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();

  const auto start = Clock::now();
  std::vector<float> waits =
      clients.run_until(start + std::chrono::microseconds(std::lround(1e6 * std::atof(args.text(Arguments::seconds)))));
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::sort(waits.begin(), waits.end());
  const auto wait = [&](size_t per_thousand) { return waits[waits.size() * per_thousand / 1000]; };
  std::printf(R"({"requests": %zu, "reads": %zu, "seconds": %.6f, )", waits.size() * args.number(Arguments::depth),
              workload.reads, seconds);
  std::printf("\"p50_us\": %.1f, \"p99_us\": %.1f, \"p999_us\": %.1f, \"max_us\": %.1f}\n", wait(500), wait(990),
              wait(999), waits.back());
}
}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  const Arguments args(argc, argv);
  if (args.number(Arguments::tls) != 0) Connection::use_tls();
  Connection::log_in_as(args.option("user", ""));
  if (args.option("key_bytes", nullptr) != nullptr) {
    run(args, shaped_workload(args));
  } else {
    run(args, uniform_workload(args));
  }
}
