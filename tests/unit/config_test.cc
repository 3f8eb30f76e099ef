#include <doctest/doctest.h>

#include "conf/changes.h"
#include "conf/footprint.h"
#include "conf/load.h"

namespace ketamux::conf {
namespace {

using namespace std::chrono_literals;

std::string mistake_in(const std::string& yaml) {
  try {
    load_text(yaml, {"f"});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "none";
}

TEST_CASE("only backends are required") {
  const Config config = load_text("backends: [cache-a, '[::1]:5', /run/m.sock]", {"f"});
  CHECK(config.listen == std::vector<Address>{{"127.0.0.1", 11211}});
  CHECK(config.admin == Address{"127.0.0.1", 11280});
  CHECK(config.pools[0].backends[0].name == "cache-a");
  CHECK(config.pools[0].backends[0].address.text() == "cache-a:11211");
  CHECK(config.pools[0].backends[1].address == Address{"::1", 5});
  CHECK(config.pools[0].backends[2].address.is_path());
  CHECK(config.pools[0].timeout == 1s);
  CHECK(config.limits.value_size == 16 << 20);
}

TEST_CASE("the keys that steer reads") {
  const Config config = load_text(
      "backends: [{address: a, zone: EAST}]\nzone: East\npolling: Spin\nhedge_after: '5 ms'\n"
      "near_cache: {prefixes: 'flags:'}\npools: {other: {backends: [b], hedge_after: OFF, near_cache: off}}",
      {"f"});
  CHECK(config.is_in_own_zone(config.pools[0].backends[0]));
  CHECK(!config.is_in_own_zone(config.pools[1].backends[0]));
  CHECK(config.polling == Polling::spin);
  CHECK(config.pools[0].hedge.after == 5ms);
  CHECK(config.pools[0].near_cache == NearCache{{"flags:"}, 100ms, 32 << 20});
  CHECK((!config.pools[1].hedge.is_on && !config.pools[1].near_cache));

  for (const auto& [keys, cause] : std::map<std::string, std::string>{
           {"hedge_after: soon", "is not auto, off or a duration"},
           {"near_cache: {ttl: 1s}", "list the 'prefixes'"},
           {"near_cache:\n  prefixes:\n    - flags:\n", "in quotes"},
           {"near_cache: {prefixes: [a], memory: 65MiB}", "raise the limit to 260MiB"}}) {
    const std::string mistake = mistake_in("backends: [a]\n" + keys);
    CHECK_MESSAGE(mistake.find(cause) != std::string::npos, mistake);
  }
}

TEST_CASE("a pool inherits cache_name with its own name added, and a reload may change it") {
  const Config config = load_text(
      "backends: [a]\npools: {x: {backends: [b]}, y: {backends: [c], cache_name: blog}, "
      "z: {backends: [d], cache_name: null}}\ncache_name: shop\n",
      {"f"});
  std::vector<std::string> names;
  for (const Pool& pool : config.pools) names.push_back(pool.cache_name);
  CHECK(names == std::vector<std::string>{"shop", "shop/x", "blog", ""});

  const Config plain = load_text("backends: [a]\n", {"f"});
  const Config named = load_text("backends: [a]\ncache_name: shop\n", {"f"});
  CHECK_NOTHROW(check_reloadable(plain, named));
  CHECK(hash_of(plain) != hash_of(named));
  CHECK(plain.with_layout_of(named).pools[0].cache_name == "shop");
}

TEST_CASE("a far pool is of the cache that forwards to it, also for a member whose own file lacks it") {
  const Config fleet = load_text(
      "backends: [a]\npools: {west: {backends: [b]}}\nroutes: [{prefix: 'x:', pool: default, also: [west]}]\n", {"f"});
  const Config own = load_text("backends: [a]\n", {"f"});
  CHECK(fleet.pools[1].cache() == "default");
  CHECK(own.with_layout_of(fleet).pools[1].cache() == "default");
  // Each is told of the other's notices.
  const Config apart =
      load_text("backends: [a]\npools: {west: {backends: [b]}}\nroutes: [{prefix: 'x:', pool: west}]\n", {"f"});
  CHECK(Footprint(fleet).state > Footprint(apart).state);
  CHECK(fleet.with_layout_of(apart).pools[1].cache() == "west");
}

TEST_CASE("the forms of fleet.kubernetes") {
  const auto fleet_of = [](const std::string& keys) { return *load_text("backends: a\nfleet: " + keys, {"f"}).fleet; };
  for (const char* keys :
       {"{kubernetes: true}", "{Kubernetes: Yes}", "{kubernetes: {}}", "{kubernetes: {server: null, namespace: ~}}"}) {
    CAPTURE(keys);
    const Fleet fleet = fleet_of(keys);
    CHECK((fleet.kubernetes && !fleet.kubernetes->server && fleet.kubernetes->space.empty() && fleet.access.tls));
    CHECK(fleet.lease == 15s);
  }
  const Fleet far = fleet_of("{lease: 3s, kubernetes: {server: api, namespace: shop, ca: c, token_file: t}, ca: null}");
  CHECK(far.kubernetes->server == Address{"api", 443});
  CHECK((far.kubernetes->space == "shop" && far.kubernetes->token_file == "t" && far.lease == 3s));
  CHECK(far.access.tls->ca == "c");
  const Fleet plain = fleet_of("{kubernetes: {server: 'HTTP://[::1]:8001/'}}");
  CHECK((plain.kubernetes->server == Address{"::1", 8001} && !plain.access.tls));
  const Fleet by_etcd = fleet_of("{etcd: a, kubernetes: false}");
  CHECK((!by_etcd.kubernetes && !by_etcd.access.tls && by_etcd.lease == 5s));
}

TEST_CASE("a reload cannot change fleet.kubernetes") {
  const auto reload_to = [](const std::string& fleet) {
    const auto with = [](const std::string& keys) { return load_text("backends: a\nfleet: " + keys + "\n", {"f"}); };
    check_reloadable(with("{kubernetes: {namespace: a}}"), with(fleet));
  };
  CHECK_NOTHROW(reload_to("{kubernetes: {namespace: a}, lease: 15s}"));
  for (const char* fleet : {"null", "{kubernetes: {namespace: b}}", "{kubernetes: {namespace: a, server: b}}",
                            "{kubernetes: {namespace: a, token_file: b}}"})
    CHECK_THROWS_WITH(reload_to(fleet), doctest::Contains("changing 'fleet.kubernetes' from {server"));
}

TEST_CASE("a file gives the same config however it was saved or typed") {
  for (const std::string yaml : {
           "backends:\n- {address: 'a:1', name: x, weight: 2}\ntimeout: 1500ms\nread_errors: error\n",
           "\xef\xbb\xbf# c\r\n\r\nbackends:\r\n  - address: a:1\r\n    name: x\r\n    weight: \"2\"\r\n"
           "timeout: 1.5s # c\r\nread_errors: error",
           "---\nBACKENDS: [{Address: 'a:1', name: x, weight: 02}]\nTimeout: 1.5 S\nread_errors: ERROR\nring:\n...\n",
           "{\n\t\"backends\": [{\"address\": \"a:1\", \"name\": \"x\", \"weight\": 2}],\n"
           "\t\"timeout\": \"1.5s\", \"read_errors\": \"error\"\n}",
           "health: {failures: &two 2}\nbackends: [{<<: {weight: *two, name: y}, name: x, address: 'a:1'}]\n"
           "timeout: 1.5s\nread_errors: error",
       }) {
    CAPTURE(yaml);
    const Pool pool = load_text(yaml, {"f"}).pools[0];
    REQUIRE(pool.backends.size() == 1);
    CHECK(pool.backends[0].address == Address{"a", 1});
    CHECK(pool.backends[0].name == "x");
    CHECK(pool.backends[0].weight == 2);
    CHECK(pool.timeout == 1500ms);
    CHECK(pool.read_errors == ReadErrors::error);
  }
}

TEST_CASE("sizes are binary, except KB, MB and GB") {
  for (const auto& [text, bytes] : {std::pair{"2MiB", 2 << 20}, {"2m", 2 << 20}, {"2 MB", 2'000'000}, {"512", 512}}) {
    CHECK(load_text(std::string("backends: a\nlimits: {value_size: ") + text + "}", {"f"}).limits.value_size == bytes);
  }
}

TEST_CASE("an address can change under the same name and move nothing") {
  const auto before =
      load_text("backends: [{name: x, address: a}, {name: y, address: b}]", {"f"}).pools[0].layout().ring;
  const auto after =
      load_text("backends: [{name: x, address: b}, {name: y, address: c}]", {"f"}).pools[0].layout().ring;
  for (int i = 0; i < 1000; ++i) REQUIRE(before.owner(std::to_string(i)) == after.owner(std::to_string(i)));
}

TEST_CASE("each mistake is named with its place") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "f:1:1: 'backends' is missing"},
      {"backends:\n\nthreads: 1", "f:1:1: backends: list at least one"},
      {"backend: [a]", "f:1:1: unknown key 'backend'; did you mean 'backends'?"},
      {"backends:\n  - {address: a, wieght: 2}", "f:2:18: unknown key 'backends.wieght'; did you mean 'weight'?"},
      {"backends: [a]\nBackends: [b]", "f:2:1: duplicate key 'Backends', first on line 1"},
      {"backends: [a, 'A:11211']", "f:1:15: backends: duplicate backend A:11211"},
      {"backends: [a, {address: b, name: a}]", "f:1:15: backends: duplicate backend name 'a'"},
      {"backends: [{name: a}]", "f:1:12: backends: this backend has no 'address'"},
      {"backends: [{address: a, weight: 0}]", "f:1:33: backends.weight: '0' is not a whole number from 1 to 1000000"},
      {"backends: [{address: a, name: \"\\n\"}]", "f:1:31: backends.name: a name holds"},
      {"backends: ['a:0']", "f:1:12: backends: 'a:0' is not an address: the port must be"},
      {"backends: ['a:65536']", "the port must be"},
      {"backends: ['a:1:1']", "a weight in {address: ..., weight: ...}"},
      {"backends: ['a b']", "write host:port"},
      {"backends: [10.0.0.256]", "an IPv4 address is four numbers"},
      {"backends: [localhost]", "f:1:12: backends: localhost:11211 is the proxy's own address"},
      {"backends: ['127.0.0.2:5']\nlisten: 0.0.0.0:5", "is the proxy's own address"},
      {"backends: [a]\nlisten: 11211", "f:2:9: listen: '11211' is not an address: a port needs a host"},
      {"backends: [a]\nadmin: 127.0.0.1:11211", "f:2:8: admin: 127.0.0.1:11211 is both"},
      {"backends: [a]\ntimeout: 500", "f:2:10: timeout: '500' is not a duration: write a number and a unit"},
      {"backends: [a]\ntimeout: 0s", "timeout: '0s' is not between 1ms and 24h"},
      {"backends: [a]\ntimeout:\nthreads: 1", "f:2:1: timeout: the value is missing"},
      {"backends: [a]\nthreads: -1", "threads: '-1' is not a whole number"},
      {"backends: [a]\nhealth: 5", "f:2:9: health: expected 'key: value' pairs"},
      {"backends: [a]\non_failure: retry", "unknown value 'retry'; expected rehash, fail"},
      {"backends: [a]\nring: {hash_tag: {}}", "ring.hash_tag: expected two characters in quotes"},
      {"backends: [a]\nallow_flush_all: 2", "neither true nor false"},
      {"backends:\n\t- a", "f:2:1: a tab is used for indentation"},
      {"backends:\u00a0[a]", "f:1:10: a non-breaking space"},
      {"backends:\r  - a\r", "f:1:1: the lines end in a carriage return alone"},
      {"backends: [a]\nsocket_mode: rw", "socket_mode: 'rw' is not a mode"},
      {"backends: [a]\ndns: {servers: [b]}", "dns.servers: a name server is given by its IP address"},
      {"backends: [a]\nfleet: {name: x}", "fleet: 'etcd' is missing"},
      {"backends: [a]\nfleet: {etcd: 'http://a,http://b'}", "fleet.etcd: write several URLs as a list"},
      {"backends: [a]\nlisten: [{address: b, tls: true}]", "this needs the top-level 'tls'"},
      {"backends: [a]\nlisten: [{address: b, auth: true}]", "this needs the top-level 'users_file'"},
      {"backends: [a]\ntls: {cert: c, key: k}", "tls: nothing uses it"},
      {"backends: [a]\nusers_file: u", "users_file: nothing uses it"},
      {"backends: [a]\nbackend_tls: {cert: c}", "'cert' and 'key' go together"},
      {"backends: [a]\nbackend_tls: {ca: ''}", "the name is empty"},
      {"backends: [/a]\nbackend_tls: true", "set 'backend_tls.server_name'"},
      {"backends: [{discover: dns, address: a, name: b}]", "brings its own name"},
      {"backends: [{discover: srv, address: 10.0.0.1}]", "needs a host name"},
      {"backends: [{address: a, drained: true}]", "all are drained"},
      {"backends: [a]\nfleet: {etcd: ['https://a', 'http://b']}", "all URLs must be https://, or none"},
      {"backends: [a]\nfleet: {etcd: 'http://a', ca: c}", "need URLs that start with https://"},
      {"backends: [a]\nfleet: {etcd: 'http://me:secret@a'}", "fleet.etcd: a URL here holds no user or password"},
      {"backends: [a]\nfleet: {etcd: 'http://a/v3'}", "fleet.etcd: expected a URL such as"},
      {"backends: [a]\nfleet: {etcd: a, name: b/c}", "fleet.name: a fleet's name holds no '/'"},
      {"backends: [a]\nfleet: {etcd: a, lease: 10ms}", "fleet.lease:"},
      {"backends: [a]\nfleet: {kubernetes: false}", "or write 'kubernetes: true'"},
      {"backends: [a]\nfleet: {kubernetes: 'https://a'}", "fleet.kubernetes: 'https://a' is neither true nor false"},
      {"backends: [a]\nfleet: {kubernetes: [a]}", "fleet.kubernetes: expected 'key: value' pairs"},
      {"backends: [a]\nfleet: {kubernetes: true, etcd: a}", "give 'etcd' or 'kubernetes', and not both"},
      {"backends: [a]\nfleet: {kubernetes: true, auth_file: f}", "Kubernetes takes 'kubernetes.token_file'"},
      {"backends: [a]\nfleet: {kubernetes: {tokenfile: f}}", "did you mean 'token_file'?"},
      {"backends: [a]\nfleet: {kubernetes: {token_file: ''}}", "fleet.kubernetes.token_file: the name is empty"},
      {"backends: [a]\nfleet: {kubernetes: {namespace: Shop}}", "fleet.kubernetes.namespace: a namespace holds"},
      {"backends: [a]\nfleet: {kubernetes: {namespace: a/b}}", "a namespace holds"},
      {"backends: [a]\nfleet: {kubernetes: {namespace: shop-}}", "no hyphen at an end"},
      {"backends: [a]\nfleet: {kubernetes: {server: 'https://a/api'}}", "a URL such as https://10.0.0.1:6443"},
      {"backends: [a]\nfleet: {kubernetes: {server: 'https://me@a'}}", "'fleet.kubernetes.token_file'"},
      {"backends: [a]\nfleet: {kubernetes: {server: 'http://a', ca: c}}", "need URLs that start with https://"},
      {"backends: [a]\nfleet: {kubernetes: {ca: c}, ca: d}", "give 'ca' or 'kubernetes.ca', and not both"},
      {"backends: [a]\ncache_name: ''", "f:2:13: cache_name: a name holds"},
      {"backends: [a]\ncache_name: \"a\\nb\"", "cache_name: a name holds"},
      {"backends: [a]\ncache_name: [b]", "f:2:13: cache_name: expected"},
      {"backends: [a]\ncache_name: cafe\u0301", "cache_name: a cache's name holds only ASCII"},
      {"backends: [a]\ncache_name: 'shop '", "and no space"},
      {"backends: [a]\ncachename: b", "did you mean 'cache_name'?"},
      {"alpha:\n  listen: 127.0.0.1:1\n  servers: ['a:1:1']", "f:1:1: this looks like a twemproxy"},
      {"backends: [a", "not valid YAML"},
      {"backends: [a]\n---\nthreads: 2", "f:3:1: text after the end of the document"},
      {",", "text after the end of the document"},
      {"backends: &a [*a]", "an alias cannot stand inside its own anchor"},
      {"backends: " + std::string(100, '[') + std::string(100, ']'), "nested more than 32 deep"},
  };
  for (const auto& [yaml, expected] : cases) {
    const std::string message = mistake_in(yaml);
    CAPTURE(message);
    CHECK(message.starts_with("f:"));
    CHECK(message.find(expected) != std::string::npos);
  }
}

