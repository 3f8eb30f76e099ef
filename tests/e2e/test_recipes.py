"""The code blocks of docs/recipes.md in the real programs, and what the page says of them."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import yaml
from harness.applications import (ChunkClient, Django, Editor, Keystone, Php, Rails, Service, Visitor, Wiki,
                                  build_chunk_client)
from harness.recipes import PAGE, Recipe

pytestmark = pytest.mark.slow

DJANGO, RAILS, PHP, MEDIAWIKI, OPENSTACK, LOKI = map(
    Recipe, ["Django", "Rails", "PHP sessions", "MediaWiki", "OpenStack", "Loki"])
# So many that a given one of three servers has some, in all but one run of 100,000.
MANY = 30

each_site = pytest.mark.parametrize("recipe, site_of", [(DJANGO, Django), (RAILS, Rails), (PHP, Php)],
                                    ids=["django", "rails", "php"])
each_death = pytest.mark.parametrize("death", ["kill", "freeze"])


def start(lab, recipe, application_of, without=None, **changes):
    servers = lab.servers(3)
    proxy = recipe.proxy(lab, servers, **changes)
    return servers, proxy, lab.keep(application_of(lab.folder, recipe.settings(proxy.address, without)))


def wait_for_ejection(proxy, server):
    proxy.wait_for(server.address, "down")


def first_visits(site):
    visitors = [Visitor(site) for _ in range(MANY)]
    assert next_visits(visitors) == {1}, site.log()
    return visitors


def next_visits(visitors):
    return {visitor.visit() for visitor in visitors}


def warm_proxy(lab, recipe, servers):
    """As the page says to start in front of a warm cache."""
    return recipe.proxy(lab, servers, replicas=1, **yaml.safe_load(recipe.quoted("ring:")))


def test_the_file_that_the_recipes_add_to_is_valid(lab, run):
    file = lab.file("ketamux.yml", re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert run("locate", "-c", file, "key").stdout.startswith("key\tcache-")


@each_site
def test_the_command_shows_that_a_site_uses_the_proxy(lab, command, recipe, site_of):
    _, proxy, site = start(lab, recipe, site_of)
    assert site.run(recipe.command(proxy)).strip() == "works"
    assert re.search(r"check|memc\.sess", command(proxy, "keys").stdout)


@each_site
@each_death
def test_sessions_outlive_a_memcached(lab, recipe, site_of, death):
    servers, proxy, site = start(lab, recipe, site_of)
    visitors = first_visits(site)
    getattr(servers[0], death)()
    assert next_visits(visitors) == {2}, proxy.log()
    wait_for_ejection(proxy, servers[0])
    assert next_visits(visitors) == {3}, proxy.log()


@each_site
def test_without_replicas_some_sessions_are_lost(lab, recipe, site_of):
    servers, proxy, site = start(lab, recipe, site_of, replicas=1)
    visitors = first_visits(site)
    servers[0].kill()
    wait_for_ejection(proxy, servers[0])
    assert next_visits(visitors) == {1, 2}


@pytest.mark.parametrize("recipe, site_of, separator", [(DJANGO, Django, ","), (RAILS, Rails, '", "')],
                         ids=["django", "rails"])
def test_the_ring_keeps_the_sessions_of_a_site_that_hashed_for_itself(lab, recipe, site_of, separator):
    servers = lab.servers(3)
    before = lab.keep(site_of(lab.folder, recipe.settings(separator.join(server.address for server in servers))))
    visitors = first_visits(before)
    proxy = warm_proxy(lab, recipe, servers)
    after = lab.keep(site_of(lab.folder, recipe.settings(proxy.address)))
    for visitor in visitors:
        visitor.port = after.port
    assert next_visits(visitors) == {2}

    proxy.reload(**recipe.proxy_settings)
    assert next_visits(visitors) == {3}
    servers[0].kill()
    assert next_visits(visitors) == {4}


@pytest.mark.parametrize("recipe, site_of, without, visits", [
    (DJANGO, Django, None, 2), (DJANGO, Django, r', "dead_timeout": \d+', None),
    (RAILS, Rails, None, 2), (RAILS, Rails, r", down_retry_delay: \d+", 1),
], ids=["django", "django-by-default", "rails", "rails-by-default"])
def test_only_with_its_setting_does_a_client_soon_return_to_a_restarted_proxy(lab, recipe, site_of, without, visits):
    _, proxy, site = start(lab, recipe, site_of, without)
    visitor = Visitor(site)
    assert visitor.visit() == 1
    proxy.close()
    for _ in range(5):  # pymemcache counts one failure a second
        Visitor(site).visit()
        time.sleep(1.1)
    proxy.start()
    time.sleep(2.5)  # longer than the recipes' delays, and far shorter than the defaults
    Visitor(site).visit()
    assert visitor.visit() == visits


def test_phps_own_ring_misses_sessions_because_of_their_prefix(lab):
    servers = lab.servers(3)
    before = lab.keep(Php(lab.folder, PHP.settings(",".join(server.address for server in servers))))
    visitors = first_visits(before)
    proxy = PHP.proxy(lab, servers, replicas=1, ring={"style": "libmemcached"})
    holders = {server.address: lab.connect(server) for server in servers}
    for session in (visitor.cookies["PHPSESSID"].value for visitor in visitors):
        assert holders[proxy.locate(session)["backend"]].get(PHP.quoted("memc.sess") + session)

    after = lab.keep(Php(lab.folder, PHP.settings(proxy.address)))
    for visitor in visitors:
        visitor.port = after.port
    assert next_visits(visitors) == {1, 2}


def test_a_php_request_outwaits_a_slow_holder_of_its_lock(lab):
    _, _, site = start(lab, PHP, Php)
    with ThreadPoolExecutor() as background:
        with site.holding_sessions(["slow"]):
            visit = background.submit(site.visitor_of("slow").visit)
            assert not wait([visit], timeout=2).done
        assert visit.result() == 1


def test_by_default_a_php_request_soon_gives_up_on_a_lock(lab):
    _, _, site = start(lab, PHP, Php, without=r"memcached.sess_lock_retries.*")
    with ThreadPoolExecutor() as background, site.holding_sessions(["slow"]):
        assert background.submit(site.visitor_of("slow").visit).result(timeout=4) is None


def test_php_locks_outlive_a_memcached(lab):
    servers, proxy, site = start(lab, PHP, Php)
    impatient = lab.keep(Php(lab.folder, PHP.settings(proxy.address) + "memcached.sess_lock_retries = 1\n"))
    sessions = [f"user{i}" for i in range(12)]
    visitors = [impatient.visitor_of(session) for session in sessions]
    with site.holding_sessions(sessions):
        victim = next(server for server in servers
                      if lab.connect(server).get(f"memc.sess.key.lock.{sessions[0]}") is not None)
        victim.kill()
        assert next_visits(visitors) == {None}
        wait_for_ejection(proxy, victim)
        assert next_visits(visitors) == {None}
    assert next_visits(visitors) == {1}


def test_mctest_passes_but_only_with_the_address(lab):
    _, proxy, wiki = start(lab, MEDIAWIKI, Wiki)
    report = wiki.run(MEDIAWIKI.command(proxy))
    assert set(re.findall(r"\d+/100", report)) == {"100/100"} and "✗" not in report, report
    report = wiki.run(MEDIAWIKI.command(proxy).replace(proxy.address, ""))
    assert set(re.findall(r"\d+/100", report)) == {"0/100"}, report


@each_death
def test_editors_outlive_a_memcached(lab, death):
    servers, proxy, wiki = start(lab, MEDIAWIKI, Wiki)
    editors = [Editor(wiki) for _ in range(4)]
    assert editors[0].edit("Page", "before") == "Success" and "before" in editors[0].read("Page")
    victim = next(server for server in servers if lab.connect(server).get(editors[0].session_key()))
    getattr(victim, death)()
    for i, editor in enumerate(editors):
        assert editor.edit("Page", f"edit {i}") == "Success", proxy.log()
        assert f"edit {i}" in editor.read("Page")


def test_without_replicas_an_editor_is_logged_out(lab):
    servers, proxy, wiki = start(lab, MEDIAWIKI, Wiki, replicas=1)
    editor = Editor(wiki)
    victim = next(server for server in servers if lab.connect(server).get(editor.session_key()))
    victim.kill()
    wait_for_ejection(proxy, victim)
    assert editor.edit("Page", "text") == "badtoken"


def test_the_ring_finds_what_mediawiki_placed_for_itself(lab):
    servers = lab.servers(3)
    wiki = lab.keep(Wiki(lab.folder, MEDIAWIKI.settings("', '".join(server.address for server in servers))))
    keys = [f"key{i}" for i in range(MANY)]
    wiki.evaluate(f"ObjectCache::getLocalClusterInstance()->setMulti(array_fill_keys({json.dumps(keys)}, 'x'));")
    assert list(lab.connect(warm_proxy(lab, MEDIAWIKI, servers)).get_all(keys)) == keys


@each_death
def test_tokens_are_cached_and_outlive_a_memcached(lab, death):
    servers, proxy, keystone = start(lab, OPENSTACK, Keystone)
    service = lab.keep(Service(lab.folder, OPENSTACK.settings(proxy.address), keystone))
    table, _, keys = keystone.run(OPENSTACK.command(proxy)).rpartition("-+\n")
    assert "expires" in table and keys.split()

    revoked, *tokens = (keystone.issue() for _ in range(MANY))
    assert all(map(service.accepts, tokens * 2))
    assert keystone.validations() == len(tokens)
    assert [keystone.ask_about(revoked, method) for method in ("GET", "DELETE")] == [200, 204]

    getattr(servers[0], death)()
    assert all(map(service.accepts, tokens))
    assert keystone.ask_about(revoked) == 404
    wait_for_ejection(proxy, servers[0])
    assert all(map(service.accepts, tokens))
    validations = keystone.validations()
    assert all(map(service.accepts, tokens))
    assert keystone.validations() == validations, "the tokens are not cached again"


def test_keystone_cannot_flush_the_pool_and_misses_changes_while_the_proxy_is_down(lab):
    proxy = OPENSTACK.proxy(lab, lab.servers(3))
    flushing = OPENSTACK.settings(proxy.address).replace("[cache]", "[cache]\nmemcache_pool_flush_on_reconnect = true")
    keystone = lab.keep(Keystone(lab.folder, flushing))

    def describe_while_down(text, **settings):
        proxy.close()
        assert keystone.description(text) == text
        proxy.edit(**settings)
        proxy.start()
        return keystone.description(), lab.connect(proxy).get("bystander")

    lab.connect(proxy).set_all({"bystander": "here"})
    assert keystone.description("first") == keystone.description() == "first"
    proxy.take_over()
    assert keystone.description("second") == keystone.description() == "second"
    assert describe_while_down("third") == ("second", b"here")
    assert describe_while_down("fourth", allow_flush_all=True) == ("fourth", None)


def test_the_ring_finds_what_keystone_placed_for_itself(lab):
    servers = lab.servers(3)
    keystone = lab.keep(Keystone(lab.folder, OPENSTACK.settings(",".join(server.address for server in servers))))
    assert keystone.ask_about(keystone.issue()) == 200
    keys = []
    for server in servers:
        dump = lab.connect(server)
        dump.send("lru_crawler metadump hash\r\n")
        keys += [line.split()[0].decode().removeprefix("key=") for line in iter(dump.line, b"END\r\n")]
    assert len(keys) > 10
    assert list(lab.connect(warm_proxy(lab, OPENSTACK, servers)).get_all(keys)) == keys


@pytest.fixture(scope="module")
def chunk_program(tmp_path_factory):
    return build_chunk_client(tmp_path_factory.mktemp("go"))


def start_chunks(lab, program, options=LOKI.quoted("-I").split(), count=MANY):
    servers = lab.servers(3, *options)
    proxy = LOKI.proxy(lab, servers)
    cache = yaml.safe_load(LOKI.settings(proxy.address))["chunk_store_config"]["chunk_cache_config"]
    return servers, proxy, ChunkClient(program, count, **cache["memcached"], **cache["memcached_client"])


def chunks_outside(server, proxy, client):
    return sum(proxy.locate(key)["backend"] != server.address for key in client.keys)


def test_tap_shows_the_fetches_of_chunks(lab, chunk_program):
    _, proxy, client = start_chunks(lab, chunk_program, count=4)
    assert client.run("store") == (4, [])
    with subprocess.Popen(LOKI.command(proxy), shell=True, stdout=subprocess.PIPE, text=True) as tap:
        while tap.poll() is None:
            assert client.run("fetch") == (4, [])
            time.sleep(0.2)
        assert tap.returncode == 0 and "chunk:0" in tap.stdout.read()


def test_memcached_refuses_chunks_by_default(lab, chunk_program):
    stored, errors = start_chunks(lab, chunk_program, options=[], count=1)[2].run("store")
    assert stored == 0 and "too large" in errors[0]


@each_death
def test_only_the_chunks_of_a_dead_memcached_miss(lab, chunk_program, death):
    servers, proxy, client = start_chunks(lab, chunk_program)
    assert client.run("store") == client.run("fetch") == (MANY, [])
    others = chunks_outside(servers[0], proxy, client)
    getattr(servers[0], death)()
    assert client.run("fetch") == (others, [])
    wait_for_ejection(proxy, servers[0])
    assert client.run("store") == client.run("fetch") == (MANY, [])


def test_with_lokis_own_timeout_a_silent_memcached_costs_the_chunks_of_others(lab, chunk_program):
    servers, proxy, client = start_chunks(lab, chunk_program)
    assert client.run("store") == (MANY, [])
    others = chunks_outside(servers[0], proxy, client)
    servers[0].freeze()
    found, errors = client.run("fetch", timeout="100ms")
    assert found < others and "timeout" in errors[0]


def test_large_batches_are_whole_but_partly_fetched_twice(lab, chunk_program):
    servers, _, client = start_chunks(lab, chunk_program, count=256)
    assert client.run("store") == (256, [])
    assert client.run("fetch", batch_size=256, timeout="60s") == (256, [])
    assert sum(server.stat("bytes_written") for server in servers) > 1.1 * 256 * client.CHUNK_SIZE
