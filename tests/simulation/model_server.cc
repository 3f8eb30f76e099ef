#include "tests/simulation/model_server.h"

#include <fmt/core.h>

#include <algorithm>

namespace ketamux::simulation {
namespace {

std::optional<size_t> body_size(const Words& words) {
  if (words[0] == "ms") return std::stoul(words[2]);
  const bool stores = words[0] == "set" || words[0] == "add" || words[0] == "replace" || words[0] == "append";
  return stores ? std::optional(std::stoul(words[4])) : std::nullopt;
}

std::optional<std::string> flag_in(const Words& words, char letter) {
  const auto found = std::find_if(words.begin() + 2, words.end(), [&](const auto& word) { return word[0] == letter; });
  return found == words.end() ? std::nullopt : std::optional(found->substr(1));
}

}  // namespace

Words split(std::string_view line) {
  Words words;
  for (size_t end = 0; end != std::string_view::npos; line.remove_prefix(end + 1)) {
    end = line.find(' ');
    words.emplace_back(line.substr(0, end));
  }
  return words;
}

net::Dialed ModelServer::accept(Thread& from) {
  if (world_.now() < dead_until_) return {nullptr, ECONNREFUSED};
  auto [near, far] = connect(from, thread_, path_);
  connections_.emplace_back(*this, std::move(far));
  if (world_.now() < frozen_until_) freeze(frozen_until_ - world_.now());
  return {std::move(near)};
}

bool ModelServer::misbehave(Duration span) {
  const Time end = world_.now() + span;
  const size_t fault = world_.below(8);
  world_.trace("server {}: fault {} for {} ms", number_, fault, span / 1ms);
  switch (fault) {
    case 0:
    case 1: path_.cut_until = std::max(path_.cut_until, end); return false;
    case 2: freeze(span); return false;
    case 3: babbles_until_ = end; return false;
    case 4:
      path_.latency = world_.up_to(60ms);
      world_.at(end, [this] { path_.latency = Path().latency; });
      return false;
    default: break;
  }
  // It drops its connections, and perhaps refuses new ones for a time, or restarts.
  for (Connection& connection : connections_) connection.close();
  if (!world_.one_in(3)) dead_until_ = std::max(dead_until_, end);
  if (!world_.one_in(3)) return false;
  items_.clear();
  last_cas_ = 0;
  return true;
}

void ModelServer::die(Duration span) {
  world_.trace("server {} dies", number_);
  for (Connection& connection : connections_) connection.close();
  dead_until_ = world_.now() + span;
}

// A real server has several threads, and they wake in any order.
void ModelServer::freeze(Duration span) {
  frozen_until_ = std::max(frozen_until_, world_.now() + span);
  for (Connection& connection : connections_) {
    if (!connection.is_open()) continue;
    connection.set_reading(false);
    world_.at(frozen_until_ + world_.up_to(world_.one_in(2) ? 300ms : 1ms),
              [&connection] { connection.set_reading(true); });
  }
}

void ModelServer::Connection::on_input() {
  for (size_t end = 0; is_open() && (end = input_.find("\r\n")) != std::string::npos;) {
    const Words words = split(std::string_view(input_).substr(0, end));
    const auto size = body_size(words);
    const size_t length = end + 2 + (size ? *size + 2 : 0);
    if (input_.size() < length) return;
    const std::string answer = server_.run(words, input_.substr(end + 2, size.value_or(0)));
    server_.world_.trace("server {} connection {}: {} {} -> {}", server_.number_, number_, input_.substr(0, end),
                         input_.substr(end + 2, std::min<size_t>(size.value_or(0), 8)),
                         answer.substr(0, answer.find('\r')));
    input_.erase(0, length);
    reply(answer, words[0][0] == 'g' || words[0] == "mg");
  }
}

void ModelServer::Connection::reply(const std::string& bytes, bool is_lookup) {
  World& world = server_.world_;
  if (world.now() >= server_.babbles_until_ || !world.one_in(10)) return send(bytes);
  if (world.one_in(3)) {
    send(bytes.substr(0, bytes.size() / 2));
    return close();
  }
  if (!is_lookup || world.one_in(3)) return send("garbage\r\n" + bytes);
  send((world.one_in(2) ? "VALUE intruder 0 10\r\n1 intruder\r\nEND\r\n" : "VA 10 O0\r\n1 intruder\r\n") + bytes);
}

std::string ModelServer::run(const Words& words, const std::string& body) {
  const std::string& verb = words[0];
  if (verb == "version") return "VERSION 1.6.18\r\n";
  if (verb == "flush_all") {
    items_.clear();
    return "OK\r\n";
  }
  if (verb[0] == 'g') return retrieve(words);
  if (verb[0] == 'm') return run_meta(words, body);
  if (verb == "delete") return items_.erase(words[1]) != 0 ? "DELETED\r\n" : "NOT_FOUND\r\n";
  if (verb == "incr") return items_.contains(words[1]) ? increment(words[1]) + "\r\n" : "NOT_FOUND\r\n";
  require(body_size(words).has_value(), "a backend got the unknown command " + verb);
  return store(verb, words[1], body);
}

std::string ModelServer::retrieve(const Words& words) {
  std::string reply;
  for (size_t i = words[0] == "gat" ? 2 : 1; i < words.size(); ++i) {
    const auto found = items_.find(words[i]);
    if (found == items_.end()) continue;
    const Item& item = found->second;
    const std::string cas = words[0] == "gets" ? fmt::format(" {}", item.cas) : "";
    reply += fmt::format("VALUE {} 0 {}{}\r\n{}\r\n", words[i], item.value.size(), cas, item.value);
  }
  return reply + "END\r\n";
}

std::string ModelServer::store(const std::string& verb, const std::string& key, const std::string& body) {
  if (verb != "set" && items_.contains(key) == (verb == "add")) return "NOT_STORED\r\n";
  items_[key] = {verb == "append" ? items_[key].value + body : body, ++last_cas_};
  return "STORED\r\n";
}

// Unlike memcached, it keeps the text after the number, by which a value is known.
std::string ModelServer::increment(const std::string& key) {
  Item& item = items_[key];
  std::string number = std::to_string(std::stoull(item.value) + 1);
  item = {number + item.value.substr(item.value.find(' ')), ++last_cas_};
  return number;
}

std::string ModelServer::run_meta(const Words& words, const std::string& body) {
  const std::string& verb = words[0];
  const std::string& key = words[1];
  const std::string ending = fmt::format(" O{}\r\n", flag_in(words, 'O').value_or(""));
  if (verb == "ms")
    return (store(flag_in(words, 'M') == "E" ? "add" : "set", key, body)[0] == 'S' ? "HD" : "NS") + ending;
  if (!items_.contains(key)) return verb == "me" ? "EN\r\n" : (verb == "mg" ? "EN" : "NF") + ending;

  const Item& item = items_[key];
  if (verb == "me") return fmt::format("ME {} exp=-1 la=0 cas={} fetch=no\r\n", key, item.cas);
  if (verb == "md") {
    if (const auto cas = flag_in(words, 'C'); cas && std::stoull(*cas) != item.cas) return "EX" + ending;
    items_.erase(key);
    return "HD" + ending;
  }
  const std::string value = verb == "ma" ? increment(key) : item.value;
  const std::string flags =
      (flag_in(words, 't') ? " f0 t-1" : "") + (flag_in(words, 'c') ? fmt::format(" c{}", item.cas) : "");
  return fmt::format("VA {}{}{}{}\r\n", value.size(), flags, ending, value);
}

}  // namespace ketamux::simulation