TEST_CASE("a quotation that is left open is refused where it opens") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"backends:\n- address: a\n  zone: \"x\n- address: b\n", "3:9"},
      {"backends:\n- address: a\n  zone: 'x\n- address: b\n", "3:9"},
      {"backends:\r\n- address: a\r\n  zone: 'x''\r\n", "3:9"},
      {"backends:\n- address: a\n  zone: \"x\\\"\n", "3:9"},
      {"backends:\n- address: a\n  zone: \"x", "3:9"},
      {"backends:\n- address: a\n  zone: \"", "3:9"},
      {"backends:\n- address: a\n  zone: \"x\n...\n", "3:9"},
      {"backends:\n- address: a\n  zone: &z !!str \"x\n", "3:18"},
      {"\xef\xbb\xbf# \xc3\xa9\nbackends: [a, \"b]\n", "2:15"},
      {"backends: [a]\n\"threads: 1\n", "2:1"},
      // A later quotation mark seems to close these.
      {"backends:\n- address: a\n  zone: \"x\n- address: b\n  zone: \"y\"\n", "3:9"},
      {"backends:\n- address: a\n  zone: 'x\n- address: b # the others'\n", "3:9"},
      {"backends:\n- 'a\n- b'\n", "2:3"},
  };
  for (const auto& [yaml, place] : cases) {
    const std::string message = mistake_in(yaml);
    CAPTURE(message);
    CHECK(message.starts_with("f:" + place + ": this quotation is not closed"));
  }
}

TEST_CASE("quotation marks that open nothing, and folded quotations, are accepted") {
  for (const auto& [written, zone] : {std::pair{"it's # \"", "it's"},
                                      {"'it''s'", "it's"},
                                      {"\"a\\\"\\\\\"", "a\"\\"},
                                      {"\"a\n    b\"", "a b"},
                                      {"\n    'a\n    b'", "a b"}}) {
    CHECK(load_text(std::string("backends:\n- address: a\n  zone: ") + written, {"f"}).pools[0].backends[0].zone ==
          zone);
  }
}

TEST_CASE("UTF-16 is read and checked as UTF-8 is") {
  const auto widen = [](std::string_view ascii) {
    std::string bytes = "\xff\xfe";
    for (const char c : ascii) bytes += {c, '\0'};
    return bytes;
  };
  CHECK(load_text(widen("backends: ['a']\r\n"), {"f"}).pools[0].backends[0].name == "a");
  CHECK(mistake_in(widen("backends:\r\n- 'a\r\n")).starts_with("f:2:3: this quotation is not closed"));
}

TEST_CASE("a cut file is told from an edit of a file that has no final newline") {
  const auto reload = [](const char* before, const char* after) {
    check_reloadable(load_text(before, {"f"}), load_text(after, {"f"}));
  };
  CHECK_NOTHROW(reload("backends: a\nhealth:\n  failures: 10", "backends: a\nhealth:\n  failures: 1"));
  CHECK_NOTHROW(reload("backends:\n- c10\n- c2", "backends:\n- c10\n- c2\n- c1"));
  CHECK_THROWS(reload("backends:\n- c10\n- c2", "backends:\n- c1"));
  CHECK_THROWS(reload("backends:\n- c2\n- c10\n", "backends:\n- c2\n- c1"));
  CHECK_THROWS(reload("backends:\n- c10\n", "backends:\n- c2\n- c3\n- c1"));
}

TEST_CASE("aliases that multiply are refused") {
  std::string yaml = "k0: &k0 [a, a]\n";
  for (int i = 1; i < 30; ++i) {
    const std::string name = "k" + std::to_string(i);
    const std::string alias = "*k" + std::to_string(i - 1);
    yaml.append(name).append(": &").append(name).append(" [").append(alias).append(", ").append(alias).append("]\n");
  }
  CHECK(mistake_in(yaml).find("more than 64000 values, with aliases expanded") != std::string::npos);
}

}  // namespace
}  // namespace ketamux::conf
